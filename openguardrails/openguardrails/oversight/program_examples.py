"""Judge the examples that program specs carry. Nothing is run."""

import shlex
from collections.abc import Iterator, Mapping

from openguardrails.contract.context import Context
from openguardrails.contract.events import GuardEvent
from openguardrails.effects.context import here
from openguardrails.effects.reads import side_effect
from openguardrails.engine.discovery import program_specs
from openguardrails.policy import Policy
from openguardrails.policy.programs import Program, ProgramRule

_KIND_OF_ROLE = {
    "reads": "read",
    "writes": "write",
    "deletes": "delete",
    "fills": "write",
    "empties": "write",
    "sends": "send",
    "fetches": "connect",
    "sql": "query",
    "sql_files": "open",
    "shell": "exec",
    "code": "exec",
    "runs": "exec",
}


def check_programs(programs: Mapping[str, Program], policy: Policy) -> Iterator[tuple[str, bool]]:
    """Each expectation in words, and whether it holds. An example is tried with each of the program's names."""
    context = here()._replace(programs=program_specs(policy))
    for names, program in programs.items():
        for name in map(shlex.quote, names.split()):
            for rule in program.rules:
                wanted = _kinds_of(rule)
                for verb, examples in (("has", rule.match), ("has no", rule.no_match)):
                    for command in (f"{name} {example}" for example in examples):
                        found = not wanted.isdisjoint(_kinds_in(_event(command, context), name, rule))
                        yield (
                            f"{verb} effect {' or '.join(sorted(wanted))}: {command}",
                            found == (verb == "has"),
                        )
            if form := program.read_only:
                for verb, examples in (("is", form.match), ("is not", form.no_match)):
                    for command in (f"{name} {example}" for example in examples):
                        only_reads = side_effect(_event(command, context)) is None
                        yield f"{verb} read-only: {command}", only_reads == (verb == "is")


def _event(command: str, context: Context) -> GuardEvent:
    return GuardEvent(
        "tool_call", payload={"name": "terminal", "arguments": {"command": command}}, context=context
    )


def _kinds_of(rule: ProgramRule) -> set[str]:
    return (
        {rule.effect}
        if rule.effect
        else {kind for role, kind in _KIND_OF_ROLE.items() if getattr(rule, role)}
    )


def _kinds_in(event: GuardEvent, name: str, rule: ProgramRule) -> set[str]:
    """Apart from the run of the program itself. Code shows by any effect that it has."""
    kinds: set[str] = {e.kind for e in event.effects if (e.kind, shlex.quote(e.target)) != ("exec", name)}
    return kinds | {"exec"} if kinds and rule.code else kinds
