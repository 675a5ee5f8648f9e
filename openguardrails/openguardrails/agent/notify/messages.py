"""The words of an announcement. What the agent wrote stays text: it can't format, link or call anyone."""

import html
import os
import re
import shlex
from typing import Any, TypedDict

from openguardrails.agent import wording
from openguardrails.agent.holds import Hold

_PART_CHARS = 600  # the whole must fit a chat message
_MENTION = re.compile(r"(?i)@(?=everyone|here|channel|all\b|room)|<(?=[@!#])")


class Message(TypedDict):
    id: str
    machine: str
    why: str
    action: str
    release: str
    allow: str
    show: str


def message_for(hold: Hold, tenant: str) -> Message:
    """A hold's text is masked already."""
    which = f"{hold.id} --tenant {shlex.quote(tenant)}" if tenant else hold.id
    return Message(
        id=hold.id,
        machine=os.uname().nodename,
        why=wording.one_line(hold.why, _PART_CHARS),
        action=wording.one_line(hold.action, _PART_CHARS),
        release=f"ogr release {which}",
        allow=f"ogr allow {which}",
        show=f"ogr show {which}",
    )


def title(message: Message) -> str:
    return f"OpenGuardrails holds an action as {message['id']}, on {message['machine']}"


def body(message: Message) -> str:
    quoted = _MENTION.sub("\\g<0>\u200b", f"{message['why']}\n{message['action']}").replace("`", "'")
    return (
        f"```\n{quoted}\n```\n`{message['show']}` prints all of it. "
        f"`{message['release']}` lets it run once, and `{message['allow']}` for good."
    )


def for_webhook(message: Message) -> dict[str, Any]:
    """As Slack takes it. A preview would make Slack fetch an address that the agent chose."""
    text = html.escape(f"{title(message)}\n{body(message)}", quote=False)
    return {"text": text, "unfurl_links": False, "unfurl_media": False, "hold": message}
