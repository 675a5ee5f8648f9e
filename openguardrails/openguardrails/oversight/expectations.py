"""Test a policy: its rules against their own examples, and a recorded session against expectations."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from openguardrails.agent.trial_guard import trial_guard
from openguardrails.contract.errors import OGRError
from openguardrails.oversight.program_examples import check_programs
from openguardrails.policy import Policy
from openguardrails.policy.rules import CommandRule


class Result(NamedTuple):
    expectation: str
    passed: bool


def check_examples(policy: Policy) -> list[Result]:
    results = [result for rule in policy.config_rules.command_rules for result in _check_rule(rule)]
    return results + [Result(*result) for result in check_programs(policy.programs, policy)]


def _check_rule(rule: CommandRule) -> Iterator[Result]:
    """The rule is tried alone, as if its hours and its agent applied."""
    if not rule.examples:
        return
    alone = rule.model_dump(exclude={"during", "agent"})
    guard = trial_guard({"extends": "none", "config_rules": {"command_rules": [alone]}})
    for verb, commands in (("matches", rule.examples.match), ("does not match", rule.examples.no_match)):
        for command in commands:
            verdict = guard.session("test").tool_call("terminal", {"command": command})
            yield Result(f"{rule.id} {verb}: {command}", (rule.id in verdict.rules) == (verb == "matches"))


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
