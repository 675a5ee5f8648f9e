"""The environment variables that people set. The server also hands OGR_SERVER_SETTINGS to its workers."""

import os
from pathlib import Path


def _path(name: str, default: str | Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(name) or default)))


def home() -> Path:
    """OGR_HOME: the folder for state, the audit trail and the user's policy."""
    return _path("OGR_HOME", "~/.openguardrails")


def policy() -> str | None:
    """OGR_POLICY: a policy file or a preset's name."""
    return os.environ.get("OGR_POLICY") or None


def audit_log() -> Path:
    """OGR_AUDIT_LOG: the audit trail's current file."""
    return _path("OGR_AUDIT_LOG", home() / "audit.jsonl")


def store() -> str | None:
    """OGR_STORE: a Redis URL, in place of SQLite under OGR_HOME."""
    return os.environ.get("OGR_STORE") or None


def sandbox() -> str:
    """OGR_SANDBOX: "argv" only judges commands, and "srt" also confines them."""
    return os.environ.get("OGR_SANDBOX", "").strip().lower() or "argv"


def api_key() -> str | None:
    """OGR_API_KEY: the key of a decision server with one tenant."""
    return os.environ.get("OGR_API_KEY") or None


def mark_agent() -> None:
    """Set OGR_AGENT, which every process that the agent starts then inherits."""
    os.environ["OGR_AGENT"] = "1"


def inside_agent() -> bool:
    return "OGR_AGENT" in os.environ


def telemetry() -> bool:
    """Whether any standard OpenTelemetry variable is set."""
    return any(name.startswith("OTEL_") for name in os.environ)
