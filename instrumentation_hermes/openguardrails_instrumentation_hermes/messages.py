"""Tell what the user typed from what Hermes only passes off as a user message."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from openguardrails.contract.provenance import Trust


class Piece(NamedTuple):
    text: str
    trust: Trust
    ref: str = ""


_DELIVERY = r"\[(?:(?:Cron|Webhook) delivery:|Delivered from )"
# Outside text can forge an ending, so each pattern runs to the last one. Where two overlap, the first counts.
_PARTS: tuple[tuple[str, Trust, str], ...] = (
    (r"\[(?:ASYNC DELEGATION|IMPORTANT: \d+ background subagent).*", "untrusted", "a subagent's result"),
    (
        r"\[(?:IMPORTANT: (?:\d+ b|B)ackground process|Background process \S+ heartbeat).*",
        "untrusted",
        "a background process's output",
    ),
    (rf"{_DELIVERY}.*", "untrusted", "a delivered message"),
    (r"## (?:Monitor Baseline|MONITOR CHANGE DETECTED).*", "untrusted", "what a scheduled job monitors"),
    (
        r"## (?:Script Output|Script Error|Output from job|Your previous run's output).*\n```\n\n",
        "untrusted",
        "a scheduled job's script output",
    ),
    (r"\[(?:Content of [^\n]*|Quoted message)\]:\n.*", "untrusted", "quoted or attached content"),
    (
        r"\[(?:Replying to|The user (?:sent|attached)|Observed \w+ group|Recent channel|Thread context"
        r"|Content of|Context around the replied).*\][ \t]*(?:\n|$)",
        "untrusted",
        "quoted or attached content",
    ),
    (r"--- Attached Context ---.*", "untrusted", "attached context"),
    (r"## Job notepad \(persistent.*\n\n", "unverified", "a scheduled job's notes"),
    (r"The quality gate command below must pass.*", "unverified", "a command's output"),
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


def is_delivery(message: str) -> bool:
    """Whether Hermes put this into the history itself, between two turns."""
    return re.match(_DELIVERY, message) is not None


def split(message: str) -> Iterator[Piece]:
    """Each pattern sees the whole message, so that a forged part can't cut off the ending of a real one."""
    unclaimed = [(0, len(message))]
    for pattern, trust, ref in _FOREIGN:
        if match := pattern.search(message):
            first, last = match.span()
            only_files = ref == "attached context" and not re.search("@url:|@git:", message)
            for start, end in unclaimed:
                if text := message[max(start, first) : min(end, last)]:
                    yield Piece(text, "unverified" if only_files else trust, ref)
            sides = [[(start, min(end, first)), (max(start, last), end)] for start, end in unclaimed]
            unclaimed = [(start, end) for pair in sides for start, end in pair if start < end]
    yield from (Piece(text, "trusted") for start, end in unclaimed if (text := message[start:end].strip()))
