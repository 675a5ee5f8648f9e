"""Keep Hermes' file tools on their way through the shell, which is where the sandbox holds them."""

import importlib
from collections.abc import Callable
from typing import Any

from openguardrails.effects import disk
from openguardrails_instrumentation_hermes import host
from openguardrails_instrumentation_hermes.wrapping import wrap


def install() -> None:
    """After 0.20, Hermes reads, searches and runs Node's linters from its own process unless it is kept from it."""
    operations = importlib.import_module("tools.file_operations").ShellFileOperations
    if hasattr(operations, "_native_read_enabled"):
        wrap(operations, "_native_read_enabled", lambda *_: False)
    getattr(host.loaded("tools.file_operations_lint"), "_MANAGED_NODE_LINTERS", {}).clear()
    wrap(importlib.import_module("tools.read_extract"), "extract_document_text", _where_it_is_stored)


def _where_it_is_stored(original: Callable[..., str], path: str, *args: Any, **options: Any) -> str:
    """A notebook or an office document is unpacked outside, so one in the sandbox's /tmp must be found there."""
    return original(disk.stored(path), *args, **options)
