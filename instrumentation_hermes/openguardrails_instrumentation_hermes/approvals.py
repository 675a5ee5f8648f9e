"""Put a question to the person through Hermes' own prompt, when there is a person."""

import importlib
import os
import shutil
import textwrap
from typing import Any

from openguardrails import Question
from openguardrails.agent import wording
from openguardrails.agent.questions import Approval
from openguardrails_instrumentation_hermes import host

_CHAT_CHARS = 900  # every chat platform shows this much
_PANEL_COLUMNS, _PANEL_ROWS = 60, 10  # for a plugin's message in the terminal; Hermes cuts the rest
_ROWS_AROUND_MESSAGE = 17


def _approval() -> Any:
    return importlib.import_module("tools.approval")


def key_of(question: Question) -> str:
    """What Hermes remembers "session" and "always" under."""
    return f"ogr:{'+'.join(question.rules[:3]) or 'detector'}:{question.fingerprint[:32]}"


def is_remembered(question: Question) -> bool:
    if not host.is_present():
        return False
    approval = _approval()
    return bool(approval.is_approved(approval.get_current_session_key(), f"plugin_rule:{key_of(question)}"))


def approval_of(question: Question | None, *, is_earlier: bool = False) -> Approval:
    """Who said yes in Hermes' prompt, and for how long Hermes will remember it."""
    if question is None or not is_remembered(question):
        return Approval("once", _who_answers())
    is_permanent = _approval().is_approved("", f"plugin_rule:{key_of(question)}")  # no session has this key
    return Approval("always" if is_permanent else "session", _who_answers(), is_earlier)


def _who_answers() -> str:
    """In a group, Hermes doesn't say which member answered. In a terminal it is the account."""
    if not (context := host.loaded("gateway.session_context")):
        return ""
    platform, key, chat, user_id, name = (
        context.get_session_env(f"HERMES_SESSION_{field}")
        for field in ("PLATFORM", "KEY", "CHAT_ID", "USER_ID", "USER_NAME")
    )
    if not (platform and chat):
        return ""
    return host.chat_user(platform, user_id, name) if ":dm:" in key else f"a member of {platform}:{chat}"


def can_ask() -> bool:
    """Whether a prompt would reach a person. Otherwise Hermes would approve silently, or wait for nobody."""
    if not host.is_present() or os.environ.get("HERMES_CRON_SESSION"):
        return False
    approval = _approval()
    if host.is_version_0_19():  # which still asks when `approvals.mode` is off
        if approval._YOLO_MODE_FROZEN or approval.is_current_session_yolo_enabled():
            return False
    elif approval.is_approval_bypass_active() or _is_unattended():
        return False
    if _is_in_a_chat():
        return approval.get_current_session_key() in approval._gateway_notify_cbs
    callback = _callback()
    if (
        callback is None
        or "_auto_" in getattr(callback, "__name__", "")
        or not approval._is_interactive_cli()
    ):
        return False
    cli = getattr(callback, "__self__", None)
    return not hasattr(cli, "_app") or bool(getattr(cli._app, "is_running", False))  # type: ignore[union-attr]


def _is_unattended() -> bool:
    """From 0.20, Hermes answers by its settings in a scheduled job, a webhook or `-q`, and those may say yes."""
    approval = _approval()
    if hasattr(approval, "_presence"):
        return not any(approval._presence()[1:])
    return bool(approval._is_cron_approval_context() or approval._is_single_query_approval_context())


def _callback() -> Any:
    return importlib.import_module("tools.terminal_tool")._get_approval_callback()


def _terminal() -> Any:
    """Hermes' own terminal, if that is what asks. An editor may be connected in its place."""
    owner = getattr(_callback(), "__self__", None)
    return owner if hasattr(owner, "_app") and host.loaded("cli") else None


def _is_in_a_chat() -> bool:
    return bool(_approval()._is_gateway_approval_context() or os.environ.get("HERMES_EXEC_ASK"))


def prompt_for(question: Question) -> str | None:
    """The text of Hermes' prompt. None if there is nobody to ask, or no way to show every dangerous part."""
    if not can_ask():
        return None
    lead = " ".join(question.lead())
    if _is_in_a_chat() or _terminal() is None:
        return _with_action(lead, question, _CHAT_CHARS - len(lead)) if len(lead) <= _CHAT_CHARS else None
    size = shutil.get_terminal_size()
    columns = max(20, min(_PANEL_COLUMNS, size.columns - 8))
    rows = min(_PANEL_ROWS, size.lines - _ROWS_AROUND_MESSAGE)
    spare_rows = rows - len(textwrap.wrap(lead, columns, drop_whitespace=False))
    if spare_rows >= 0:
        return _with_action(lead, question, spare_rows * columns * 3 // 4)
    host.loaded("cli")._cprint(f"\nOpenGuardrails asks about this:\n{question}")
    return f"Read all the dangerous parts, printed above, before you answer. {lead}"


def _with_action(lead: str, question: Question, room: int) -> str:
    return f"{lead} {wording.one_line(question.action, room - 1)}" if room > 20 else lead


def ask(tool: str, question: Question) -> Approval | bool | None:
    if is_remembered(question):
        return approval_of(question, is_earlier=True)
    if (prompt := prompt_for(question)) is None:
        return None
    answer = _approval().request_tool_approval(tool, prompt, rule_key=key_of(question))
    return approval_of(question) if answer.get("approved") else False
