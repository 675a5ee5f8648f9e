"""Read a Makefile into variables and rules."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from openguardrails.contract.errors import LimitError
from openguardrails.effects import disk, scripts
from openguardrails.effects.make import syntax
from openguardrails.effects.make.conditionals import Conditionals
from openguardrails.effects.make.expansion import Expander
from openguardrails.effects.make.text_functions import stem_of
from openguardrails.effects.make.variables import Definition, Variables
from openguardrails.effects.marks import is_known, without_marks
from openguardrails.effects.shell.call import Call

DEFINITIONS = 64  # that one variable may have, from branches that we can't choose between
_LINE_CHARS = 64  # what a line costs, as characters of expanded text
_MODIFIERS = re.compile(r"\s*((?:(?:export|override|private)\s+(?![:+?!]*=))*)(.*)", re.DOTALL)
_DEFINE = re.compile(r"define\s+([^\s:+?!=]+)\s*([:+?!]*=)?")
_SUFFIX_RULE = re.compile(r"(\.[a-z+]{1,4})(\.[a-z]{1,4})")
_DEPENDENCY_FILES = (".d", ".dep", ".deps", ".depend", ".Po", ".Plo")
_MORE_THAN_DEPENDENCIES = re.compile(r"^\t|[$;]|^-?s?include\s", re.MULTILINE)
_ENV_NAME = re.compile(r"^(?:export +)?(\w+) *[:?]?=", re.MULTILINE)


class Assignment(NamedTuple):
    name: str
    operator: str
    text: str
    modifiers: str = ""  # such as `export`
    is_certain: bool = True


@dataclass
class Rule:
    needs: list[str]
    later_needs: list[str]  # those after a `|`, which `$^` leaves out
    script: str
    recipe: list[str] = field(default_factory=list)
    stem: str = ""


def assignment_in(line: str) -> Assignment | None:
    modifiers, rest = _MODIFIERS.findall(line)[0]
    name, mark, text = syntax.cut(rest, ":=")
    if mark == ":" and text.lstrip(":").startswith("="):
        return Assignment(name.strip(), ":=", text.lstrip(":")[1:].lstrip(), modifiers)
    if mark != "=":
        return None
    sign = name[-1] if name.endswith(("+", "?", "!")) else ""
    return Assignment(name.removesuffix(sign).strip(), f"{sign}=", text.lstrip(), modifiers)


class Makefile:
    def __init__(self, call: Call, goals: list[str], include_folders: list[str]) -> None:
        self.goals = frozenset(goals)  # those on the command line
        self._machine = call.machine
        self._include_folders = include_folders
        self.variables = Variables(call)
        self.expander = Expander(call, self.variables, self.read)
        self.rules: dict[str, list[Rule]] = {}
        self.patterns: list[tuple[str, Rule]] = []
        self.settings: dict[str, list[Assignment]] = {}  # variables of one target
        self.pattern_settings: list[tuple[str, Assignment]] = []
        self.included: list[str] = []  # which make brings up to date first
        self.first_targets: list[str] = []  # each that may be the first
        self._has_first_target = False
        self._conditionals = Conditionals(self.expander, self.variables)
        self._recipe: list[str] | None = None  # of the rule that is being read

    def read_file(self, name: str, text: str) -> None:
        self.assign(Assignment("MAKEFILE_LIST", "+=", name))
        self.read(text.removeprefix("\ufeff"))

    def read(self, text: str) -> None:
        lines = syntax.lines_of(text)
        with self._machine.nested():
            for line in lines:
                self._machine.step(len(line) + _LINE_CHARS)
                if self._recipe is not None and line.startswith(self._recipe_prefix()):
                    if self._conditionals.is_active:
                        self._recipe.append(line[1:].replace("\n\t", "\n"))
                else:
                    self._read_line(syntax.joined(line), lines)

    def _recipe_prefix(self) -> str:
        chosen = self.variables.defined.get(".RECIPEPREFIX")
        return (chosen[0].text[:1] if chosen else "") or "\t"

    def _read_line(self, line: str, lines: Iterator[str]) -> None:
        code = syntax.without_comment(line)
        if not code.strip() or self._conditionals.read(code.strip()):
            return
        modifiers, rest = _MODIFIERS.findall(code)[0]
        if define := _DEFINE.match(rest):
            assignment: Assignment | None = Assignment(define[1], define[2] or "=", _body(lines), modifiers)
        else:
            assignment = assignment_in(code)
        if not self._conditionals.is_active:
            return
        self._recipe = None
        if assignment:
            self.assign(assignment._replace(is_certain=self._conditionals.is_certain))
        elif not without_marks(code).strip():  # the text of another file, or a download
            scripts.run_unknown(self._machine, code, self.read, goal="")
        elif not self._directive(*[*code.split(None, 1), ""][:2]):
            self._rule(line)

    def _directive(self, word: str, rest: str) -> bool:
        match word:
            case "include" | "-include" | "sinclude":
                for name in self.expander.words(rest):
                    self._include(name, is_required=word == "include")
            case "export":
                self.variables.exported.update(self.expander.words(rest))
                self.variables.exports_all |= not rest
            case "undefine":
                for name in self.expander.words(rest):
                    self.variables.define(name, "")
            case _:
                return word in ("unexport", "vpath")
        return True

    # Variables

    def assign(self, assignment: Assignment, origin: str = "file") -> None:
        name = self.expander.expand(assignment.name).strip()
        earlier = self.variables.get(name)
        was = earlier[0].origin if earlier else ""
        origin = "override" if "override" in assignment.modifiers else origin
        if "export" in assignment.modifiers or was == "environment" or origin == "command line":
            self.variables.exported.add(name)
        if origin == "file" and was in ("command line", "override"):
            return
        if earlier and assignment.operator == "+=":
            self._append(self.variables.own(name), assignment.text)
        elif not (earlier and assignment.operator == "?=" and not earlier[0].is_guess):
            keeps_earlier = assignment.operator == "?=" or not assignment.is_certain
            definitions = self._definitions(assignment, origin)
            definitions += [old.copy() for old in earlier if keeps_earlier and old not in definitions]
            if len(definitions) > DEFINITIONS:
                raise LimitError("a Makefile's variable has too many possible values")
            self.variables.lasting()[name] = definitions

    def _definitions(self, assignment: Assignment, origin: str) -> list[Definition]:
        if assignment.operator not in (":=", "!="):
            return [Definition([assignment.text], False, origin, not assignment.is_certain)]
        values = self.expander.readings(assignment.text)
        if assignment.operator == "!=":
            values = [self.expander.shell(command) for command in values]
        is_guess = self.expander.has_guessed or not assignment.is_certain
        return [Definition([value], True, origin, is_guess) for value in values]

    def _append(self, definitions: list[Definition], text: str) -> None:
        for at, definition in enumerate(definitions):
            is_guess = definition.is_guess or not self._conditionals.is_certain
            if definition.is_expanded:
                definition.pieces.append(" ".join(self.expander.readings(text)))
                is_guess |= self.expander.has_guessed
            else:
                definition.pieces.append(text)
            definitions[at] = replace(definition, is_guess=is_guess)

    # Other files

    def _include(self, name: str, *, is_required: bool) -> None:
        machine = self._machine
        paths = self._paths_of(name)
        self.included.append(name)
        if not paths and (is_required or not is_known(name)):
            self.variables.is_incomplete = True
        for path in paths:
            if machine.place_of(path) == "env" and path not in machine.files:
                for variable in _ENV_NAME.findall(self._glance(path)):  # its values stay secret
                    self.assign(Assignment(variable, ":=", machine.mark("variable", variable)))
            elif path not in machine.files and not scripts.may_read(machine, path):
                self.variables.is_incomplete = True
            elif not self._only_lists_dependencies(path):
                listed = name if machine.absolute(name) == path else path
                scripts.run_file(machine, path, partial(self.read_file, listed), goal=" ".join(machine.argv))
        self._recipe = None

    def _paths_of(self, name: str) -> list[str]:
        if not is_known(name[:1]):  # such as the top of the repository, which is most likely above us
            tail = name.partition("/")[2]
            found = scripts.nearest(self._machine, tail) if tail else None
            return [found] if found else []
        for folder in ("", *self._include_folders):
            if paths := self.expander.wildcard(posixpath.join(folder, name)):
                return scripts.existing(self._machine, *paths)
        return []

    def _only_lists_dependencies(self, path: str) -> bool:
        """A compiler writes one such file for each source, and none of them runs anything."""
        if not path.endswith(_DEPENDENCY_FILES) or path in self._machine.files:
            return False
        return not _MORE_THAN_DEPENDENCIES.search(self._glance(path))

    def _glance(self, path: str) -> str:
        with scripts.within_limits(self._machine, path):
            return disk.script_text(path) or ""
        return ""

    # Rules

    def _rule(self, line: str) -> None:
        head, mark, command = syntax.cut(line, ";#")
        targets, colon, rest = syntax.cut(head, ":")
        if not colon:  # a reference, which may act by itself or expand to a rule
            for text in self.expander.readings(head):
                if ":" in text and "$" in head:
                    self.read(text.replace("$", "$$") + f";{command}" * (mark == ";"))
            return
        names, rest = self.expander.words(targets.removesuffix("&")), rest.removeprefix(":")
        if setting := assignment_in(rest + f";{command}" * (mark == ";") if "=" in rest else ""):
            self._add_setting(names, setting._replace(is_certain=self._conditionals.is_certain))
            return
        self._recipe = [command] if mark == ";" else []
        pattern, is_static, needs = syntax.cut(rest, ":")
        words = self.expander.words((needs if is_static else rest).replace("|", " | "))
        bar = words.index("|") if "|" in words else len(words)
        rule = Rule(words[:bar], words[bar + 1 :], self._machine.script, self._recipe)
        pattern = self.expander.expand(pattern).strip() if is_static else ""
        for name in names:
            self._machine.step(len(words) * 8 if is_static else 0)
            self._add_rule(name, with_stem(rule, stem_of(pattern, name) or "") if is_static else rule)

    def _add_setting(self, names: list[str], setting: Assignment) -> None:
        for name in names:
            if "%" in name:
                self.pattern_settings.append((name, setting))
            else:
                self.settings.setdefault(name, []).append(setting)

    def _add_rule(self, name: str, rule: Rule) -> None:
        if "%" in name:
            self.patterns.append((name, rule))
            return
        if suffixes := _SUFFIX_RULE.fullmatch(name):
            self.patterns.append((f"%{suffixes[2]}", replace(rule, needs=[f"%{suffixes[1]}"])))
        self.rules.setdefault(name.removeprefix("./"), []).append(rule)
        if not self._has_first_target and (not name.startswith(".") or "/" in name):
            self.first_targets.append(name)
            self._has_first_target = self._conditionals.is_certain and is_known(name)


def with_stem(rule: Rule, stem: str) -> Rule:
    """A pattern's rule, as it applies to one target."""
    needs, later = (
        [need.replace("%", stem, 1) for need in words] for words in (rule.needs, rule.later_needs)
    )
    return replace(rule, needs=needs, later_needs=later, stem=stem)


def _body(lines: Iterator[str]) -> str:
    """The lines of a `define`, up to its `endef`."""
    body, depth = [], 1
    for line in lines:
        word = "" if line.startswith("\t") else "".join(line.partition("#")[0].split()[:1])
        depth += (word == "define") - (word == "endef")
        if depth == 0:
            break
        body.append(syntax.joined(line))
    return "\n".join(body)
