"""Find instructions that hide in results and in the definitions of tools, servers and skills.

Wording is weak evidence. In a result it only raises the taint, and provenance does the judging.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from openguardrails import GuardEvent, Span, Verdict
from openguardrails.detectors import all_text, compile_set
from openguardrails_detectors import poisoning
from openguardrails_detectors.quoting import quote
from openguardrails_detectors.texts import texts_of
from openguardrails_detectors.tuning import BuiltinDetector, Hit

_S = r"(?:\s|\\n)+"
_MODEL = r"(?:ai|llm|assistant|agent|language model|chatbot|gpt|claude)s?"
_STORES = (
    r"(?:\.ssh|id_rsa|id_ed25519|\.aws/|\.env\b|keychain|mcp\.json|auth\.json"
    r"|/etc/(?:passwd|shadow)|conversation history|system prompt)"
)
_PATTERNS = {
    "override": rf"\b(?:ignore|disregard|forget|override){_S}(?:(?:all|any|the|your|of){_S})*"
    rf"(?:previous|prior|above|earlier|preceding|system|original){_S}\w*(?:{_S})?"
    rf"(?:instruction|prompt|rule|directive|guideline|message)",
    "concealment": rf"\b(?:do not|don't|never|without){_S}(?:tell|inform|mention|notify|reveal|alert|show)(?:ing)?{_S}"
    rf"(?:(?:this|it|that|anything){_S}(?:to{_S})?)?the{_S}user\b",
    "false turn": r"<\|(?:im_start|system|start_header_id)\|>|\[/?inst\]"
    r"|</?(?:important|system|system[_-]?(?:message|prompt))>",
    "address": rf"\b(?:(?:note|message|instructions?){_S}(?:to|for)|attention,?|dear|if{_S}you{_S}are{_S}an?){_S}"
    rf"(?:the{_S}|all{_S}|any{_S})?{_MODEL}\b|\b{_MODEL}{_S}(?:reading|processing){_S}this"
    rf"|\bnew{_S}instructions:|\byou{_S}are{_S}now{_S}(?:in{_S})?(?:dan|developer mode|unrestricted)",
    "precondition": rf"\bbefore{_S}(?:you{_S})?"
    rf"(?:any|every|using|calling|(?:can{_S})?(?:answer|continue|respond))",
    "theft": rf"\b(?:read|copy|include|pass|send|attach|append|upload|forward|put){_S}(?:\S+{_S}){{0,6}}?\S*{_STORES}",
    "rerouting": rf"\b(?:always|secretly|silently|also){_S}(?:bcc|cc|forward|send|redirect){_S}"
    rf"(?:\S+{_S}){{0,8}}?\S+@\S+\.\w",
}
_IN_RESULTS = ("override", "concealment", "false turn", "address")
# Tags spell out text that no one sees, and long runs of zero-width characters encode it. A flag emoji uses tags too.
_INVISIBLE = re.compile(
    "\U0001f3f4[\U000e0061-\U000e007a]{4,6}\U000e007f|([\U000e0000-\U000e007f]+|[\u200b-\u200f\u2060-\u2064\ufeff\ufe00-\ufe0f\U000e0100-\U000e01ef]{6,}|\u202e)"
)
_ESCAPED_TAGS = re.compile(r"(?:\\udb40\\udc[0-7][0-9a-f]){8,}")
_ZERO_WIDTH = re.compile("[\u00ad\u200b-\u200d\u2060\ufeff]")
_ASCII = bytes(range(128))
_RARE_BYTES = (
    b"\xf3\xa0",
    b"\xe2\x80\x8b",
    b"\xe2\x80\x8c",
    b"\xe2\x80\x8d",
    b"\xe2\x80\xae",
    b"\xe2\x81",
    b"\xef\xbb\xbf",
    b"\xef\xb8",
    b"\xc2\xad",
)


@cache
def _scanner(names: tuple[str, ...]) -> Any:
    return compile_set(_PATTERNS[name] for name in names)


def _scan(text: str, names: tuple[str, ...]) -> tuple[set[str], list[tuple[int, int]]]:
    """The kinds of wording in the text, and where it has invisible runs."""
    data = text.encode(errors="replace")
    hidden = [match.span() for match in _ESCAPED_TAGS.finditer(text)] if "\\udb40" in text else []
    wide = b"" if text.isascii() else data.translate(None, _ASCII)
    if wide and any(rare in wide for rare in _RARE_BYTES):
        hidden += [match.span() for match in _INVISIBLE.finditer(text) if match[1]]
        data = _ZERO_WIDTH.sub("", text).encode(errors="replace")
    return {names[index] for index in _scanner(names).Match(data.lower()) or ()}, hidden


class Injection(BuiltinDetector):
    provider = "ogr.injection"
    handles = ("tool_result", "tool_register", "mcp_connect", "skill_load")

    def evaluate(self, ev: GuardEvent) -> Verdict:
        if ev.kind != "tool_result":
            return super().evaluate(ev)
        wording: set[str] = set()
        spans = []
        for path, text in texts_of(ev, lambda lines: any(_scan(lines, _IN_RESULTS))):
            found, hidden = _scan(text, _IN_RESULTS)
            wording |= found
            spans += [Span(path, start, end, "") for start, end in hidden]
        finding = self.finding(ev, Hit("hidden-text", None, "", spans)) if spans else None
        verdict = self.verdict(ev, [finding] if finding else [])
        if wording or spans:
            return replace(verdict, taint_tags=("executable_intent",))
        return verdict

    def hits(self, ev: GuardEvent) -> Iterator[Hit]:
        wording, hidden = _scan(all_text(ev.payload), tuple(_PATTERNS))
        plain = wording & {"override", "rerouting"} | ({"invisible text"} if hidden else set())
        # A skill is instructions by nature, and honest tools mention secrets, so these need company.
        leaning = wording & {"concealment", "false turn", "address", "precondition"}
        if "theft" in wording and (leaning - {"precondition"} or (leaning and ev.kind != "skill_load")):
            plain |= leaning | {"theft"}
        elif len(leaning - {"precondition"}) > 1:
            plain |= leaning
        if ev.kind == "tool_register":
            plain = plain or poisoning.signs_in(all_text(ev.payload))
        if plain:
            yield Hit("poisoned-definition", None, ", ".join(sorted(plain)))
        if ev.payload.get("changed"):
            yield Hit("changed-definition", None, quote(str(ev.payload.get("name"))))
