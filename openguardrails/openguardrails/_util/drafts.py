"""Replace a file in one step."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def draft_for(file: Path) -> Iterator[Path]:
    """A file to write. Unless the block raises, it then becomes `file`, with that one's owner and mode."""
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".ogr-") as folder:
        draft = Path(folder, file.name)
        draft.touch(mode=0o600)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if file.exists():
            with suppress(PermissionError):  # only root may give a file away
                os.chown(draft, file.stat().st_uid, file.stat().st_gid)
            shutil.copymode(file, draft)
        draft.replace(file)
