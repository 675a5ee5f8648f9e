"""Test a policy: its rules against their own examples, and a recorded session against expectations."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from openguardrails.agent.guard import Guard
from openguardrails.contract.errors import OGRError
from openguardrails.oversight.program_examples import check_programs
from openguardrails.policy import Policy
from openguardrails.state import MemoryStore


class Result(NamedTuple):
    expectation: str
    passed: bool


def check_examples(policy: Policy) -> list[Result]:
    """Each rule is tried alone, as if its hours and its agent applied."""
    results = []
    for rule in policy.config_rules.command_rules:
        if rule.examples:
            alone = rule.model_dump(exclude={"during", "agent"})
            guard = Guard(
                {"extends": "none", "config_rules": {"command_rules": [alone]}},
                store=MemoryStore(),
                audit=False,
            )
            for verb, commands in (
                ("matches", rule.examples.match),
                ("does not match", rule.examples.no_match),
            ):
                for command in commands:
                    matched = (
                        rule.id in guard.session("test").tool_call("terminal", {"command": command}).rules
                    )
                    results.append(Result(f"{rule.id} {verb}: {command}", matched == (verb == "matches")))
    return results + [Result(*result) for result in check_programs(policy.programs, policy)]


def check_session(
    records: Iterable[dict[str, Any]],
    session: str,
    called: Sequence[str],
    not_called: Sequence[str],
    most_model_calls: int | None,
) -> list[Result]:
    """A tool counts as called if the agent tried it, whatever the verdict."""
    own = [
        record for record in records if record.get("session_id") == session and record["type"] == "decision"
    ]
    if not own:
        raise OGRError(f"the audit trail has no session {session!r}")
    tools = {str(record["payload"].get("name")) for record in own if record["kind"] == "tool_call"}
    results = [
        Result(
            f"{name} was {'called' if wanted else 'not called'}",
            any(fnmatchcase(tool, name) for tool in tools) == wanted,
        )
        for wanted, names in ((True, called), (False, not_called))
        for name in names
    ]
    if most_model_calls is not None:
        made = sum(record["kind"] == "model_output" for record in own)
        results.append(
            Result(f"at most {most_model_calls} model calls ({made} made)", made <= most_model_calls)
        )
    return results
