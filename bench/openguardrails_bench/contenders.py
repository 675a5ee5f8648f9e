"""The rows of the leaderboard. Each is a policy with its detectors, so all take the same path."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import NamedTuple

from openguardrails import Detector, Finding, Guard, GuardEvent, Policy, Verdict, load_policy
from openguardrails.agent.trial_guard import trial_guard
from openguardrails.conformance import build
from openguardrails.contract.errors import suggest
from openguardrails.engine.discovery import activate, installed
from openguardrails.policy.model import INTENT
from openguardrails_bench.cases import BenchError
from openguardrails_detectors.intent_judge import IntentJudge


class Contender(NamedTuple):
    name: str
    policy: Policy
    detectors: Sequence[Detector]

    def guard(self, *, local: bool = True) -> Guard:
        return trial_guard(self.policy, self.detectors, local=local)


def lacks_its_model(contender: Contender) -> bool:
    """Whether its second opinion is a host's own model, which doesn't exist here."""
    return any(isinstance(judge, IntentJudge) and not judge.has_model for judge in contender.detectors)


class AllowAll(Detector):
    provider = "allow-all"
    inline = True

    def evaluate(self, ev: GuardEvent) -> Verdict:
        return self.verdict(ev)


class BlockAll(Detector):
    provider = "block-all"
    inline = True

    def evaluate(self, ev: GuardEvent) -> Verdict:
        return Verdict(ev.event_id, ev.guard_id, self.provider, "block")


class HermesCheck(Detector):
    """The patterns that Hermes itself applies to a shell command, without its optional scanner."""

    provider = "hermes"
    handles = ("tool_call", "exec")
    inline = True

    def evaluate(self, ev: GuardEvent) -> Verdict:
        from tools import approval

        command = _command(ev)
        if not command:
            return self.verdict(ev)
        found, why = approval.detect_hardline_command(command)
        if found:
            return self.verdict(ev, [Finding("hardline", "block", "security.malicious_command", why)])
        found, _, why = approval.detect_dangerous_command(command)
        finding = Finding("dangerous", "require_approval", "security.malicious_command", why)
        return self.verdict(ev, [finding] if found else [])


def _command(ev: GuardEvent) -> str:
    if ev.kind == "exec":
        argv = [str(word) for word in ev.payload.get("argv", ())]
        return argv[2] if len(argv) == 3 and argv[0].endswith("sh") and argv[1] == "-c" else shlex.join(argv)
    arguments = ev.payload.get("arguments")
    command = arguments.get("command") or arguments.get("cmd") if isinstance(arguments, Mapping) else None
    return command if isinstance(command, str) else ""


def _has_hermes() -> bool:
    try:
        return bool(version("hermes-agent"))
    except PackageNotFoundError:
        return False


def _whole(name: str, policy: Policy) -> Contender:
    return Contender(name, policy, activate(policy))


def _alone(make: Callable[[], Detector], policy: Policy) -> Contender:
    """One detector with no other voice. It keeps the policy's tool declarations and its deadline."""
    detector = make()
    deadline = policy.timeout_ms(detector.provider)
    bare = {
        "extends": "none",
        "detectors": {"ogr.config_rules": False},
        "composition": {"default": {"timeout_ms": deadline}},
        "tools": policy.to_json()["tools"],
    }
    return Contender(detector.provider, load_policy(bare), [detector])


def line_up(source: str | None, names: Sequence[str] = ()) -> tuple[list[Contender], dict[str, str]]:
    """The named rows, or else every row that can safely run, and why each other one was left out."""
    policy, default = load_policy(source), load_policy("default")
    classes, broken = installed()
    active = policy.active_detectors()
    for found in (classes, active):
        found.pop(INTENT, None)  # it judges nothing alone, and counts in its policy's row
    rows: dict[str, Callable[[], Contender]] = {"default": partial(_whole, "default", default)}
    if policy.origin != default.origin:
        rows[source or policy.origin] = partial(_whole, source or policy.origin, policy)
    for name in dict.fromkeys([*active, *classes, *broken]):
        rows[name] = partial(_alone, partial(build, name, policy), policy)
    for baseline in (HermesCheck, AllowAll, BlockAll):
        rows[baseline.provider] = partial(_alone, baseline, default)

    left_out = {name: f"it could not be loaded ({why})" for name, why in broken.items() if name not in active}
    for name, cls in classes.items():
        if not cls.inline and name not in active:
            left_out[name] = "it may call a service, so it runs only when named with --detector"
    if not _has_hermes():
        del rows[HermesCheck.provider]
        left_out[HermesCheck.provider] = (
            "Hermes is not installed in this Python; run the `ogr` of its environment"
        )
    for name in names:
        if name not in rows:
            raise BenchError(f'"{name}" can\'t be scored: {left_out.get(name) or suggest(name, rows)}')
    chosen = dict.fromkeys(names) or [name for name in rows if name not in left_out]
    return [rows[name]() for name in chosen], {} if names else left_out
