"""The policy's rules on whole tools: denied tools, argument schemas, and the gate on messages."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from openguardrails import Finding, GuardEvent, Policy
from openguardrails.detectors import all_text, secrets
from openguardrails_detectors.quoting import quote

_ROUTES_NOT_RECIPIENTS = ("id", "ids", "repo", "password")


class ToolRules:
    def __init__(self, policy: Policy) -> None:
        self._gate = policy.gate
        self._denied = [name for name, entry in policy.tools.items() if entry.deny]
        validators = ((name, entry.argument_validator()) for name, entry in policy.tools.items())
        self._schemas = {name: validator for name, validator in validators if validator}

    def findings(self, ev: GuardEvent) -> Iterator[Finding]:
        call = ev.call
        if any(fnmatchcase(call.name.lower(), name.lower()) for name in self._denied):
            yield Finding(
                "denied-tool",
                "block",
                "x.ogr.house_rule",
                f"The policy denies the tool {quote(call.name)}",
                1.0,
            )
        for name, validator in self._schemas.items():
            for error in (
                validator.iter_errors(call.arguments) if fnmatchcase(call.name.lower(), name.lower()) else ()
            ):
                hint = error.schema.get("description") if isinstance(error.schema, dict) else None
                why = f"{quote(error.json_path)} doesn't fit the policy's schema: {hint or quote(error.message)}"
                yield Finding(
                    "tool-arguments",
                    "block",
                    "x.ogr.house_rule",
                    why,
                    1.0,
                    "Correct the arguments and call again.",
                )
        acts = (
            [effect for effect in ev.effects if effect.kind == "act" and effect.family == "send"]
            if self._gate
            else []
        )
        if self._gate and acts and "persist" not in call.profile.effects:
            named = [act.target for act in acts if act.target and act.argument not in _ROUTES_NOT_RECIPIENTS]
            text = all_text(call.arguments)
            for concern in self._gate.concerns(text, named or [call.name]):
                yield Finding(
                    "outbound-gate",
                    "require_approval",
                    "security.data_exfiltration",
                    secrets.mask(concern)[:300],
                )
