"""Find a program's spec. Only the programs that are run have theirs compiled."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from openguardrails.contract import data_files
from openguardrails.contract.context import AddedSpecs
from openguardrails.effects.program_names import program_name
from openguardrails.effects.shell.options import Grammar
from openguardrails.effects.specs.patterns import Pattern, parse
from openguardrails_policies import PROGRAMS

Data = Mapping[str, Any]

_ARGUMENT_KEYS = (
    "reads writes deletes fills empties sends fetches sql sql_files shell code target host".split()
)


def _words(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(word for line in lines for word in line.split())


class Rule(NamedTuple):
    when: Pattern
    unless: tuple[Pattern, ...]
    arguments: Mapping[str, tuple[str, ...]]  # by role
    data: Data
    free_text: bool
    moves_data: bool


def _rule(data: Data, part: Data) -> Rule:
    arguments = {key: _words(data[key]) for key in _ARGUMENT_KEYS if data.get(key)}
    return Rule(
        parse(data.get("when", "")),
        tuple(map(parse, data.get("unless", ()))),
        arguments,
        data,
        part.get("free_text", False),
        bool(data.get("runs") or arguments.keys() - {"target", "host"}),
    )


class Spec:
    """All that some files say about one program. It knows the options of its `base`, and none of its rules."""

    def __init__(self, parts: Sequence[Data], base: Sequence[Data] = ()) -> None:
        self.rules = [_rule(rule, part) for part in parts for rule in part.get("rules", ())]
        forms = [part["read_only"] for part in parts if part.get("read_only")]
        self.read_only: list[str] = [text for form in forms for text in form.get("when", ())]
        self.not_read_only: list[str] = [text for form in forms for text in form.get("unless", ())]
        depends_on_form = self.not_read_only or any(self.read_only)
        self.reads_in_any_form = None if depends_on_form else bool(self.read_only)
        self.verbs: str = next((part["verbs"] for part in parts if part.get("verbs")), "")
        self.is_silent = any(part.get("silent") for part in parts)
        self.inline_code = _words(line for part in parts for line in part.get("inline_code", ()))
        self.grammar = self._grammar([*base, *parts])

    def _grammar(self, parts: Sequence[Data]) -> Grammar:
        """An option takes a value if it is listed so, or if a rule uses its value."""
        patterns = [pattern for rule in self.rules for pattern in (rule.when, *rule.unless)]
        tested = [option for pattern in patterns for option in pattern.options]
        used = [name for rule in self.rules for names in rule.arguments.values() for name in names]
        valued = [*(o.name for o in tested if o.fits), *(n for n in used if n[0] == "-"), *self.inline_code]
        in_forms = (term.strip("![]") for term in _words(self.read_only + self.not_read_only))
        named = [name.partition("=")[0] for term in in_forms for name in term.split("|") if name[:1] == "-"]
        whole = Grammar(valued, named=[*named, *(option.name for option in tested)]).plus(_listed(parts))
        below = defaultdict(list)
        for part in parts:
            for names, options in part.get("subcommands", {}).items():
                for name in names.split():
                    below[name].append(options)
        whole.subcommands = {name: whole.plus(_listed(own)) for name, own in below.items()}
        return whole


def _listed(parts: Sequence[Data]) -> Grammar:
    valued, flags = (
        {*_words(line for p in parts for line in p.get(key, ()))} for key in ("options", "flags")
    )
    disputed = valued & flags
    return Grammar(valued - disputed, flags - disputed, disputed)


UNKNOWN_PROGRAM = Spec(())


def by_name(blocks: Iterable[Mapping[str, Data]]) -> dict[str, list[Data]]:
    """The parts of each program's spec, from `programs` blocks."""
    parts = defaultdict(list)
    for block in blocks:
        for names, part in block.items():
            for name in names.split():
                parts[name].append(part)
    return dict(parts)


def added_specs(blocks: Iterable[Mapping[str, Data]]) -> AddedSpecs:
    """From a policy and from vendors, who may write a name as it is typed, such as `Deploy.exe`."""
    return by_name({program_name(name): part} for name, parts in by_name(blocks).items() for part in parts)


@cache
def _shipped_parts() -> dict[str, list[Data]]:
    files = sorted(path for path in PROGRAMS.iterdir() if path.suffix == ".json")
    return by_name(data_files.read(path)["programs"] for path in files)


@cache
def _compiled(name: str) -> Spec:
    return Spec(_shipped_parts()[name])


def shipped(name: str) -> Spec:
    return _compiled(name) if name in _shipped_parts() else UNKNOWN_PROGRAM


def added(name: str, specs: AddedSpecs) -> Spec | None:
    """It is applied after the shipped spec and apart from it, so it can't take a danger away."""
    return Spec(specs[name], _shipped_parts().get(name, ())) if name in specs else None
