"""Put the guard's hooks into a host's settings, and take them out. All else in the file stays as it was."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rapidjson
import tomlkit

from openguardrails._util import json_edit
from openguardrails._util.drafts import draft_for
from openguardrails.adapters.hooks import client, settings
from openguardrails.adapters.hooks.hosts import HOSTS
from openguardrails.contract import environment
from openguardrails.contract.errors import OGRError
from openguardrails.policy.loader import read_json

_PINNED = "so that nobody can switch the guard's hooks off"
_BLANK = "\ufeff \t\r\n"
_COPILOTS_EMPTY_FILE = '{\n  "version": 1\n}\n'


def is_on_this_machine(host: str) -> bool:
    return bool(shutil.which(HOSTS[host].program)) or settings.folder_of(host).is_dir()


def is_installed(host: str) -> bool:
    """Also if its hooks have since been removed by something else."""
    try:
        return _receipt(host).exists() or any(has_hooks(host, managed=managed) for managed in (False, True))
    except OGRError:
        return False


def has_hooks(host: str, *, managed: bool) -> bool:
    return any(settings.ours_in(read(settings.file_of(host, managed=managed))))


def read(file: Path) -> dict[str, Any]:
    """A host's settings, which are empty if it has none. Raises OGRError."""
    with _naming(file):
        if not file.exists() or not _text_of(file).strip(_BLANK):
            return {}
        found = tomlkit.parse(_text_of(file)).unwrap() if file.suffix == ".toml" else read_json(file)
    if not isinstance(found, dict) or not isinstance(found.get("hooks") or {}, dict):
        raise OGRError(f'{file}: the settings and their `hooks` must be objects, as in {{"hooks": {{}}}}')
    return found


def install(host: str, *, managed: bool = False) -> list[str]:
    """Returns what was done, and what is left for the person to do."""
    environment.require_person()
    file, title = settings.file_of(host, managed=managed), HOSTS[host].title
    notes = [f"{title}: the hooks are in {file}. Restart it if it is running.", *_left_to_do(host, managed)]
    if not managed and has_hooks(host, managed=True):  # a second set would judge each call twice
        _edit(file, _without_hooks)
        notes = [f"{title} is already guarded for everyone, by {settings.file_of(host, managed=True)}."]
    elif file.suffix == ".toml":
        _edit(file, lambda text: _with_managed_codex_hooks(_without_codex_hooks(text)), mode=0o644)
    elif not settings.is_current(host, read(file)):
        _edit(
            file, lambda text: _with_hooks(host, file, _without_hooks(text)), mode=0o644 if managed else 0o600
        )
    if not managed:
        for path, text in settings.mod_files().items() if host == "claude-code" else ():
            _save(path, text, mode=0o600)
        _save(_receipt(host), "", mode=0o600)
    return notes


def uninstall(host: str, *, managed: bool = False) -> bool:
    """Returns whether there was anything to take out."""
    environment.require_person()
    file, was_there = settings.file_of(host, managed=managed), has_hooks(host, managed=managed)
    if was_there:
        _edit(file, _without_codex_hooks if file.suffix == ".toml" else _without_hooks)
    with _naming(file):
        if file.stem == settings.NAME and file.exists() and read(file).keys() <= {"version"}:
            file.unlink()
        if host == "claude-code" and not managed and settings.mod_folder().is_dir():
            shutil.rmtree(settings.mod_folder())
        if not managed:
            _receipt(host).unlink(missing_ok=True)
    return was_there


def _receipt(host: str) -> Path:
    return environment.home() / "installed" / host


def _left_to_do(host: str, managed: bool) -> Iterator[str]:
    if host == "codex" and not managed:
        yield "Codex skips hooks until you trust them: start `codex`, and trust them when it asks, or in /hooks."
    if managed and host == "claude-code":
        yield "Each user should also run `ogr install claude-code`, for the mod that masks a failed command's output."
    if managed and not all(map(_is_for_everyone, (Path(sys.executable).resolve(), Path(client.__file__)))):
        yield f"Let every user read {sys.executable} and its packages, and only root change them."


def _is_for_everyone(path: Path) -> bool:
    statuses = [step.stat() for step in (path, *path.parents)]
    return all(status.st_uid == 0 and status.st_mode & 0o004 for status in statuses)


