"""Marks on running processes, which other processes can see. Each is a file that lists labels."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil


class ProcessMarks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, process: psutil.Process, label: str) -> None:
        self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._folder.mkdir(0o700, exist_ok=True)
        for file in self._folder.iterdir():
            if not _is_running(file):
                file.unlink(missing_ok=True)
        if label not in _labels_in(file := self._folder / _name_of(process)):
            with file.open("a", errors="replace") as labels:
                labels.write(f"{label}\n")

    def above(self, process: psutil.Process | None = None) -> str:
        """The latest label of the nearest marked ancestor of a process, by default this one. Empty if none."""
        if not self._folder.is_dir():
            return ""
        import psutil

        files = (self._folder / _name_of(parent) for parent in (process or psutil.Process()).parents())
        return next((labels[-1] for labels in map(_labels_in, files) if labels), "")

    def __contains__(self, label: str) -> bool:
        return any(label in _labels_in(file) and _is_running(file) for file in self._folder.glob("*"))


def _name_of(process: psutil.Process) -> str:
    """Ids are used again, so it also says when the process began."""
    return f"{process.pid}-{process.create_time():.2f}"


def _is_running(file: Path) -> bool:
    import psutil

    with suppress(ValueError, psutil.Error):
        return _name_of(psutil.Process(int(file.name.partition("-")[0]))) == file.name
    return False


def _labels_in(file: Path) -> list[str]:
    with suppress(FileNotFoundError):
        return file.read_text(errors="replace").splitlines()
    return []
