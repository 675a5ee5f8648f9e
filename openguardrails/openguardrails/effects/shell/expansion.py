"""Variables, and the expansion of words into arguments."""

import re
from abc import ABC, abstractmethod
from fnmatch import fnmatchcase

from openguardrails.contract.shell import Text
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import (
    BRACE_CLOSE,
    BRACE_COMMA,
    BRACE_OPEN,
    SPLIT,
    UNKNOWN,
    Marks,
    clean,
    is_known,
    only_marks,
)
from openguardrails.effects.shell.syntax import Arithmetic, Array, Bare, Parameter, Substitution, Word

Value = list[str]  # a scalar is an array of one, and an unset variable has no items

_TO_BRACES = str.maketrans("{,}", BRACE_OPEN + BRACE_COMMA + BRACE_CLOSE)
_INNERMOST = re.compile(f"{BRACE_OPEN}([^{BRACE_OPEN}{BRACE_CLOSE}]*){BRACE_CLOSE}")
_SEQUENCE = re.compile(r"(-?\d{1,9}|[a-zA-Z])\.\.(-?\d{1,9}|[a-zA-Z])(?:\.\.-?\d+)?")
_TILDE = re.compile(r"^(\w+=)?(~[\w.+-]*)(?=/|$)")
_SLICE = re.compile(r"\s*(-?\d{1,9})\s*(?::\s*(-?\d{1,9}))?")
_ALTERNATIVES = 8
_PATTERN_CHARS = 256


