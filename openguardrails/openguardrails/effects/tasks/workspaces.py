"""The packages of a monorepo, and which of them a filter selects."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple
from weakref import WeakKeyDictionary

from openguardrails._util.globs import matches, within
from openguardrails.effects import disk, scripts
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import is_known
from openguardrails.effects.tasks.documents import parse_yaml, settings, string, strings, table

_ROOT_FILES = ("pnpm-workspace.yaml", "lerna.json", "nx.json", "package.json")
_MANIFESTS = ("project.json", "package.json")
_DEEPEST = 5  # folders that `**` is followed through
_BY_RELATION = re.compile(r"\.\.\.|\[.*\]|^tag:")  # a filter by dependency, by change or by tag


class Package(NamedTuple):
    name: str
    folder: str


class Workspace(NamedTuple):
    root: str
    packages: list[Package]


_FOUND: WeakKeyDictionary[Machine, dict[object, Workspace]] = WeakKeyDictionary()


def around(machine: Machine) -> Workspace:
    """The workspace that the current folder is in. Outside any, it has no packages."""
    written = tuple(item for item in machine.files.items() if item[0].endswith(_ROOT_FILES + _MANIFESTS))
    machine.scan(len(machine.files))
    found = _FOUND.setdefault(machine, {})
    for path in scripts.upwards(machine, *_ROOT_FILES):
        root = posixpath.dirname(path)
        if (root, written) not in found:
            found[root, written] = Workspace(root, list(_packages(machine, root)))
        if found[root, written].packages:
            return found[root, written]
    return Workspace(machine.cwd, [])


def _patterns(machine: Machine, root: str) -> list[str]:
    """Where the packages are. If a file that would say so is broken, they may be anywhere."""
    package, lerna = settings(machine, f"{root}/package.json"), settings(machine, f"{root}/lerna.json")
    pnpm = settings(machine, f"{root}/pnpm-workspace.yaml", parse_yaml)
    if package is None or lerna is None or pnpm is None or scripts.exists(machine, f"{root}/nx.json"):
        return ["**"]
    listings = (table(package, "workspaces"), pnpm, lerna)
    patterns = strings(package.get("workspaces")) + [p for t in listings for p in strings(t.get("packages"))]
    return patterns or ["packages/*"] * bool(lerna)


def _packages(machine: Machine, root: str) -> Iterator[Package]:
    patterns = _patterns(machine, root)
    left_out = [posixpath.normpath(f"{root}/{pattern[1:]}") for pattern in patterns if pattern[:1] == "!"]
    wanted = [re.sub(r"\{.*\}", "*", pattern) for pattern in patterns if pattern[:1] != "!"]
    globs = [posixpath.normpath(f"{root}/{pattern}") for pattern in wanted]
    for folder in dict.fromkeys(folder for glob in globs for folder in _folders(machine, glob)):
        if not any(matches(glob, folder) for glob in left_out) and (manifest := _manifest(machine, folder)):
            name = string(table(settings(machine, manifest)).get("name"))
            yield Package(name or posixpath.basename(folder), folder)


def _manifest(machine: Machine, folder: str) -> str | None:
    return next((path for name in _MANIFESTS if scripts.exists(machine, path := f"{folder}/{name}")), None)


def _folders(machine: Machine, glob: str) -> Iterator[str]:
    written = (posixpath.dirname(path) for path in machine.files if path.endswith(_MANIFESTS))
    yield from (folder for folder in written if matches(glob, folder))
    if not scripts.reads_disk(machine):
        return
    start, is_deep, _ = glob.partition("/**")
    level = machine.expand(start)
    if not is_deep:
        yield from level
    for _depth in range(_DEEPEST if is_deep else 0):
        below = (path for folder in level for path in machine.expand(f"{folder}/*"))
        level = [path for path in below if not path.endswith("/node_modules") and disk.is_folder(path)]
        yield from level
        level = [folder for folder in level if not _manifest(machine, folder)]


def select(machine: Machine, workspace: Workspace, filters: list[str]) -> list[Package]:
    """No filter selects every package, and so does one that we can't work out."""
    machine.scan(len(workspace.packages) * len(filters))
    wanted = [word for word in filters if word[:1] != "!"]
    unwanted = [word[1:] for word in filters if word[:1] == "!" and _is_plain(word)]
    chosen = workspace.packages
    if wanted and all(map(_is_plain, wanted)):
        chosen = [package for package in chosen if any(_names(machine, w, package) for w in wanted)]
    return [package for package in chosen if not any(fnmatchcase(package.name, w) for w in unwanted)]


def _is_plain(word: str) -> bool:
    return is_known(word) and not _BY_RELATION.search(word) and "," not in word


def _names(machine: Machine, word: str, package: Package) -> bool:
    """Whether a filter names a package: with its scope or without, or by a folder that holds it."""
    if fnmatchcase(package.name, word) or fnmatchcase(package.name.rpartition("/")[2], word):
        return True
    path = posixpath.normpath(word.strip("{}"))
    inside = within(package.folder, posixpath.normpath(posixpath.join(machine.cwd, path)))
    return inside or fnmatchcase(package.folder, f"*/{path}")


def in_each(machine: Machine, folders: Iterable[str], act: Callable[[], object]) -> None:
    """Each package may run as many scripts as a whole project could. The steps still bound them all."""
    scripts_left = machine.scripts_left
    for folder in dict.fromkeys(folders):
        with machine.nested():
            machine.cwd, machine.other_cwds, machine.scripts_left = folder, (), scripts_left
            act()
