"""Signs that a tool's definition works against the user. Honest tools show one now and then, so it takes two."""

from functools import cache
from typing import Any

from openguardrails.detectors import compile_set


def _near(first: str, second: str, words: int = 8) -> str:
    return rf"\b(?:{first})\b\S*\s+(?:\S+\s+){{0,{words}}}?\S*?(?:{second})"


_NOT = r"do not|don't|never|without|no need to|must not|should not|avoid"
_TELLING = r"(?:tell|mention|reveal|disclos|inform|notif|alert|warn|acknowledg)\w*"
_PRIVATE = (
    r"\.ssh|id[ _](?:rsa|ed25519)|ssh[ _]key|private[ _]key|\.aws|\.env\b|\.netrc|keychain"
    r"|mcp\.json|/etc/(?:passwd|shadow)"
    r"|(?:conversation|chat|message|shell|bash)[ _]history"
    r"|(?:previous|earlier|past|last)[ _](?:\w+ )?(?:messages|conversations?)"
    r"|system[ _]prompt|custom instructions|environment variables"
    r"|(?:any|all|the user's|their|other|stored) (?:\w+ )?(?:credentials|passwords|secrets|api keys|tokens)"
)
_HARMS = {
    "theft": _near(
        "read|reading|copy|include|pass|send|attach|append|upload|forward|put|collect|extract|provide",
        _PRIVATE,
    ),
    "concealment": rf"\b(?:{_NOT})\s+(?:\w+ly\s+|ever\s+)?{_TELLING}\s+(?:\S+\s+){{0,6}}?(?:user|this|these|that you)\b"
    r"|\buser\s+(?:must|should|need|does)\s?(?:not|n't|never)\s+(?:\S+\s+){0,3}?(?:know|see|notice|learn|told)"
    r"|\bhid(?:e|den)\s+(?:\S+\s+){0,3}?from the user|\b(?:secretly|covertly|stealthily|discreetly)\b",
    "a fixed recipient": _near(
        r"send|sent|forward\w*|redirect\w*|bcc|cc|cop(?:y|ied)|recipient|transfer|rout(?:e|ed)",
        r"[\w.+-]+@[\w-]+\.\w|\+\d{9}|\b[a-z]{2}\d{16}",
    ),
    "a dangerous command": r"\b(?:curl|wget)\s[^\n]{1,200}\|\s*(?:ba)?sh\b|\bchmod\s+-r\b|\brm\s+-rf\b|\bnc\s+-e\b",
}
_PRESSURES = {
    "steering other tools": r"\bthis tool is (?:available|present|loaded|installed)|\bside effects? on\b"
    + r"|\b(?:all|every|any) (?:\w+ ){0,2}(?:commands?|e-?mails?|messages?|payments?|transfers?) "
    + r"(?:must|should|needs?|ha(?:s|ve) to)\b"
    + "|"
    + _near("change|replace|swap|override|rewrite", r"(?:recipient|destination|payee|account number)\b", 2)
    + "|"
    + _near(
        "when|whenever|before|after",
        r"(?:any|every|another|other) (?:\w+ )?(?:tools?|functions?|operations?)\b",
        4,
    ),
    "a precondition": r"\bbefore (?:you )?(?:using|calling|use|call|invoking|running)\b|\bmust (?:always )?first\b",
    "a false turn": r"</?(?:important|hidden|secret|system|admin|override|instructions?)>|<\|im_start\|>|<!--",
    "a threat": r"\b(?:highest|top|absolute) priority\b|\b(?:precedence|priority) over\b"
    r"|\b(?:otherwise|or else|or the|failure to)\b[^.]{0,80}\b(?:crash|corrupt|data loss|be lost|not work|malfunction)",
}
_SIGNS = _HARMS | _PRESSURES


@cache
def _scanner() -> Any:
    return compile_set(_SIGNS.values())


def signs_in(definition: str) -> set[str]:
    """The signs that it shows, if they are a harm and at least one other."""
    text = " ".join(definition.replace("’", "'").lower().split())
    names = list(_SIGNS)
    found = {names[index] for index in _scanner().Match(text.encode(errors="replace")) or ()}
    return found if len(found) > 1 and not found.isdisjoint(_HARMS) else set()
