"""The one table of places: `places.json`, `secret_files.json` and the hosts' files. The sandbox reads it too.

An entry starts with `~/` for any home, `/` for the machine, or `**/` for any folder. The first two also cover
what is below them. `paths` are globs, which a sandbox can close. `patterns` are regexes, which it can't.
Case is ignored, as on macOS, and an earlier kind of place outranks a later one.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from openguardrails._util.globs import glob_regex, literal_regex
from openguardrails._util.regex import shortlist
from openguardrails.contract import data_files
from openguardrails.contract.effects import Place
from openguardrails.effects.hosts import catalog
from openguardrails_policies import PLACES, SECRET_FILES

_TABLE: Mapping[str, Any] = data_files.read(PLACES)
_HOST_FILES: dict[Place, catalog.FileKind] = {
    "credentials": "secrets",
    "guard": "settings",
    "startup": "startup",
}
_AT_OR_BELOW = "(?:{})(?:/|$)"
_LONGEST_NAME = 300
_NAMED_STEPS = 5  # in the longest glob for any folder

_HOME = re.compile(f"(?:{'|'.join(_TABLE['homes'])})(?=/|$)", re.IGNORECASE)
_VITAL = re.compile("|".join(_TABLE["vital"] + _TABLE["homes"]), re.IGNORECASE)
WINDOWS_HOMES: str = _TABLE["windows_homes"]
"""A glob for the homes on Windows' drives, as WSL shows them."""

Regexes = Mapping[Place, list[str]]


@cache
def paths(place: Place) -> tuple[str, ...]:
    of_hosts = catalog.files(_HOST_FILES[place]) if place in _HOST_FILES else ()
    return (*_TABLE["places"][place].get("paths", ()), *of_hosts)


def in_home(below: str) -> Place:
    """The place of a path that is relative to a home."""
    return _below("~/", below)


def on_machine(path: str) -> Place:
    is_private = path[:9].lower() == "/private/"  # where macOS keeps /etc and /tmp
    return _below("/", path[9 if is_private else 1 :]) if path[:1] == "/" else ""


def by_name(path: str) -> Place:
    """The place of a file whose name tells, wherever it is."""
    last_steps = max(0, path.rfind("/", 0, path.rfind("/")))
    named = _place(_anywhere().search(path, 0 if ".git" in path.lower() else last_steps))
    return (_in_project_folder(path) or named) if named in ("", "key") and "/." in path else named


def may_be_listed(folder: str, names: Sequence[str], homes: tuple[str, ...] = ()) -> Sequence[str]:
    """The names at which some entry may end. The table says the same of all the others in the folder."""
    return shortlist(_any_entry(homes), names, f"{folder}/")


def beside_credentials(path: str) -> Place:
    """The place of a file that is in a credential store but is no secret."""
    return _place(_beside().search(path))


def runs_by_itself(path: str) -> bool:
    """Whether an editor, an agent or a build server runs what the file says, without being asked."""
    return bool(_running_files().search(path[-_LONGEST_NAME:]))


def home_of(path: str) -> str:
    match = _HOME.match(path)
    return match[0] if match else ""


def is_vital(path: str) -> bool:
    return bool(_VITAL.fullmatch(path))


def _in_project_folder(path: str) -> Place:
    """By the globs for any folder. Each starts with a hidden folder, such as a host's."""
    steps = path.split("/")[-_NAMED_STEPS:]
    for at, step in enumerate(map(str.lower, steps)):
        if step in _by_first_step("**/") and (match := _globs("**/", step).fullmatch("/".join(steps[at:]))):
            return _place(match)
    return ""


def _below(root: str, path: str) -> Place:
    first_step = path.partition("/")[0].lower()
    if first_step in _by_first_step(root) and (match := _globs(root, first_step).match(path)):
        return _place(match)
    return _place(_patterns(root).match(path))


@cache
def _by_first_step(root: str) -> dict[str, dict[Place, list[str]]]:
    """Most runs meet few of these folders, so each folder's globs are compiled when it is first met."""
    folders: dict[str, dict[Place, list[str]]] = {}
    for place in _TABLE["places"]:
        for glob in _under(root, paths(place)):
            folders.setdefault(glob.partition("/")[0].lower(), {}).setdefault(place, []).append(glob)
    return folders


@cache
def _globs(root: str, first_step: str) -> re.Pattern[str]:
    listed = _by_first_step(root)[first_step]
    return _compile(_AT_OR_BELOW, {place: list(map(glob_regex, globs)) for place, globs in listed.items()})


@cache
def _patterns(root: str) -> re.Pattern[str]:
    return _compile(_AT_OR_BELOW, _patterns_under(root))


@cache
def _anywhere() -> re.Pattern[str]:
    return _compile("/(?:{})$", _patterns_under("**/"))


@cache
def _any_entry(homes: tuple[str, ...]) -> str:
    """A regex for the paths at which an entry ends."""
    home = f"^(?:{'|'.join(['~', *_TABLE['homes'], *map(literal_regex, homes)])})"
    regexes = [home, *(pattern for listed in _TABLE["beside_credentials"].values() for pattern in listed)]
    for root, start in (("~/", f"{home}/"), ("/", "^(?:/private)?/"), ("**/", "/")):
        globs = [glob_regex(glob) for place in _TABLE["places"] for glob in _under(root, paths(place))]
        patterns = [pattern for listed in _patterns_under(root).values() for pattern in listed]
        regexes.append(f"{start}(?:{'|'.join(globs + patterns)})")
    return f"(?:{'|'.join(regexes)})$"


@cache
def _running_files() -> re.Pattern[str]:
    return re.compile(f"/(?:{'|'.join(_TABLE['run_by_themselves'])})$", re.IGNORECASE)


@cache
def _beside() -> re.Pattern[str]:
    return _compile("(?:{})$", _TABLE["beside_credentials"])


def _patterns_under(root: str) -> dict[Place, list[str]]:
    patterns = {place: _under(root, listed.get("patterns", ())) for place, listed in _TABLE["places"].items()}
    if root == "**/":
        patterns["env"] += data_files.read(SECRET_FILES)["patterns"]
    return patterns


def _under(root: str, entries: Iterable[str]) -> list[str]:
    return [entry.removeprefix(root) for entry in entries if entry.startswith(root)]


def _compile(template: str, regexes: Regexes) -> re.Pattern[str]:
    """One regex whose matching group is named after the place."""
    groups = "|".join(f"(?P<{place}>{'|'.join(listed)})" for place, listed in regexes.items() if listed)
    return re.compile(template.format(groups or "(?!)"), re.IGNORECASE)


def _place(match: re.Match[str] | None) -> Place:
    return match.lastgroup if match else ""  # type: ignore[return-value]
