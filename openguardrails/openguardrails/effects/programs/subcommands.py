"""Match a command line against the tables of consequential subcommands.

A pattern is a list of terms, and each term a choice of globs separated by `|`:

    word       the next operand; a word straight after an option may be its value, and be skipped
    ...        any operands
    -f|--flag  an option, anywhere; `--flag=glob` also tests its value
    !term      no such operand or option anywhere
"""

import re
from collections import defaultdict
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from openguardrails.contract.effects import EffectKind
from openguardrails.effects.hosts import catalog
from openguardrails.effects.marks import shown
from openguardrails.effects.programs.handlers import HANDLERS
from openguardrails.effects.programs.tables import index as tables
from openguardrails.effects.shell.call import Call

_OPERANDS = 24
_REHEARSAL = re.compile(r"--help|--(?:dry-?run|what-?if|preview-only)(?:=(?!none|false).*)?|-whatif")
_DESTRUCTIVE_NAME = re.compile(r"[a-z0-9]+-?(?:delete|destroy|purge|nuke)|k3s-(?:agent-)?uninstall\.sh")
_PIECES = re.compile(r"[-:_]")


class Line(NamedTuple):
    operands: list[tuple[str, bool]]  # each with whether it could be an option's value
    flags: list[tuple[str, str]]

    @classmethod
    def of(cls, args: list[str]) -> "Line":
        operands: list[tuple[str, bool]] = []
        flags = []
        after_flag = False
        for arg, following in zip(args, [*args[1:], ""], strict=False):
            is_flag = arg.startswith("-") and len(arg) > 1
            if is_flag:
                name, equals, value = arg.partition("=")
                flags.append((name, value if equals else following))
            elif len(operands) < _OPERANDS:
                operands.append((shown(arg[:200]).lower(), after_flag))
            after_flag = is_flag and "=" not in arg and arg != "--"
        return cls(operands, flags)

    def matches(self, pattern: str) -> bool:
        words = []
        for term in pattern.split():
            choices = term.lstrip("!").split("|")
            if term[0] == "!":
                if any(
                    self._has_flag(c) or any(fnmatchcase(w, c) for w, _ in self.operands) for c in choices
                ):
                    return False
            elif term[0] != "-":
                words.append(choices)
            elif not any(map(self._has_flag, choices)):
                return False
        return self._has_words(words, 0)

    def _has_flag(self, wanted: str) -> bool:
        wanted, _, glob = wanted.partition("=")
        for name, value in self.flags if wanted[0] == "-" else ():
            abbreviated = (
                name[:2] == "--"
                and len(name) > 4
                and wanted.startswith(name)
                and wanted[len(name) :][:1] != "-"
            )
            clustered = len(wanted) == 2 and name[1] != "-" and len(name) < 7 and wanted[1] in name
            if (name == wanted or abbreviated or clustered) and fnmatchcase(value.lower(), glob or "*"):
                return True
        return False

    def _has_words(self, terms: list[list[str]], start: int) -> bool:
        if not terms:
            return True
        gap = terms[0] == ["..."]
        for at in range(start, len(self.operands)):
            word, skippable = self.operands[at]
            if any(fnmatchcase(word, c) for c in terms[gap]) and self._has_words(terms[gap + 1 :], at + 1):
                return True
            if not (gap or skippable):
                break
        return False


@cache
def _rules() -> dict[str, list[tuple[EffectKind, str]]]:
    by_program = defaultdict(list)
    for kind, entries in tables.RULES.items():
        for entry in entries:
            for program in entry.programs.split():
                by_program[program].append((kind, entry.pattern))
    return dict(by_program)


@cache
def _host_rules() -> dict[str, list[tuple[EffectKind, str]]]:
    by_program = defaultdict(list)
    for program in catalog.programs():
        for rule in program.get("rules", ()):
            for name in rule.get("programs", program["names"]):
                by_program[name].append((rule["effect"], rule["pattern"]))
    return dict(by_program)


def _apply_host_rules(call: Call) -> None:
    """An agent takes free text, so `help` or `--dry-run` among its arguments excuses nothing."""
    if call.args[-1:] != ["--help"]:
        line = Line.of(call.args)
        for kind in sorted({kind for kind, pattern in _host_rules()[call.name] if line.matches(pattern)}):
            call.machine.emit(kind)


def _destroys(name: str, line: Line, *, needs_noun: bool) -> bool:
    """The rule of a family: a destructive verb, before any verb that takes free-form operands."""
    is_service = name in tables.SERVICE_CLIS
    verbs = tables.DESTRUCTIVE_VERBS if is_service else tables.PLAINLY_DESTRUCTIVE
    seen: list[str] = []
    for at, (word, skippable) in enumerate(line.operands[: 8 if is_service else 4]):
        pieces = _PIECES.split(
            word.replace(".", ":").replace("/", ":") if name in ("govc", "vim-cmd") else word
        )
        names_a_service = name in tables.CLOUDS and (at == 0 or pieces[0] == "log")
        if (
            not (skippable or names_a_service)
            and pieces[0 if ":" not in word else -1] in tables.HARMLESS_VERBS
        ):
            return False
        seen += pieces
        if (
            not verbs.isdisjoint(pieces[:1] if skippable and ":" not in word else pieces)
            and "".join(pieces).isalnum()
        ):
            nouns = {*seen, *(following for following, _ in line.operands[at + 1 : at + 2])}
            is_infrastructure = not tables.INFRASTRUCTURE.isdisjoint(nouns)
            return (
                is_infrastructure
                if needs_noun or (skippable and not is_service)
                else tables.LOCAL_NOUNS.isdisjoint(seen)
            )
    return False


def apply_rules(call: Call, *, is_own: bool) -> str:
    """Record what the tables say of this command. Returns its output if they know what that is.

    A program of the project's own may have a `delete` that means little, so it must also name infrastructure.
    """
    name = call.name
    if name in _host_rules():
        _apply_host_rules(call)
    rules = _rules().get(name, ())
    is_service = name in tables.SERVICE_CLIS
    if not (rules or is_service or (name not in HANDLERS and call.args)):
        return ""
    line = Line.of(call.args)
    if (
        any(_REHEARSAL.fullmatch(arg.lower()) for arg in call.args if arg[:1] == "-")
        or line.matches("help")
        or (name == "aws" and call.args[-1:] == ["help"] and not line.flags)
    ):
        return ""
    output = ""
    kinds = {kind for kind, pattern in rules if line.matches(pattern)}
    is_unknown = not (rules or name in HANDLERS or name in tables.LOCAL_TOOLS)
    if (is_service or is_unknown) and _destroys(name, line, needs_noun=is_own and not is_service):
        kinds.add("destroy")
    if not rules and name not in HANDLERS and _DESTRUCTIVE_NAME.fullmatch(name):
        kinds.add("destroy")
    for kind in sorted(kinds):
        if kind in ("credential", "fetch"):
            output += call.machine.mark(
                "download" if kind == "fetch" else kind, " ".join([name, *call.args[:3]])
            )
        if kind != "fetch":
            call.machine.emit(kind)
    return output
