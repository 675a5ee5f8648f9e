"""Turn the guard and vendors' packages into requirements that don't depend on a folder or URL staying as it is.

On PyPI, the guard's name belongs to someone else's package. So pip is always given the guard as a wheel.
"""

import os
import re
import sys
import tempfile
import zipfile
from collections.abc import Collection
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

from openguardrails import OGRError
from openguardrails_instrumentation_hermes.install.loader import canonical
from openguardrails_instrumentation_hermes.install.processes import must

GUARD = "openguardrails"
FOLDER = "wheels"
_PACKAGES = ("", "_detectors", "_policies", "_sandbox", "_instrumentation_hermes", "_bench")
_WHEEL = "Wheel-Version: 1.0\nGenerator: ogr\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_EXTRAS = re.compile(r"\[([\w\s,.-]*)\](?=\s*(?:@|$))")
_NAME = re.compile(r"\s*(\w[\w.-]*)\s*(?:[\[(<>=!~;]|$)")


def of_guard(plugin: Path, source: str | None, extras: Collection[str]) -> str:
    """A requirement for the guard: the copy that is running, unless `source` names another."""
    if source is None:
        wheel = _pack_this_copy(plugin)
    elif not _is_a_place(source):
        raise OGRError(f'--source: there is no "{source}"; give a path or a git URL')
    else:
        name, wheel = _build(plugin, source)
        if name != GUARD:
            raise OGRError(f'--source: "{source}" holds {name}, not OpenGuardrails')
    return wheel + (f"[{','.join(sorted(extras))}]" if extras else "")


def of_vendor(plugin: Path, requirement: str) -> tuple[str, str]:
    """A package's name, and the requirement to keep for it."""
    if _is_a_place(requirement):
        name, wheel = _build(plugin, requirement)
        requirement = wheel + (extras[0] if (extras := _EXTRAS.search(requirement)) else "")
    elif named := _NAME.match(requirement):
        name = canonical(named[1])
    else:
        raise OGRError(f'--with: "{requirement}" is no package name, URL or existing path')
    if name in (GUARD, f"{GUARD}-instrumentation-hermes"):
        raise OGRError(f"--with: {name} would replace the guard; use --extra or --source for that")
    return name, requirement


def extras_in(requirement: str) -> list[str]:
    return extras[1].split(",") if (extras := _EXTRAS.search(requirement)) else []


def file_in(requirement: str) -> str | None:
    """The wheel that a kept requirement names, if it does."""
    return _EXTRAS.sub("", requirement) if requirement.startswith(f"{FOLDER}/") else None


def _is_a_place(requirement: str) -> bool:
    return "://" in requirement or os.path.exists(os.path.expanduser(_EXTRAS.sub("", requirement)))


def _build(plugin: Path, place: str) -> tuple[str, str]:
    if "://" not in place:
        place = os.path.abspath(os.path.expanduser(place))  # pip would look a bare name up on the index
    with tempfile.TemporaryDirectory(dir=plugin) as out:
        must(
            f"building {place}",
            sys.executable,
            "-I",
            "-m",
            "pip",
            "wheel",
            "--no-deps",
            "-w",
            out,
            "--",
            place,
        )
        (wheel,) = Path(out).iterdir()
        wheel.replace(plugin / FOLDER / wheel.name)
    return canonical(wheel.name.partition("-")[0]), f"{FOLDER}/{wheel.name}"


def _pack_this_copy(plugin: Path) -> str:
    own = distribution(GUARD)
    stem = f"{GUARD}-{own.version}"
    name = f"{FOLDER}/{stem}-py3-none-any.whl"
    with zipfile.ZipFile(plugin / name, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as wheel:
        for package in (Path(str(files(GUARD + suffix))) for suffix in _PACKAGES):
            for path in sorted(package.rglob("*")):
                if path.is_file() and "__pycache__" not in path.parts:
                    wheel.write(path, path.relative_to(package.parent))
        for entry in "METADATA", "entry_points.txt":
            wheel.writestr(f"{stem}.dist-info/{entry}", own.read_text(entry) or "")
        wheel.writestr(f"{stem}.dist-info/WHEEL", _WHEEL)
        record = f"{stem}.dist-info/RECORD"
        wheel.writestr(record, "".join(f"{entry},,\n" for entry in [*wheel.namelist(), record]))
    return name
