"""Let a team's own Rego judge any event, on a running Open Policy Agent."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, TypeAdapter, ValidationError

from openguardrails import Detector, Finding, GuardEvent, Verdict
from openguardrails.detectors import ACTIONS, CATEGORY_PATTERN, limits
from openguardrails_detectors.api_keys import variable_name
from openguardrails_sandbox.opa import Opa, OpaError


class _Ruling(BaseModel):
    model_config = ConfigDict(extra="forbid")

    decision: Literal["allow", "require_approval", "block"]
    reason: str = "the Rego policy does not allow this"
    rule: str = "opa"
    category: Annotated[str, Field(pattern=CATEGORY_PATTERN)] = "security.malicious_command"
    score: Annotated[float, Field(ge=0, le=1)] = 1.0
    safer: str = ""


_ANSWER: TypeAdapter[Any] = TypeAdapter(StrictBool | _Ruling | list[_Ruling])


class OpaDetector(Detector):
    """The input is the event and its `effects`. The rule gives a boolean, a ruling or a set of rulings.

    An undefined rule, any other answer and an unreachable server are failures, never an allow.
    """

    provider = "ogr.opa"

    def __init__(
        self,
        url: str = "http://localhost:8181",
        rule: str = "ogr.guard.verdict",
        handles: Sequence[str] = ACTIONS,
        token_env: str | None = None,
        timeout_ms: float = limits.DETECTOR_TIMEOUT_MS,
    ) -> None:
        self.handles, self.timeout_ms, self._rule = handles, timeout_ms, rule
        self._opa = Opa(url, token_env=variable_name("token_env", token_env), timeout=timeout_ms / 1000)

    def evaluate(self, ev: GuardEvent) -> Verdict:
        effects = [
            effect._asdict() | {"origins": [origin._asdict() for origin in effect.origins]}
            for effect in (ev.effects if ev.kind in ACTIONS else ())
        ]
        result = self._opa.query(self._rule, ev.to_wire() | {"effects": effects})
        try:
            answer = _ANSWER.validate_python(result)
        except ValidationError:
            raise OpaError(
                f'{self._rule} gave {result!r:.200}; give a boolean, {{"decision": "block"}} or a set of them'
            ) from None
        if isinstance(answer, bool):
            answer = _Ruling(decision="allow" if answer else "block")
        rulings = answer if isinstance(answer, list) else [answer]
        findings = [
            Finding(r.rule, r.decision, r.category, r.reason, r.score, r.safer)
            for r in rulings
            if r.decision != "allow"
        ]
        return self.verdict(ev, findings)