class Expander(ABC):
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.variables: dict[str, Value] = {}
        self.alternatives: dict[str, list[Value | None]] = {}  # values from before a branch that may not run
        self.references: dict[str, str] = {}
        self.readonly: set[str] = set()
        self.used: set[str] = set()  # variables with alternatives that were just expanded
        self.tested: set[str] = set()  # variables that a condition has looked at
        self.refuses_unset = False  # after `set -u`
        self.uncertain = False

    @abstractmethod
    def substitute(self, substitution: Substitution) -> str: ...

    def assign(self, name: str, value: Value) -> None:
        name = self.references.get(name, name)
        if name in self.readonly:
            return
        if self.uncertain and (before := self.assigned(name) or self._inherited(name)) != value:
            older = [*(known for known in self.alternatives.get(name, ()) if known != before), before]
            self.alternatives[name] = older[:1] + older[1:][-_ALTERNATIVES:]
        elif not self.uncertain:
            self.alternatives.pop(name, None)
        self.variables[name] = value

    def lookup(self, name: str) -> Value | None:
        """A variable's value, or None if it comes from an environment that we can't see."""
        name = self.references.get(name, name)
        if name.isdecimal() and name != "0":
            items = self.lookup("@")
            return None if items is None else items[int(name[:9]) - 1 :][:1]
        name = "@" if name == "*" else name
        value = self.assigned(name)
        if name in self.alternatives:
            self.used.add(name)
        return self._inherited(name) if value is None else value

    def assigned(self, name: str) -> Value | None:
        """The value that this command, or an earlier one of the session, gave a variable."""
        if name not in self.variables and (carried := self.machine.context.shell.variables.get(name)):
            marks = self.machine.marks
            *earlier, self.variables[name] = ([_marked(text, marks) for text in value] for value in carried)
            if earlier:
                self.alternatives[name] = list(earlier)
        return self.variables.get(name)

    def _inherited(self, name: str) -> Value | None:
        machine, home = self.machine, self.machine.places.home
        if own := {"HOME": home, "PWD": machine.cwd, "IFS": " \t\n", "BASH_SOURCE": machine.script}.get(name):
            return [own]
        if not machine.host and (real := machine.context.environment.get(name)) is not None:
            return [clean(real)]
        usual = {
            "USER": home.rpartition("/")[2],
            "TMPDIR": "/tmp",
            "SHELL": "/bin/bash",
            "OGR_HOME": f"{home}/.openguardrails",
            "XDG_CONFIG_HOME": f"{home}/.config",
        }.get(name) or machine.places.host_folder(name)
        return [usual] if usual else None

    def text(self, word: Word) -> str:
        """A word as one string, as in an assignment."""
        if isinstance(word, str):
            return word
        return self._join(word, split=False).replace(SPLIT, " ")

    def fields(self, words: list[Word]) -> list[str]:
        fields = []
        for word in words:
            if isinstance(word, str):
                fields.append(word)
                continue
            joined = self._join(word, split=True)
            for choice in self._braces(joined) if BRACE_OPEN in joined else [joined]:
                pieces = [piece for piece in _with_plain_braces(choice).split(SPLIT) if piece]
                if BRACE_OPEN in joined:
                    pieces = [self.machine.home_of(piece) for piece in pieces]
                fields += pieces or ([""] if any(map(_is_quoted, word)) else [])
        return fields

    def _join(self, parts: Word, *, split: bool) -> str:
        pieces = []
        for index, part in enumerate([parts] if isinstance(parts, str) else parts):
            match part:
                case str():
                    pieces.append(part)
                case Bare(text):
                    if index == 0 and "~" in text:
                        text = _TILDE.sub(lambda m: (m[1] or "") + self._tilde(m[2]), text)
                    pieces.append(text.translate(_TO_BRACES) if split else text)
                case Parameter() | Substitution():
                    text = self._parameter(part) if isinstance(part, Parameter) else self.substitute(part)
                    if index == 0 and self.machine.script and _starts_a_path(parts[1:2]):
                        text = self._start_of_path(part, text)
                    pieces.append(self._split(text) if split and not part.quoted else text)
                case Arithmetic(expression):
                    self.text(expression)
                    pieces.append(UNKNOWN)
                case Array(items):
                    pieces.append(" ".join(self.fields(items)))
        sizes = list(map(len, pieces))
        # Growing a value, as in `A="$A item"`, copies it and no more.
        self.machine.step(sum(sizes) - (0 if split else max(sizes, default=0) * 63 // 64))
        return "".join(pieces)

    def _start_of_path(self, part: Parameter | Substitution, text: str) -> str:
        """The `$dir` of a script's `$dir/*`. If the script takes care, it isn't empty when this runs."""
        is_checked = isinstance(part, Parameter) and (self.refuses_unset or part.name in self.tested)
        is_unset = len(text) == 1 and any(o.kind == "variable" for o in self.machine.marks.origins(text))
        return UNKNOWN if not text or (is_unset and is_checked) else text

    def _tilde(self, text: str) -> str:
        return (
            "".join(self.lookup("HOME") or [self.machine.places.home])
            if text == "~"
            else self.machine.home_of(text)
        )

    def _split(self, text: str) -> str:
        separators = "".join(self.variables.get("IFS") or [" \t\n"])[:16]
        for separator in separators:
            text = text.replace(separator, SPLIT)
        return text

    def _braces(self, text: str) -> list[str]:
        done, pending = [], [text]
        while pending:
            text = pending.pop()
            self.machine.step(len(text) * 16)
            if not (match := _INNERMOST.search(text)):
                done.append(text)
                continue
            choices = match[1].split(BRACE_COMMA)
            if len(choices) == 1:
                choices = _sequence(match[1]) or [f"{{{match[1]}}}"]
            pending += [text[: match.start()] + choice + text[match.end() :] for choice in reversed(choices)]
        return list(dict.fromkeys(done)) if len(done) > 8 else done

    def _parameter(self, parameter: Parameter) -> str:
        name, operator = parameter.name, parameter.operator
        index = None if parameter.subscript is None else self.text(parameter.subscript)
        items = self.lookup(name)
        if parameter.prefix == "!" and items and is_known(items[0]):
            items = self.lookup(items[0])
        whole = name == "@" or name == "*" or index in ("@", "*")
        if items and not whole:
            position = int(index) if index and re.fullmatch(r"-?\d{1,9}", index) else None if index else 0
            items = (
                items
                if position is None
                else items[position:][:1] or ([] if is_known(items[-1]) else items[-1:])
            )
        if items is None:
            value = self.machine.mark("variable", name) if name.isidentifier() else UNKNOWN
        else:
            value = (SPLIT if name != "*" and index != "*" else " ").join(items)
        operand = self.text(parameter.operand)
        if parameter.prefix == "#":
            return UNKNOWN
        if not operator:
            return value
        is_set = items is None or bool(value if operator[0] == ":" else items)
        if operator[-1] in "-=":
            # An unseen variable may well be unset, and the default is all that we can judge.
            if operator[-1] == "=" and not (is_set and items):
                self.assign(name, [operand])
            return value if is_set and (items or not operand) else operand
        if operator[-1] == "+":
            return operand if is_set else ""
        if operator[-1] == "?":
            return UNKNOWN if items is None else value  # the shell refuses an empty value
        if operator == ":" and whole and items and (bounds := _SLICE.fullmatch(operand)):
            return SPLIT.join(items[int(bounds[1]) - (name in "@*") :])
        return SPLIT.join(_edit(item, operator, operand) for item in value.split(SPLIT, 64))


def _marked(text: Text, marks: Marks) -> str:
    return "".join(clean(piece) if isinstance(piece, str) else marks.mark(piece) for piece in text)


def _with_plain_braces(text: str) -> str:
    return text.replace(BRACE_OPEN, "{").replace(BRACE_COMMA, ",").replace(BRACE_CLOSE, "}")


def _starts_a_path(parts: Word) -> bool:
    return any(
        (part.text if isinstance(part, Bare) else part if isinstance(part, str) else "").startswith("/")
        for part in parts
    )


def _is_quoted(part: object) -> bool:
    return (
        isinstance(part, str)
        or (isinstance(part, Parameter) and part.quoted and part.name != "@" and part.subscript is None)
        or (isinstance(part, Substitution) and part.quoted)
    )


def _sequence(text: str) -> list[str]:
    match = _SEQUENCE.fullmatch(text)
    if not match or match[1].isalpha() != match[2].isalpha():
        return []
    if match[1].isalpha():
        first, last = sorted((ord(match[1]), ord(match[2])))
        return [chr(code) for code in range(first, last + 1)]
    return list(dict.fromkeys(match.groups()))  # the ends stand for the rest


def _edit(value: str, operator: str, operand: str) -> str:
    """Apply a string operator such as `${x%.txt}`."""
    if len(value) > _PATTERN_CHARS or len(operand) > _PATTERN_CHARS or not is_known(operand):
        return value + only_marks(operand)
    if operator[0] in "#%":
        cuts = [(value[:at], value[at:]) for at in range(len(value) + 1)]
        cuts = cuts if operator[0] == "#" else [(end, start) for start, end in reversed(cuts)]
        kept = [rest for cut, rest in cuts if fnmatchcase(cut, operand)]
        return (kept[1 - len(operator)] if kept else value) or only_marks(value)
    if operator[0] == "/":
        old, _, new = operand.partition("/")
        return value.replace(old, new, -1 if operator == "//" else 1) if old else value
    if operator == ":" and (bounds := _SLICE.fullmatch(operand)):
        if not is_known(value):
            return UNKNOWN if bounds[2] else value
        return value[int(bounds[1]) :][: int(bounds[2]) if bounds[2] else None]
    return {"^^": value.upper(), ",,": value.lower(), ",": value[:1].lower() + value[1:]}.get(operator, value)
