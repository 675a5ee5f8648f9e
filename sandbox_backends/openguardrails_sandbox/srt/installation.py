"""Find srt and the programs that it runs outside the sandbox."""

import json
import os
import re
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from openguardrails import OGRError
from openguardrails._util.globs import within
from openguardrails.effects.places import Places

OLDEST = (0, 0, 84)
START_SECONDS = 60
_PACKAGE = "@anthropic-ai/sandbox-runtime"
_INSTALL = f"run `npm install -g {_PACKAGE}@latest`"
_NEEDED = {"srt": _INSTALL, "node": "install Node.js 22 or later", "bash": "install bash"}
if sys.platform == "linux":
    _NEEDED |= {"bwrap": "install bubblewrap", "socat": "install socat", "rg": "install ripgrep"}
    _NEEDED |= {"nsenter": "install util-linux"}


class SandboxError(OGRError):
    """The OS sandbox can't be provided, so nothing was run."""


def did_not_start(why: str) -> SandboxError:
    return SandboxError(
        f"the sandbox did not start ({why}); check that `srt -c true` works, "
        "which on Linux needs unprivileged user namespaces"
    )


class Installation(NamedTuple):
    programs: dict[str, str]  # real paths, by name
    library: Path
    paths: list[str]


def locate(cwd: str) -> Installation:
    """Raises SandboxError, with the fix, if a part is missing or too old."""
    if sys.platform not in ("linux", "darwin"):
        raise SandboxError("the srt sandbox needs Linux or macOS; on Windows, use WSL 2")
    found = _search(cwd)
    for name, fix in _NEEDED.items():
        if name not in found:
            raise SandboxError(f"the srt sandbox needs `{name}`, which is not on PATH; {fix}")
    programs = {name: os.path.realpath(path) for name, path in found.items()}
    package = Path(programs["srt"]).parent.parent
    try:
        manifest = json.loads((package / "package.json").read_bytes())
        version = manifest["version"] if manifest["name"] == _PACKAGE else None
    except (OSError, ValueError, KeyError):
        version = None
    if version is None:
        raise SandboxError(f"{found['srt']} is not a link into the package {_PACKAGE}; {_INSTALL}")
    if tuple(map(int, re.findall(r"\d+", version)[:3])) < OLDEST:
        raise SandboxError(f"srt {version} is older than {'.'.join(map(str, OLDEST))}; {_INSTALL}")
    return Installation(programs, package / "dist" / "index.js", own_paths(cwd))


def own_paths(cwd: str) -> list[str]:
    """Those programs, their libraries and the folders they were found in. None may be writable."""
    paths = []
    for found in _search(cwd).values():
        real = os.path.realpath(found)
        if "/node_modules/" in real:
            paths.append(f"{real.partition('/node_modules/')[0]}/node_modules")
        paths += [real, str(Path(real).parent.parent), os.path.realpath(os.path.dirname(found))]
    return list(dict.fromkeys(paths))


def _search(cwd: str) -> dict[str, str]:
    """A folder of the project, where a command could have planted a program, is the last resort."""
    project = os.path.realpath(Places(cwd, protected=()).workspace or os.devnull)
    folders = sorted(
        filter(os.path.isabs, os.get_exec_path()),
        key=lambda folder: within(os.path.realpath(folder), project),
    )
    return {name: path for name in _NEEDED if (path := shutil.which(name, path=os.pathsep.join(folders)))}
