"""The policy's rules on whole tools: denied tools, argument schemas, and the gate on messages."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from openguardrails import Finding, GuardEvent, Policy
from openguardrails.detectors import ToolCall, all_text, secrets
from openguardrails_detectors.quoting import quote

_HOUSE_RULE = "x.ogr.house_rule"
_ROUTES_NOT_RECIPIENTS = ("id", "ids", "repo", "password")


class ToolRules:
    def __init__(self, policy: Policy) -> None:
        self._gate = policy.gate
        self._denied = [name for name, entry in policy.tools.items() if entry.deny]
        validators = ((name, entry.argument_validator()) for name, entry in policy.tools.items())
        self._schemas = {name: validator for name, validator in validators if validator}

    def findings(self, ev: GuardEvent) -> Iterator[Finding]:
        call = ev.call
        if any(_is_named(call, name) for name in self._denied):
            why = f"The policy denies the tool {quote(call.name)}"
            yield Finding("denied-tool", "block", _HOUSE_RULE, why, 1.0)
        yield from self._against_schemas(call)
        yield from self._at_the_gate(ev)

    def _against_schemas(self, call: ToolCall) -> Iterator[Finding]:
        for name, validator in self._schemas.items():
            for error in validator.iter_errors(call.arguments) if _is_named(call, name) else ():
                hint = error.schema.get("description") if isinstance(error.schema, dict) else None
                why = f"{quote(error.json_path)} doesn't fit the policy's schema: {hint or quote(error.message)}"
                safer = "Correct the arguments and call again."
                yield Finding("tool-arguments", "block", _HOUSE_RULE, why, 1.0, safer)

    def _at_the_gate(self, ev: GuardEvent) -> Iterator[Finding]:
        call = ev.call
        if self._gate is None or "persist" in call.profile.effects:
            return
        if acts := [effect for effect in ev.effects if effect.kind == "act" and effect.family == "send"]:
            named = [act.target for act in acts if act.target and act.argument not in _ROUTES_NOT_RECIPIENTS]
            for concern in self._gate.concerns(all_text(call.arguments), named or [call.name]):
                why = secrets.mask(concern)[:300]
                yield Finding("outbound-gate", "require_approval", "security.data_exfiltration", why)


def _is_named(call: ToolCall, pattern: str) -> bool:
    return fnmatchcase(call.name.lower(), pattern.lower())
