"""The policy's `gate` block."""

import html
import re
import unicodedata
from collections.abc import Sequence

from pydantic import Field

from openguardrails._util.globs import matches
from openguardrails.policy.fields import Block, Text

_INVISIBLE = dict.fromkeys([0xAD, *range(0x200B, 0x2010), 0x2060, 0xFEFF])


def plain_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(_INVISIBLE).split())


def _words(text: str) -> str:
    """So that `Acme Corp`, `**acme** corp` and `ACME-Corp` are one name."""
    return " ".join(re.findall(r"[^\W_]+", plain_text(text).casefold()))


def _as_rendered(text: str) -> str:
    """The text as a reader would see it, if it is JSON or HTML."""
    text = re.sub(r"\\u([0-9a-fA-F]{4})|\\[nrt]", lambda match: chr(int(match[1] or "20", 16)), text)
    return html.unescape(re.sub(r"</?[a-zA-Z][^<>]*>", " ", text))


class Gate(Block):
    """What may go out with no person's say: through `ogr gate`, or the agent's messaging tools."""

    internal: list[Text] = Field([], description="Destinations or globs, such as slack:#ops or *@example.com")
    sensitive_entities: list[Text] = Field([], description="Names whose mention holds a message")

    def concerns(self, text: str, destinations: Sequence[str]) -> list[str]:
        """Why a person should see this first. It quotes the destinations, so mask it before showing it."""
        found = []
        for place in (
            part for destination in destinations for part in re.split(r"[,;\s]+", destination.strip())
        ):
            if not any(matches(entry.lower(), place.lower()) for entry in self.internal):
                found.append(f"{place!r} is not an internal destination")
        words = f" {_words(text)} | {_words(_as_rendered(text))} " if self.sensitive_entities else ""
        for entity in self.sensitive_entities:
            name = _words(entity)
            if name and (f" {name} " if name.isascii() else name) in words:
                found.append(f"it names {entity!r}")
        return found
