"""Lay out a project on disk."""

import os
from pathlib import Path


def lay_out(folder: Path, files: dict[str, str], *, is_old: bool = True) -> None:
    """Old files were there before any session began."""
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        if is_old:
            os.utime(path, (0, 0))
