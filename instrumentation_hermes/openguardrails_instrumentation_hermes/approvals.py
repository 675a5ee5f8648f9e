"""Put a question to the person through Hermes' own prompt, when there is a person."""

import importlib
import os
from typing import Any

from openguardrails_instrumentation_hermes import host


def _approval() -> Any:
    return importlib.import_module("tools.approval")


def is_remembered(key: str) -> bool:
    """Whether the person answered "session" or "always" for this exact action."""
    if not host.is_present():
        return False
    approval = _approval()
    return bool(approval.is_approved(approval.get_current_session_key(), f"plugin_rule:{key}"))


def can_ask() -> bool:
    """Whether a prompt would reach a person. Otherwise Hermes would approve silently, or wait for nobody."""
    if not host.is_present() or os.environ.get("HERMES_CRON_SESSION"):
        return False
    approval = _approval()
    if host.is_version_0_19():  # which still asks when `approvals.mode` is off
        if approval._YOLO_MODE_FROZEN or approval.is_current_session_yolo_enabled():
            return False
    elif approval.is_approval_bypass_active():
        return False
    if approval._is_gateway_approval_context() or os.environ.get("HERMES_EXEC_ASK"):
        return approval.get_current_session_key() in approval._gateway_notify_cbs
    callback = importlib.import_module("tools.terminal_tool")._get_approval_callback()
    if (
        callback is None
        or "_auto_" in getattr(callback, "__name__", "")
        or not approval._is_interactive_cli()
    ):
        return False
    cli = getattr(callback, "__self__", None)
    return not hasattr(cli, "_app") or bool(getattr(cli._app, "is_running", False))  # type: ignore[union-attr]


def ask(tool: str, question: str, key: str) -> bool:
    return bool(_approval().request_tool_approval(tool, question, rule_key=key).get("approved"))
