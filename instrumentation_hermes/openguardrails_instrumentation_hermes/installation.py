"""Find Hermes' own environment, put this package into it, and check the result."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

from openguardrails import OGRError
from openguardrails_instrumentation_hermes import host

_MINUTES = 10


def _run(*argv: str | Path) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60 * _MINUTES
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise OGRError(f"{argv[0]} could not be run: {error}") from error


def _must(what: str, *argv: str | Path) -> str:
    done = _run(*argv)
    if done.returncode:
        raise OGRError(f"{what} failed:\n{(done.stderr or done.stdout).strip()[-2000:]}")
    return done.stdout


def _candidates() -> Iterator[Path]:
    if command := shutil.which("hermes"):  # a script with a shebang, or a launcher that names the real one
        launcher = Path(command).resolve()
        for folder in re.findall(
            rb"(/[^\s\"']*/bin)/(?:python[\d.]*|hermes)\b", launcher.read_bytes()[:4096]
        ):
            yield Path(os.fsdecode(folder), "python")
        yield launcher.with_name("python")
    for root in (host.home(), Path.home() / ".hermes", Path("/usr/local/lib")):
        yield root / "hermes-agent/venv/bin/python"
    yield Path(sys.executable)


def hermes_python(given: Path | None = None) -> Path:
    for python in [given] if given else _candidates():
        if python.exists() and _run(python, "-I", "-c", "import hermes_cli").returncode == 0:
            return python
    problem = f"{given} has no Hermes" if given else "Hermes was not found"
    raise OGRError(f"{problem}; give the Python of its environment with --python")


def own_source() -> str:
    """Where this copy came from. Its bare name would fetch a stranger's package."""
    origin = json.loads(distribution("openguardrails").read_text("direct_url.json") or "{}")
    url = urlsplit(origin.get("url", ""))
    if "vcs_info" in origin:
        return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    if url.scheme == "file" and Path(unquote(url.path)).exists():
        return unquote(url.path)
    if url.scheme in ("http", "https"):
        return str(origin["url"])
    raise OGRError(
        "the folder or wheel that this copy came from is gone; give a path or git URL with --source"
    )


def requirement(source: str, extras: Sequence[str]) -> str:
    if not extras:
        return source
    wanted = f"[{','.join(extras)}]"
    return f"openguardrails{wanted} @ {source}" if "://" in source else f"{source}{wanted}"


def install(python: Path, source: str | None = None, extras: Sequence[str] = ()) -> None:
    prefix = _must("starting Hermes' Python", python, "-I", "-c", "import sys; print(sys.prefix)").strip()
    if source or extras or not os.path.samefile(prefix, sys.prefix):
        wanted = requirement(source or own_source(), extras)
        folders = [os.environ.get("PATH", ""), str(host.home() / "bin"), os.path.expanduser("~/.local/bin")]
        if uv := shutil.which("uv", path=os.pathsep.join(folders)):
            again = ["--reinstall-package", "openguardrails"]
            _must("installing", uv, "pip", "install", "--python", python, *again, wanted)
        else:
            _run(python, "-m", "ensurepip")  # an environment made by uv has no pip
            _must("installing", python, "-m", "pip", "install", wanted)
            _must("installing", python, "-m", "pip", "install", "--force-reinstall", "--no-deps", wanted)
    _must("enabling the plugin", python, "-m", "hermes_cli.main", "plugins", "enable", "ogr-guard")


def examine(python: Path, policy: str | None = None) -> list[tuple[bool, str]]:
    """Each check that `probe` made, and whether it passed."""
    done = _run(python, "-P", "-m", f"{__package__}.probe", *filter(None, [policy]))
    if done.returncode == 0:
        return [(passed, text) for passed, text in json.loads(done.stdout.splitlines()[-1])]
    if "No module named 'openguardrails" in done.stderr:
        return [(False, f"the guard is not installed in {python}. Run `ogr install hermes`.")]
    return [(False, f"the check could not run in {python}: {done.stderr.strip()[-500:]}")]
