"""Text and files that the speed benchmarks are run on."""

import base64
import random
import subprocess
import sysconfig
from functools import cache
from pathlib import Path
from typing import Any

from openguardrails_bench.cases import BenchError

_FILES_IN_A_FOLDER = 100


@cache
def texts() -> dict[str, str]:
    """Prose and code that every Python has."""
    from pydoc_data.topics import topics

    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-p]*.py"))
    return {
        "prose": "".join(topics.values()) * 4,
        "code": "".join(path.read_text("utf-8") for path in sources),
    }


def page(number: int) -> tuple[str, dict[str, Any], str]:
    """A tool's name, its arguments and a web page of 4 KB."""
    prose = texts()["prose"]
    start = random.Random(number).randrange(len(prose) - 4000)
    return (
        "web_extract",
        {"urls": [f"https://site{number}.test"]},
        f"{prose[start : start + 4000]} a{number}@b.test",
    )


def base64_of(data: bytes) -> str:
    return base64.b64encode(data).decode()


def make_files(root: Path, count: int) -> None:
    for number in range(count):
        folder, name = divmod(number, _FILES_IN_A_FOLDER)
        if name == 0:
            (root / str(folder)).mkdir(parents=True)
        (root / f"{folder}/{name}.txt").write_text(f"line {name}\n")


def git(folder: Path, *words: str, given: str = "") -> None:
    settings = ("-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0")
    output_of(folder, "git", *settings, *words, given=given)


def output_of(folder: Path, *argv: str | Path, given: str = "", env: dict[str, str] | None = None) -> str:
    done = subprocess.run(argv, cwd=folder, input=given, env=env, capture_output=True, text=True)
    if done.returncode:
        raise BenchError(f"{argv[0]} failed: {done.stderr[-500:]}")
    return done.stdout
