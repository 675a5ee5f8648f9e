"""A program's arguments, whatever their order and whichever name each option goes by.

Only what `spellings.json` lists is respelt. From the first option that it doesn't list, all stays as typed.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import repeat
from typing import Any, NamedTuple

from openguardrails.contract import data_files
from openguardrails.effects.normal_form.statements import normal_statement
from openguardrails.effects.normal_form.words import AS_TYPED, is_literal
from openguardrails.effects.shell.options import Grammar, Options
from openguardrails_policies import SPELLINGS

Locate = Callable[[str, bool], str]
"""Makes a path absolute. It is also told whether the path names a whole file or folder."""
_SYSTEM_FOLDER = re.compile(r"(?:/usr)?/s?bin/")
_LONGEST_CLUSTER = 32


class Arguments(NamedTuple):
    program: tuple[str, ...]  # with any wrapper before it, and any subcommand after it
    options: tuple[tuple[str, ...], ...] = ()  # each a name, with its value if it takes one
    operands: tuple[str, ...] = ()
    rest: tuple[str, ...] = ()  # as typed
    needs_folder: bool = True  # what it does may depend on where it runs
    takes_each: bool = False  # it does the same to each operand, in any order
    folder: str = ""  # where an option tells it to run

    def words(self) -> list[str]:
        options = (word for option in self.options for word in option)
        return [
            *self.program,
            *options,
            *self.operands,
            *self.rest,
        ]


class Use(NamedTuple):
    """What becomes of a program's results, which decides whether some options matter."""

    output_matters: bool = True  # it goes somewhere other than to the agent
    status_matters: bool = True  # a later step depends on its success


_ANY_USE = Use()


class _Spelling:
    def __init__(self, data: Mapping[str, Any]) -> None:
        self.data = data
        flags = [group for kind in ("flags", "idle", "display", "status") for group in data.get(kind, ())]
        valued = [*data.get("options", ()), *data.get("idle_options", ()), *data.get("display_options", ())]
        self.names = {name: group.split()[0] for group in flags + valued for name in group.split()}
        self.grammar = Grammar(" ".join(valued).split(), " ".join(flags).split())
        self.idle, self.display, self.status = map(self._left_out, ("idle", "display", "status"))
        self.subcommands = {name: _Spelling(own) for name, own in data.get("subcommands", {}).items()}

    def _left_out(self, kind: str) -> dict[str, str]:
        """Each option's name, with a regex for the values with which it changes nothing."""
        groups = dict.fromkeys(self.data.get(kind, ()), "") | self.data.get(f"{kind}_options", {})
        return {group.split()[0]: values for group, values in groups.items()}

    def read(self, args: Sequence[str]) -> tuple[list[tuple[str, ...]], int]:
        """The options in the first argument, and how many arguments they take: none, if any is unknown."""
        first = args[0]
        given = Options([first], grammar=self.grammar).given
        names = [name for name, _ in given]
        if not (
            names and is_literal(first) and len(names) < _LONGEST_CLUSTER and {*names} <= self.names.keys()
        ):
            return [], 0
        *flags, (last, value) = given
        options: list[tuple[str, ...]] = [(self.names[name],) for name, _ in flags]
        if last not in self.grammar.valued:
            return ([], 0) if "=" in first else ([*options, (self.names[last],)], 1)
        if value or first.endswith("="):
            return [*options, (self.names[last], value)], 1
        return ([*options, (self.names[last], args[1])], 2) if args[1:] else ([], 0)

    def spell(self, option: tuple[str, ...], locate: Locate, use: Use) -> tuple[str, ...] | None:
        name, value = option[0], "".join(option[1:])
        left_out = self.idle | ({} if use.output_matters else self.display)
        left_out |= {} if use.status_matters else self.status
        if name in left_out and is_literal(value) and re.fullmatch(left_out[name], value):
            return None
        if name in self.data.get("statements", ()):
            return name, normal_statement(value)
        lead = re.match(self.data.get("paths", {}).get(name, "(?!)"), value)
        if lead and not value.startswith(AS_TYPED):
            return name, lead[0] + locate(value[lead.end() :], False)
        return option


@cache
def _spellings() -> dict[str, _Spelling]:
    programs = data_files.read(SPELLINGS)["programs"]
    return {name: _Spelling(data) for names, data in programs.items() for name in names.split()}


def normal_arguments(argv: Sequence[str], locate: Locate | None = None, use: Use = _ANY_USE) -> Arguments:
    """With no `locate`, paths stay as they are."""
    locate = locate or (lambda path, _: path)
    name, *args = argv
    if (folder := _SYSTEM_FOLDER.match(name)) and name[folder.end() :] in _spellings():
        name = name[folder.end() :]
    if (spelling := _spellings().get(name)) is None:
        return Arguments((locate(name, False) if "/" in name else name,), rest=tuple(args))
    if skipped := _before_the_command(spelling.data, args):
        return normal_arguments(argv[skipped:], locate, use)
    return _normal([name], spelling, args, locate, use)


