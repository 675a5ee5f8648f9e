"""Expand make's references and functions."""

import re
from collections.abc import Callable

from openguardrails._util.globs import is_glob, matches
from openguardrails.contract import limits
from openguardrails.contract.errors import LimitError
from openguardrails.effects import scripts
from openguardrails.effects.make import syntax
from openguardrails.effects.make.text_functions import TEXT_FUNCTIONS, patsubst
from openguardrails.effects.make.variables import Variables, automatic
from openguardrails.effects.marks import UNKNOWN, is_known
from openguardrails.effects.shell.call import Call

_FUNCTION = re.compile(r"([a-z-]+)\s+(.*)", re.DOTALL)
_FINDS_PROGRAM = re.compile(r"\s*(?:which|command -v|type -[pP]) +([\w.+-]+) *(?:$|2>|\|\|)")
_BATCH_CHARS = 16 * limits.KB
_REFERENCE_CHARS = 64  # what a reference costs, as characters of expanded text
_REFERENCE_DEPTH = 2 * limits.NESTING_DEPTH


class Expander:
    def __init__(self, call: Call, variables: Variables, evaluate: Callable[[str], None]) -> None:
        self._call, self._machine = call, call.machine
        self._variables = variables
        self._evaluate = evaluate  # reads text as part of the Makefile
        self._outputs: dict[str, str] = {}  # of each `$(shell ...)`
        self._expanding: set[str] = set()
        self._depth = 0
        self._unpaid = 0
        self._choice, self._choices = 0, 1  # which of a variable's definitions is in use, and of how many
        self.has_guessed = False

    def readings(self, text: str) -> list[str]:
        """Each text that this one may expand to. Afterwards `has_guessed` says if there may be others."""
        outer = self._choice, self._choices
        self._choice, self._choices, self.has_guessed = 0, 1, False
        found = []
        while self._choice < self._choices:
            found.append(self.expand(text))
            self._choice += 1
        self._choice, self._choices = outer
        return list(dict.fromkeys(found))

    def words(self, text: str) -> list[str]:
        return list(dict.fromkeys(" ".join(self.readings(text)).split()))

    def expand(self, text: str) -> str:
        if "$" not in text:
            return text
        if self._depth >= _REFERENCE_DEPTH:
            raise LimitError("a Makefile's variables are nested too deeply")
        self._depth += 1
        pieces, start = [], 0
        while 0 <= (dollar := text.find("$", start)) < len(text) - 1:
            pieces.append(text[start:dollar])
            following = text[dollar + 1]
            end = syntax.closing(text, dollar + 1) if following in "({" else dollar + 1
            inside = text[dollar + 2 : end] if following in "({" else following
            self._spend(len(inside) * 4 + _REFERENCE_CHARS)
            pieces.append("$" if following == "$" else self._reference(inside))
            self._spend(len(pieces[-1]))
            start = end + 1
        self._depth -= 1
        return "".join(pieces) + text[start:]

    def _spend(self, chars: int) -> None:
        """A reference is far less work than a step of the machine, so they are charged in batches."""
        self._unpaid += chars
        if self._unpaid >= _BATCH_CHARS:
            chars, self._unpaid = self._unpaid, 0
            self._machine.step(chars)

    def shell(self, command: str) -> str:
        self.has_guessed = True
        if command not in self._outputs:
            output = " ".join(self._call.sh(command, stdin=UNKNOWN).split())
            sought = _FINDS_PROGRAM.match(command)  # its name does as well as its path
            self._outputs[command] = sought[1] if sought else output
        return self._outputs[command]

    def _reference(self, inside: str) -> str:
        if (function := _FUNCTION.fullmatch(inside)) and (
            result := self._function(function[1], function[2])
        ) is not None:
            return result
        name, colon, change = self.expand(inside).partition(":")
        old, equals, new = change.partition("=")
        if not equals:
            return self._value(name + colon + change)
        wild = "" if "%" in old else "%"
        return patsubst(wild + old, wild + new, self._value(name))

    def _choose(self, count: int) -> int:
        self._choices = max(self._choices, count)
        return self._choice % count

    def _value(self, name: str) -> str:
        definitions = self._variables.get(name)
        if not is_known(name) or name in self._expanding:
            return UNKNOWN
        if not definitions:
            is_hidden = self._variables.is_incomplete and name.isidentifier() and name != "DESTDIR"
            return self._machine.mark("variable", name) if is_hidden else ""
        definition = definitions[self._choose(len(definitions))]
        self.has_guessed |= definition.is_guess
        if definition.is_expanded:
            return definition.text
        self._expanding.add(name)
        value = self.expand(definition.text)
        self._expanding.remove(name)
        return value

    def _function(self, name: str, text: str) -> str | None:
        """The result, or None if make has no function of this name."""
        if name in TEXT_FUNCTIONS:
            count, function = TEXT_FUNCTIONS[name]
            values = [self.expand(argument) for argument in syntax.arguments(text, count)]
            self._spend(_work(name, values))
            self.has_guessed |= not all(map(is_known, values))
            return function(*values)
        match name:
            case "if":
                condition, then, otherwise = syntax.arguments(text, 3)
                return self.expand(then if self._test(condition) else otherwise)
            case "or":
                return next(filter(None, map(self._test, syntax.arguments(text))), "")
            case "and":
                *conditions, last = syntax.arguments(text)
                return self.expand(last) if all(map(self._test, conditions)) else ""
            case "foreach":
                return self._foreach(*syntax.arguments(text, 3))
            case "call":
                return self._call_variable([self.expand(argument) for argument in syntax.arguments(text)])
            case "shell" | "eval" | "error" | "wildcard" | "abspath" | "realpath" | "origin" | "value":
                return self._act(name, self.expand(text))
            case "file":
                return self._file(*map(self.expand, syntax.arguments(text, 2)))
            case "flavor" | "let" | "intcmp" | "guile":
                self.expand(text)
                return UNKNOWN
        return None

    def _test(self, condition: str) -> str:
        """The condition's value. One that we can't be sure of is true in one reading and false in another."""
        outer, self.has_guessed = self.has_guessed, False
        value = self.expand(condition).strip()
        is_unsure = self.has_guessed or not is_known(value)
        self.has_guessed = outer or is_unsure
        return ("" if self._choose(2) else value or UNKNOWN) if is_unsure else value

    def _foreach(self, name: str, items: str, body: str) -> str:
        results, name = [], self.expand(name).strip()
        for item in self.expand(items).split():
            with self._variables.scope(automatic({name: item})):
                results.append(self.expand(body))
            self._spend(len(body) + _REFERENCE_CHARS)
        return " ".join(results)

    def _call_variable(self, values: list[str]) -> str:
        numbered = dict.fromkeys("123456789", "") | {str(at): value for at, value in enumerate(values)}
        with self._variables.scope(automatic(numbered)):
            return self._value(values[0].strip())

    def _act(self, name: str, text: str) -> str:
        match name:
            case "shell":
                return self.shell(text)
            case "eval":
                outer = self.has_guessed
                self._evaluate(text)
                self.has_guessed = outer
            case "error":  # if make gets past this, then it knows of a variable that we don't
                self._variables.is_incomplete = True
            case "wildcard":
                return " ".join(path for pattern in text.split() for path in self.wildcard(pattern))
            case "abspath" | "realpath":
                return " ".join(map(self._machine.absolute, text.split()))
            case "origin":
                return next((found.origin for found in self._variables.get(text.strip())), "undefined")
            case "value":
                return next((found.text for found in self._variables.get(text.strip())), "")
        return ""

    def wildcard(self, pattern: str) -> list[str]:
        machine, pattern = self._machine, self._machine.home_of(pattern)
        path = machine.absolute(pattern)
        if not (is_known(path) and scripts.reads_disk(machine)):
            self.has_guessed = True
            return [pattern]
        if not is_glob(path):
            return [pattern] if scripts.exists(machine, path) else []
        path = path.replace("**", "*")
        found = machine.expand(path) + [written for written in machine.files if matches(path, written)]
        return found if pattern.startswith("/") else [name.removeprefix(f"{machine.cwd}/") for name in found]

    def _file(self, operation: str, text: str) -> str:
        path = operation.lstrip("<> ").strip()
        if operation.startswith("<"):
            return self._machine.read(path)
        self._machine.write(path, text, append=operation.startswith(">>"))
        return ""


def _work(name: str, values: list[str]) -> int:
    """At most how many characters a text function handles, so that the cost is counted before it is paid."""
    text = values[-1]
    if name == "subst":
        return text.count(values[0]) * len(values[1]) if values[0] else 0
    if name in ("patsubst", "addprefix", "addsuffix"):
        return len(text.split()) * len(values[-2])
    return len(text.split()) * values[0].count("%") if name.startswith("filter") else 0
