"""Up to 0.21, Hermes runs in a virtual environment, and finds plugins there for every profile, new ones too."""

import hashlib
import os
import sys
from pathlib import Path

from openguardrails_instrumentation_hermes.install.launchers import Hermes
from openguardrails_instrumentation_hermes.install.processes import must

_ASK = "import sys, sysconfig; sys.prefix == sys.base_prefix or print(sysconfig.get_path('purelib'))"


def link_for(hermes: Hermes, home: Path) -> Path | None:
    """The `.pth` file that would add the plugin's packages to that environment, if there is one to write to."""
    folder = must("starting Hermes' Python", hermes.command[0], "-I", "-c", _ASK).strip()
    name = f"ogr-guard-{hashlib.sha256(os.fsencode(home.resolve())).hexdigest()[:8]}.pth"
    return Path(folder, name) if folder and os.access(folder, os.W_OK) else None


def update_copy(hermes: Hermes, folder: Path, wheel: Path) -> None:
    """A copy of the guard that pip put there loads first, so it must not be an older one."""
    if any(folder.glob("openguardrails-*.dist-info")) and not folder.resolve().is_relative_to(
        Path(sys.prefix).resolve()
    ):
        pip = [sys.executable, "-I", "-m", "pip", "--python", hermes.command[0]]
        must(
            "updating the guard in Hermes' environment",
            *pip,
            "install",
            "--force-reinstall",
            "--no-deps",
            wheel,
        )
