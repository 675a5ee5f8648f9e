"""Tell what the user typed from what Hermes only passes off as a user message."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from openguardrails.contract.provenance import Trust


class Piece(NamedTuple):
    text: str
    trust: Trust
    ref: str = ""


# Outside text can forge an ending, so each pattern runs to the last one.
_PARTS: tuple[tuple[str, Trust, str], ...] = (
    (r"\[ASYNC DELEGATION.*", "untrusted", "a subagent's result"),
    (r"\[IMPORTANT: Background process.*", "untrusted", "a background process's output"),
    (r"--- Attached Context ---.*", "untrusted", "attached context"),
    (
        r"## (?:Script Output|Script Error|Output from job).*\n```\n\n",
        "untrusted",
        "a scheduled job's script output",
    ),
    (
        r"\[(?:Replying to|The user sent|Observed \w+ group|Recent channel|Thread context|Content of)"
        r".*\][ \t]*(?:\n|$)",
        "untrusted",
        "quoted or attached content",
    ),
    (r"\[CONTEXT (?:COMPACTION|SUMMARY).*", "unverified", "a summary of earlier turns"),
    (r"\[IMPORTANT: You are running as a scheduled cron job.*?\]\n\n", "unverified", "Hermes"),
    (
        r"\[IMPORTANT: The user has invoked the .*(?=The user has provided the following instruction)"
        r"|\[IMPORTANT: The user has invoked the .*",
        "unverified",
        "a skill",
    ),
)
_FOREIGN = [(re.compile(pattern, re.DOTALL), trust, ref) for pattern, trust, ref in _PARTS]


def text_of(content: Any) -> str:
    """The text of a message, which may be a list of parts."""
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


def split(message: str) -> Iterator[Piece]:
    rest = [message]
    for pattern, trust, ref in _FOREIGN:
        remaining = []
        for text in rest:
            if match := pattern.search(text):
                only_files = ref == "attached context" and not re.search("@url:|@git:", message)
                yield Piece(match[0], "unverified" if only_files else trust, ref)
            remaining += [text[: match.start()], text[match.end() :]] if match else [text]
        rest = remaining
    yield from (Piece(text.strip(), "trusted") for text in rest if text.strip())
