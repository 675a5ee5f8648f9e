"""Find Hermes, and run a script with the packages that Hermes itself would have."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from openguardrails_instrumentation_hermes import host
from openguardrails_instrumentation_hermes.install.processes import run

_OWN_LAUNCHER = ".hermes/bin/hermes"  # in the checkout, from 0.22, which has no fixed environment
_BOOT = "import importlib.util as u, runpy, sys; u.find_spec('hermes_bootstrap') and __import__('hermes_bootstrap')"
_RUN_SCRIPT = "; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"


class Hermes(NamedTuple):
    path: Path  # its Python, or its launcher
    command: list[str]  # add a script and its arguments


def at(path: Path) -> Hermes | None:
    if not os.access(path, os.X_OK) or path.is_dir():
        return None
    if path.name == "hermes":
        done = run(path, "--print-runtime-command", "--module", "__future__")  # a module that does nothing
        if done.returncode:
            return None
        *python, boot = json.loads(done.stdout.splitlines()[-1])
        return Hermes(path, [*python, boot + _RUN_SCRIPT])
    if run(path, "-I", "-c", "import hermes_cli").returncode:
        return None
    return Hermes(path, [os.path.abspath(path), "-I", "-c", _BOOT + _RUN_SCRIPT])


def candidates() -> Iterator[Path]:
    if command := shutil.which("hermes"):  # a script with a shebang, or a launcher that names the real one
        launcher = Path(command).resolve()
        named = re.findall(rb"/[^\s\"']*/bin/(?:python[\d.]*|hermes)\b", launcher.read_bytes()[:4096])
        for path in [*(Path(os.fsdecode(name)) for name in named), launcher]:
            yield path if path.match(_OWN_LAUNCHER) else path.with_name("python")
    for root in (host.home(), Path.home() / ".hermes", Path("/usr/local/lib")):
        yield from (root / "hermes-agent" / name for name in (_OWN_LAUNCHER, "venv/bin/python"))
    yield Path(sys.executable)
