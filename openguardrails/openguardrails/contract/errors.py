"""One exception family. Each message is written for a person and says what to do."""

from collections.abc import Iterable


class OGRError(Exception):
    """The base of every error that OpenGuardrails raises on purpose."""


class PolicyError(OGRError):
    """A policy is missing or invalid."""


class StoreError(OGRError):
    """State could not be read or written."""


class AuditError(OGRError):
    """The audit trail could not be read or written."""


class LimitError(OGRError):
    """Input is past one of the stated limits."""


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """The likely fix for a name that isn't among the choices."""
    import difflib

    names = sorted(set(choices))
    close = difflib.get_close_matches(wrong.lower(), names, n=1)
    return f'did you mean "{close[0]}"?' if close else f"use one of: {', '.join(names)}"


def missing_extra(name: str) -> str:
    """With a command that adds it to this very environment, however that was made."""
    from openguardrails._util.extras import install_command

    is_a_plugins_copy = "/plugins/ogr-guard/" in __file__  # which keeps its packages apart from its host's
    command = (
        f"ogr install hermes --extra {name}" if is_a_plugins_copy else install_command("openguardrails", name)
    )
    return f"the '{name}' extra, which is not installed; run `{command}`"
