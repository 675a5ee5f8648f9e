"""Every message about a stop, written once for its reader.

A person is told what would happen and to what, first and in plain words. An agent is told what was
refused and what to do next, and never how to lift the guard.
"""

import json
from collections.abc import Sequence
from typing import Any

from openguardrails import secrets
from openguardrails._util.display import printable
from openguardrails.contract.errors import OGRError
from openguardrails.contract.verdicts import Verdict

# To an agent


def blocked(verdict: Verdict) -> str:
    return f"Blocked by OpenGuardrails. {verdict.explain()}"


def denied(verdict: Verdict) -> str:
    return f"Refused by OpenGuardrails: the user did not approve this. {verdict.explain()}"


def held(verdict: Verdict, hold_id: str) -> str:
    return (
        "Refused by OpenGuardrails: this needs a person's approval, and nobody can be asked now. It is held "
        f"for the user as {hold_id}, so don't retry it until they say so. {verdict.explain()}"
    )


def released_but_stopped(verdict: Verdict) -> str:
    return (
        "The user has approved this, but it came with something else that OpenGuardrails stopped. "
        f"Retry it on its own. {verdict.explain()}"
    )


def not_editable(error: Exception) -> str:
    return f"Blocked by OpenGuardrails, since this must be edited and {error}."


def unreadable(error: BaseException) -> str:
    return f"Refused by OpenGuardrails, since {cause(error)}."


MASKED_OUT_OF_SHAPE = (
    "[The tool did run, so don't call it again. OpenGuardrails masked part of its result, which then no longer "
    "fitted the tool's output schema.]"
)


MASKED_AS_AN_ERROR = "[The tool ran. This is its result, masked.]"
WITHHELD = "[OpenGuardrails withheld"


def withheld(what: str, why: str) -> str:
    return f"{WITHHELD} this {what}. {why}]"


def is_withheld(shown: Any) -> bool:
    return isinstance(shown, str) and shown.startswith(WITHHELD)


def fault(error: BaseException) -> str:
    return (
        f"Blocked by OpenGuardrails, which can't judge actions until this is fixed: {cause(error)}. "
        "Tell the user."
    )


def cause(error: BaseException) -> str:
    return str(error) if isinstance(error, OGRError) else f"{type(error).__name__}: {error}"


# To a person

ASKS = "OpenGuardrails needs your approval."
MONITORING = "the policy is in monitor mode, so nothing is stopped"


def out_of_order(error: BaseException) -> str:
    return f"OpenGuardrails can't judge anything until this is fixed: {cause(error)}"


def was_held(hold_id: str, why: str) -> str:
    return f"OpenGuardrails held an action. {why} {how_to_release(hold_id)}"


def message_stopped(verdict: Verdict, host: str, ref: str) -> str:
    """`ref` names the part that is at fault, unless the person typed it."""
    concerns = " ".join(verdict.concerns())
    if not ref:
        return f"OpenGuardrails stopped this message. {concerns}"
    return (
        f"OpenGuardrails stopped this message, because {host} can't mask or leave out {ref}. {concerns} "
        "If it is a file, name it without @, and the agent can read it with its secrets masked."
    )


def whole_action(name: str, value: Any, command_key: str = "") -> str:
    """All of an action, with its secrets masked. A shell command stands as it was typed."""
    value = secrets.mask_data(value)
    if command_key and isinstance(value, dict) and isinstance(value.get(command_key), str):
        command = value.pop(command_key)
        text = f"{command} {as_json(value)}" if value else command
    else:
        text = f"{secrets.mask(name)} {as_json(value)}"
    return text.strip().encode(errors="backslashreplace").decode()


def in_folder(action: str, folder: str) -> str:
    return f"{action}  # in {printable(secrets.mask(folder))}"


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def one_line(text: str, chars: int) -> str:
    """A long text keeps both its ends, and says that its middle is missing."""
    gap = " […] "
    kept = max(0, chars - len(gap)) // 2
    text = printable(text if len(text) <= 2 * chars else text[:chars] + text[-chars:])
    return text if len(text) <= chars else f"{text[:kept]}{gap}{text[len(text) - kept :]}"


def as_sentences(concerns: Sequence[str]) -> list[str]:
    return [printable(f"{concern.rstrip('.')}.") for concern in concerns]


def how_to_see(question_id: str) -> str:
    return f"`ogr show {question_id}` prints the whole action."


def how_to_release(hold_id: str) -> str:
    return f"To allow it once, run `ogr release {hold_id}` in your own terminal, then ask the agent to try again."
