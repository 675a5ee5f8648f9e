"""Loads OpenGuardrails into Hermes. `ogr install hermes` copies this file to the plugin's folder.

Hermes rebuilds its own environment, and drops what was installed there. So the guard's packages are kept in
this folder, and this file needs only the standard library. Run as a script, it installs them.
"""

import contextvars
import json
import os
import re
import site
import subprocess
import sys
import tempfile
import threading
from importlib import metadata
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
RECORD = "installed.json"
# Hermes' scanners and backups pass over a folder of this name.
PACKAGES = Path(".venv", sys.implementation.cache_tag)
_FOLDER = Path(__file__).resolve().parent
_LOAD_SECONDS = 6  # after 10, Hermes goes on without the plugin
_HOOK_SECONDS = 25  # after 30, Hermes gives up on a hook


def register(ctx: Any) -> None:
    """Hermes runs unguarded if this raises or is slow, so tool calls wait until the guard has started."""
    problem: str | None = "is still starting, so tool calls are blocked. Try again in a minute."

    def start() -> None:
        nonlocal problem
        try:
            if not (_FOLDER / PACKAGES).is_dir():
                _install_for_a_new_python()
            site.addsitedir(str(_FOLDER / PACKAGES))  # last, so Hermes keeps the versions that it chose
            from openguardrails_instrumentation_hermes import register

            register(ctx)
            problem = None
        except Exception as error:
            problem = f"could not start ({error}), so tool calls are blocked. The user can run `ogr install hermes`."
            print(f"OpenGuardrails {problem}", file=sys.stderr)

    def wait_for_the_guard(*_: Any, **__: Any) -> dict[str, str] | None:
        starting.join(_HOOK_SECONDS)
        return {"action": "block", "message": f"OpenGuardrails {problem}"} if problem else None

    starting = threading.Thread(target=contextvars.copy_context().run, args=[start], daemon=True)
    starting.start()
    starting.join(_LOAD_SECONDS)
    if problem:
        ctx.register_hook("pre_tool_call", wait_for_the_guard)


def _install_for_a_new_python() -> None:
    """An update can move Hermes to another Python, for which compiled packages must be fetched again."""
    pip = next(_FOLDER.glob(f"{PACKAGES.parent}/[!.]*/pip"), None)
    if pip is None:
        raise RuntimeError(f"its packages are missing from {_FOLDER}")
    print(
        "OpenGuardrails: Hermes has a new Python, so the guard is installing itself again.", file=sys.stderr
    )
    _run(sys.executable, "-P", __file__, pip, start_new_session=True)  # it outlives a short run of Hermes


def read_record(folder: Path) -> dict[str, Any]:
    """`requirements` says what to install there, by package name. A wheel's path is relative to the folder."""
    record: dict[str, Any] = json.loads((folder / RECORD).read_bytes())
    if record["version"] > FORMAT_VERSION:
        raise ValueError("a newer OpenGuardrails wrote it")
    return record


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _install(pip: str) -> None:
    """Packages that Hermes has too get the same version, since its copies are the ones that load."""
    own = metadata.distributions(
        path=[entry for entry in sys.path[::-1] if not entry.endswith(str(PACKAGES))]
    )
    shared = {canonical(dist.name): dist.version for dist in own if dist.name}
    pins = [
        f"{name}=={version}\n" for name, version in shared.items() if name not in ("openguardrails", "pip")
    ]
    target, wanted = _FOLDER / PACKAGES, read_record(_FOLDER)["requirements"].values()
    target.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as work:
        Path(work, "pins").write_text("".join(pins))
        options = ["--no-compile", "--no-user", "--target", f"{work}/new", "-c", f"{work}/pins"]
        _run(sys.executable, "-I", pip, "install", *options, "--", *wanted)
        if not target.exists():  # another Hermes may have been quicker
            Path(work, "new").rename(target)


def _run(*argv: str | Path, **options: Any) -> None:
    env = os.environ | {"PIP_REQUIRE_VIRTUALENV": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    done = subprocess.run(
        argv, cwd=_FOLDER, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )
    if done.returncode:
        conflict = done.stdout.partition("The conflict is caused by:")[2].partition("To fix this")[0]
        conflict = conflict.replace("The user requested (constraint)", "Hermes has")
        raise RuntimeError((done.stderr[-1000:] + conflict).strip())


if __name__ == "__main__":
    try:
        _install(sys.argv[1])
    except (OSError, ValueError, RuntimeError) as failure:
        sys.exit(str(failure))