def _parse(text: str) -> dict[str, Any]:
    lenient = rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS
    parsed: dict[str, Any] = rapidjson.loads(text.removeprefix("\ufeff"), parse_mode=lenient)
    return parsed


def _with_hooks(host: str, file: Path, text: str) -> str:
    layout = settings.LAYOUTS[host]
    if not text.strip(_BLANK):
        text = _COPILOTS_EMPTY_FILE if host == "copilot" else "{}\n"
    if not isinstance(_parse(text).get("hooks"), dict | None):
        raise OGRError(f"{file}: hooks must be an object. The file was left as it is")
    for event, hook in settings.wanted(host).items():
        if not isinstance((_parse(text).get("hooks") or {}).get(event), list | None):
            raise OGRError(f"{file}: hooks.{event} must be a list. The file was left as it is")
        text = json_edit.append(text, ["hooks", event], [{"hooks": [hook]} if layout.has_groups else hook])
    return text


def _without_hooks(text: str) -> str:
    """Also without the lists that held nothing else."""
    while text.strip(_BLANK) and (found := next(settings.ours_in(_parse(text)), None)):
        text = json_edit.remove(text, found.path)
        if not _parse(text)["hooks"][found.event]:
            text = json_edit.remove(text, found.path[:2])
        if not _parse(text)["hooks"]:
            text = json_edit.remove(text, found.path[:1])
    return text


def _with_managed_codex_hooks(text: str) -> str:
    document = tomlkit.parse(text)
    features = document.setdefault("features", tomlkit.table())
    if features.get("hooks") is False:
        raise OGRError("Codex's requirements switch hooks off with features.hooks = false; remove that first")
    if "hooks" not in features:
        features["hooks"] = tomlkit.item(True).comment(_PINNED)
    hooks = document.setdefault("hooks", tomlkit.table(is_super_table=True))
    for event, hook in settings.wanted("codex").items():
        hooks.setdefault(event, tomlkit.aot()).append({"hooks": [hook]})
    return tomlkit.dumps(document).strip() + "\n"


def _without_codex_hooks(text: str) -> str:
    document: Any = tomlkit.parse(text)
    while found := next(settings.ours_in(document.unwrap()), None):
        _remove_from_toml(document, found.path)
    if _PINNED in text and "hooks" in document.get("features", {}):
        _remove_from_toml(document, ("features", "hooks"))
    return tomlkit.dumps(document).rstrip() + "\n" if document else tomlkit.dumps(document)


def _remove_from_toml(container: Any, path: tuple[str | int, ...]) -> None:
    """And each table or list that is then empty."""
    step, *below = path
    if below:
        _remove_from_toml(container[step], tuple(below))
    if not (below and container[step]):
        del container[step]


def _edit(file: Path, change: Callable[[str], str], mode: int = 0o600) -> None:
    read(file)  # a file that is broken is reported, and left as it is
    with _naming(file):
        text = _text_of(file) if file.exists() else ""
        if (changed := change(text)) != text:
            _save(file, changed, mode=mode)


def _text_of(file: Path) -> str:
    content = file.read_bytes()
    return content.decode(json_edit.encoding_of(content))


def _save(file: Path, text: str, *, mode: int) -> None:
    with _naming(file):
        real = Path(os.path.realpath(file))
        for folder in reversed([folder for folder in real.parents if not folder.exists()]):
            folder.mkdir()
            folder.chmod(0o755 if mode & 0o004 else 0o700)
        if real.exists() and not os.access(real, os.W_OK):
            raise PermissionError(0, "it is read-only")
        encoding = json_edit.encoding_of(real.read_bytes()) if real.exists() else "utf-8"
        with draft_for(real) as draft:
            draft.write_bytes(text.encode(encoding))
            draft.chmod(mode)


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        needs_root = isinstance(error, PermissionError) and file.parts[1] in ("etc", "Library")
        advice = "; --managed needs root" if needs_root else ""
        raise OGRError(f"{file} was left as it is: {error.strerror or error}{advice}") from None
    except ValueError as error:
        raise OGRError(f"{file} can't be read, and was left as it is: {error}") from None
