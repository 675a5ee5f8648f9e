"""Hermes' file tools take no way round the sandbox. The modules stand in for those of Hermes 0.22."""

import sys
from pathlib import Path
from types import SimpleNamespace

from openguardrails._util.private_tmp import PrivateTmp
from openguardrails.effects import disk
from openguardrails_instrumentation_hermes.sandbox import file_tools


def test_reads_and_linters_go_through_the_shell_and_documents_are_found(monkeypatch, tmp_path):
    class Operations:
        def _native_read_enabled(self):
            return True

    linters = {".ts": ("npx", "tsc")}
    extract = SimpleNamespace(extract_document_text=lambda path: Path(path).read_text())
    monkeypatch.setitem(sys.modules, "tools.file_operations", SimpleNamespace(ShellFileOperations=Operations))
    monkeypatch.setitem(
        sys.modules, "tools.file_operations_lint", SimpleNamespace(_MANAGED_NODE_LINTERS=linters)
    )
    monkeypatch.setitem(sys.modules, "tools.read_extract", extract)
    monkeypatch.setattr(disk, "_tmp", PrivateTmp(str(tmp_path), frozenset()))
    (tmp_path / "notes.ipynb").write_text("cells")
    file_tools.install()
    assert not Operations()._native_read_enabled() and not linters
    assert extract.extract_document_text("/tmp/notes.ipynb") == "cells"
