"""The secret values around a session: those of its environment, and of its project's env files."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from openguardrails.contract.places import Places
from openguardrails.effects import disk, folders
from openguardrails.secrets import env_files, known
from openguardrails.secrets.known import Values
from openguardrails.secrets.values import looks_generated
from openguardrails.secrets.variables import secret_values

_FRESH_SECONDS = 10  # how long a new env file in a subfolder, or a changed variable, may go unnoticed
_WALKED_ENTRIES = 1000
_DEEPEST_FOLDER = 3  # as in apps/web/config
_FILES = 32
_VALUES = 1000


class _Reading(NamedTuple):
    values: Values = known.NONE
    watched: tuple[str, ...] = ()
    stamps: tuple[float | None, ...] = ()
    fresh_until: float = 0


class KnownSecrets:
    """They are read again when an env file changes, and never leave this process's memory."""

    def __init__(self, cwd: str) -> None:
        self._cwd = cwd
        self._reading = _Reading()
        self._given = known.NONE  # by the host, which doesn't repeat its environment with a result

    def add(self, given: Values) -> None:
        if not given <= self._given:
            self._given = given | self._given if len(self._given) < _VALUES else given
            known.remember(given)

    def values(self, places: Places, cwd: str | None, environment: Mapping[str, str] | None) -> Values:
        if environment:
            self.add(_in_environment(tuple(environment.items())))
        if places.local and self._is_stale(cwd or self._cwd):
            self._reading = _read(places, [self._cwd, cwd or self._cwd])
            known.remember(self._reading.values)
        return self._reading.values | self._given if self._given else self._reading.values

    def _is_stale(self, cwd: str) -> bool:
        reading = self._reading
        return (
            time.monotonic() > reading.fresh_until
            or cwd not in reading.watched
            or reading.stamps != _stamps(reading.watched)
        )


def _stamps(paths: tuple[str, ...]) -> tuple[float | None, ...]:
    return len(os.environ), *map(disk.modified, paths)


@lru_cache(maxsize=16)
def _in_environment(variables: tuple[tuple[str, str], ...]) -> Values:
    return secret_values(variables)


def _read(places: Places, working_folders: list[str]) -> _Reading:
    depths = dict.fromkeys(working_folders, 0)
    if places.workspace:
        depths[places.workspace] = _DEEPEST_FOLDER
    found = (path for folder, depth in depths.items() for path in _env_files_in(folder, depth, places))
    files = list(dict.fromkeys(found))[:_FILES]
    watched = (*depths, *files)
    stamps = _stamps(watched)  # before reading, so that no change is missed
    values = _in_environment(tuple(os.environ.items())).union(*map(_in_file, files))
    return _Reading(values, watched, stamps, time.monotonic() + _FRESH_SECONDS)


def _env_files_in(folder: str, depth: int, places: Places) -> list[str]:
    def skips(path: str, *, is_folder: bool) -> bool:
        if not (is_folder or folders.is_notable(path)) or env_files.is_for_tests(path[len(folder) :]):
            return True
        is_vendored = path.rpartition("/")[2] in folders.VENDORED
        return is_folder and (is_vendored or path.count("/") - folder.count("/") > depth)

    found = []
    with suppress(disk.TooLarge):  # the nearest come first
        for path in disk.walk(folder, [_WALKED_ENTRIES], skips):
            if folders.is_notable(path) and places.of(path) == "env":
                found.append(path)
    return found


def _in_file(path: str) -> Values:
    """Without the defaults that its template shows to everyone."""
    values = secret_values(env_files.variables_in(folders.text_of(path) or ""))
    if chosen := {value for value in values if not looks_generated(value)}:
        templates = "\n".join(filter(None, map(folders.text_of, env_files.templates_of(path))))
        values -= {value for value in chosen if value in templates}
    return frozenset(sorted(values)[:_VALUES])
