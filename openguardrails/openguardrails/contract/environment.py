"""The environment variables that people set. The server also hands OGR_SERVER_SETTINGS to its workers."""

import os
import pwd
from pathlib import Path

from openguardrails._util.process_marks import ProcessMarks
from openguardrails.contract.errors import OGRError


def _path(name: str, default: str | Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(name) or default)))


def home() -> Path:
    """OGR_HOME: the folder for state, the audit trail and the user's policy."""
    return _path("OGR_HOME", "~/.openguardrails")


def copies() -> Path:
    """The folder in OGR_HOME for what `ogr undo` can restore."""
    return home() / "undo"


def policy() -> str | None:
    """OGR_POLICY: a policy file or a preset's name."""
    return os.environ.get("OGR_POLICY") or None


def audit_log(tenant: str = "") -> Path:
    """OGR_AUDIT_LOG: the audit trail's current file. A tenant's lies beside it."""
    log = _path("OGR_AUDIT_LOG", home() / "audit.jsonl")
    return log.with_stem(f"{log.stem}-{tenant}") if tenant else log


def account() -> str:
    """The account that this process runs as, whatever USER says."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # as in many containers
        return str(os.getuid())


def store() -> str | None:
    """OGR_STORE: a Redis URL, in place of SQLite under OGR_HOME."""
    return os.environ.get("OGR_STORE") or None


def sandbox() -> str:
    """OGR_SANDBOX: "argv" only judges commands, and "srt" also confines them."""
    return os.environ.get("OGR_SANDBOX", "").strip().lower() or "argv"


def gate_line() -> str | None:
    """OGR_GATE: set by the sandbox, for `ogr gate` to reach the guard outside."""
    return os.environ.get("OGR_GATE") or None


def api_key() -> str | None:
    """OGR_API_KEY: the key of a decision server with one tenant."""
    return os.environ.get("OGR_API_KEY") or None


def approver_key() -> str | None:
    """OGR_APPROVER_KEY: the key with which a person decides that tenant's holds."""
    return os.environ.get("OGR_APPROVER_KEY") or None


AGENT_MARK = "XDG_OGR_AGENT"  # a host may pass only a few prefixes, this among them, to the code it runs


def mark_agent() -> None:
    """Say that this process runs an agent. Whatever it starts inherits the mark."""
    os.environ[AGENT_MARK] = str(os.getpid())


def running_agents() -> ProcessMarks:
    """The coding agents that call the guard's hooks, each with its sessions. A hook can't set their variables."""
    return ProcessMarks(home() / "agents")


def was_started_by_an_agent() -> bool:
    return os.environ.get(AGENT_MARK, str(os.getpid())) != str(os.getpid()) or bool(running_agents().above())


def require_person() -> None:
    """A second line of defence, for a command that the agent hid where analysis doesn't look."""
    if was_started_by_an_agent():
        raise OGRError("only a person may do this, from a terminal that the agent didn't start, or with /ogr")


def telemetry() -> bool:
    """Whether any standard OpenTelemetry variable is set."""
    return any(name.startswith("OTEL_") for name in os.environ)
