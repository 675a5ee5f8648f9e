"""Run the programs that installing needs."""

import subprocess
from pathlib import Path

from openguardrails import OGRError

_MINUTES = 10


def run(*argv: str | Path) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60 * _MINUTES
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise OGRError(f"{argv[0]} could not be run: {error}") from error


def must(what: str, *argv: str | Path) -> str:
    done = run(*argv)
    if done.returncode:
        raise OGRError(f"{what} failed:\n{(done.stderr or done.stdout).strip()[-2000:]}")
    return done.stdout