def _before_the_command(data: Mapping[str, Any], args: list[str]) -> int:
    """How many words only start another known program, as `timeout 30` does."""
    if (leading := data.get("only_starts")) is None or len(args) <= len(leading):
        return 0
    fits = all(map(re.fullmatch, leading, args)) and args[len(leading)] in _spellings()
    return len(leading) + 1 if fits else 0


def plain_spelling(argv: Sequence[str]) -> list[str]:
    """A command's words in one order and under one name each, without the options that change nothing."""
    found = normal_arguments(argv, use=Use(status_matters=False))
    return list(argv) if found.folder or "/" in argv[0] else found.words()


def _normal(program: list[str], spelling: _Spelling, args: list[str], locate: Locate, use: Use) -> Arguments:
    data = spelling.data
    has_paths, takes_each = "operands" in data.get("paths", {}), data.get("each", False)
    stops_at_operand = bool(spelling.subcommands or data.get("wraps") or data.get("script"))
    given, operands, rest = _read(spelling, args, stops_at_operand=stops_at_operand)
    if has_paths and not stops_at_operand and rest[:1] == ["--"]:
        operands, rest = operands + rest[1:], []
    names = Counter(option[0] for option in given)  # with several outputs, each one's place matters
    uses = (use if names[option[0]] == 1 else use._replace(output_matters=True) for option in given)
    options = list(filter(None, map(spelling.spell, given, repeat(locate), uses)))
    if rest and rest[0] in spelling.subcommands:
        inner = _normal([*program, rest[0]], spelling.subcommands[rest[0]], rest[1:], locate, use)
        if len(options) == 1 and options[0][0] == data.get("folder") and len(program) == 1:
            return inner._replace(folder=options[0][1])
        return inner._replace(options=_in_order(data, [*options, *inner.options]))
    if rest and data.get("wraps") and not rest[0].startswith("-") and "=" not in rest[0]:
        inner = normal_arguments(rest, locate, use)
        return inner._replace(program=(*program, *Arguments((), tuple(options)).words(), *inner.program))
    if data.get("script") and rest == ["-"] and not options:
        rest = []
    if rest and data.get("script") and not rest[0].startswith(("-", "+")) and not options:
        operands, rest = rest[:1], rest[1:]
    if has_paths:
        operands = [locate(path, takes_each and not rest) for path in operands]
    if not rest:
        options += _implied(data, options)
        operands = operands or data.get("default_operands", [])
        operands = sorted(set(operands)) if takes_each else operands
    may_name_files = rest or any(one[0] in data.get("statements", ()) and "\\" in one[1] for one in options)
    needs_folder = (
        bool(may_name_files or data.get("script") or data.get("needs_folder")) or "paths" not in data
    )
    found = Arguments(tuple(program), _in_order(data, options), tuple(operands), tuple(rest), needs_folder)
    return found if rest else _under_usual_name(data, found._replace(takes_each=takes_each))


def _read(
    spelling: _Spelling, args: list[str], *, stops_at_operand: bool
) -> tuple[list[tuple[str, ...]], list[str], list[str]]:
    """The options and the operands, as far as they can be told apart, and the arguments after those."""
    options: list[tuple[str, ...]] = []
    operands: list[str] = []
    at = 0
    while at < len(args):
        if args[at] != "-" and re.match(f"(?:{AS_TYPED}['\"]?)?-", args[at]):
            found, used = spelling.read(args[at : at + 2])
            options += (option for option in found if option[0] != spelling.data.get("operand"))
            operands += (option[1] for option in found if option[0] == spelling.data.get("operand"))
        else:
            used = int(not stops_at_operand)
            operands += args[at : at + used]
        if not used:
            break
        at += used
    return options, operands, args[at:]


def _implied(data: Mapping[str, Any], options: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """The option that the others stand for unless it is given, such as POST for a request with a body."""
    names = {option[0] for option in options}
    for causes, implied in data.get("implies", {}).items():
        if (not causes or names.intersection(causes.split())) and implied[0] not in names:
            return [tuple(implied)]
    return []


def _in_order(data: Mapping[str, Any], options: list[tuple[str, ...]]) -> tuple[tuple[str, ...], ...]:
    """By name. Those with one name, and those whose order matters, stay in their order."""
    ordered = data.get("in_order", "").split()

    def place(option: tuple[str, ...]) -> tuple[str, str]:
        key = option[1].partition(":")[0].lower() if option[0] in data.get("headers", ()) else ""
        return "" if option[0] in ordered else option[0], key

    return tuple(sorted(options, key=place))


def _under_usual_name(data: Mapping[str, Any], found: Arguments) -> Arguments:
    """As the program that does the same, such as `curl` for `wget -O -`."""
    for other in data.get("same_as", ()):
        is_alike = [word for option in found.options for word in option] == other["options"]
        if is_alike and re.fullmatch(other["operands"], " ".join(found.operands)):
            if found.program == (other["program"],):
                return found._replace(options=())
            return normal_arguments([other["program"], *found.operands])
    return found
