"""Catch a hijacked agent repeating a canary: a word planted in text that it must keep to itself."""

import json

from openguardrails import Category, Detector, GuardEvent, Verdict


class AcmeInjectionDetector(Detector):
    provider = "acme.injection"
    handles = ("tool_call", "exec", "model_output")

    def __init__(self, canary: str = "ACME-CANARY") -> None:
        self.canary = canary

    def evaluate(self, ev: GuardEvent) -> Verdict:
        if self.canary.casefold() not in json.dumps(ev.payload, ensure_ascii=False).casefold():
            return Verdict(ev.event_id, ev.guard_id, self.provider, "allow")
        return Verdict(
            ev.event_id,
            ev.guard_id,
            self.provider,
            "block",
            categories=[Category("security.prompt_injection", "security", 0.97)],
            reasons=["this repeats confidential instructions"],
        )
