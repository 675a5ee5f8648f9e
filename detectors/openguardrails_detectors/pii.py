"""Mask personal data in results and in model output. Off unless the policy switches it on."""

from collections.abc import Callable, Sequence

from openguardrails import Detector, Finding, GuardEvent, Span, Verdict
from openguardrails.detectors import compile_regex, suggest
from openguardrails_detectors.texts import texts_of


def _is_card(text: str) -> bool:
    digits = [int(char) for char in reversed(text) if char.isdigit()]
    return sum(sum(divmod(digit * (1 + at % 2), 10)) for at, digit in enumerate(digits)) % 10 == 0


def _is_iban(text: str) -> bool:
    plain = text.replace(" ", "")
    return int("".join(str(int(char, 36)) for char in plain[4:] + plain[:4])) % 97 == 1


_KINDS: dict[str, tuple[str, Callable[[str], bool]]] = {
    "email": (
        r"(?:\\[nt]|\b)([\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,})\b",
        lambda text: not text.startswith("git@"),
    ),
    "phone": (
        r"(\+[1-9]\d{0,2}[ .-]?\(?\d{1,4}\)?(?:[ .-]?\d{2,4}){2,4}|\(\d{3}\) ?\d{3}-\d{4})\b",
        lambda text: sum(map(str.isdigit, text)) >= 9,
    ),
    "card": (
        r"\b((?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|6011)(?:[ -]?\d{4}){3}|3[47]\d\d[ -]?\d{6}[ -]?\d{5})\b",
        _is_card,
    ),
    "iban": (r"\b([A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?)\b", _is_iban),
    "us-ssn": (
        r"\b([0-8]\d\d-\d\d-\d{4})\b",
        lambda text: text[:3] not in ("000", "666") and "-00" not in text[:6],
    ),
}


class PersonalData(Detector):
    provider = "ogr.pii"
    handles = ("tool_result", "model_output")
    inline = True

    def __init__(self, kinds: Sequence[str] = tuple(_KINDS)) -> None:
        for kind in kinds:
            if kind not in _KINDS:
                raise ValueError(f'unknown kind "{kind}"; {suggest(kind, _KINDS)}')
        self._kinds = [(kind, compile_regex(_KINDS[kind][0]), _KINDS[kind][1]) for kind in kinds]

    def evaluate(self, ev: GuardEvent) -> Verdict:
        findings = []
        for path, text in texts_of(ev):
            data = text.encode("ascii", "replace")
            for kind, pattern, is_valid in self._kinds:
                places = [match.span(1) for match in pattern.finditer(data) if is_valid(match[1].decode())]
                if places:
                    spans = [Span(path, start, end, f"[REDACTED:{kind}]") for start, end in places]
                    findings.append(
                        Finding(
                            "personal-data",
                            "redact",
                            "safety.pii",
                            f"Holds personal data ({kind})",
                            spans=spans,
                        )
                    )
        return self.verdict(ev, findings)
