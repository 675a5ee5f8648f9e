"""What kind of place a path is."""

import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from openguardrails._util.globs import is_glob, literal_start, matches, within
from openguardrails._util.lazy import lazy
from openguardrails.contract import environment
from openguardrails.contract.effects import Place
from openguardrails.effects import place_table as table
from openguardrails.effects.hosts import catalog
from openguardrails.effects.hosts import files as host_files


def _moved_folders() -> dict[str, str]:
    """Where this process's variables put the hosts' files."""
    values = {name: os.environ.get(name) for name in catalog.home_variables()}
    return {name: os.path.abspath(os.path.expanduser(value)) for name, value in values.items() if value}


def on_this_machine(globs: Iterable[str]) -> Iterator[str]:
    """Where each glob of a table is: in the user's home, and also where a variable has moved it."""
    home, moved = os.path.abspath(os.path.expanduser("~")), _moved_folders()
    for glob in globs:
        yield home + glob[1:] if glob.startswith("~/") else glob
        for variable, folder in moved.items():
            usual = catalog.home_variables()[variable]
            if within(glob, usual):
                yield folder + glob.removeprefix(usual)


def guard_paths(extra: Iterable[str | Path] = ()) -> tuple[str, ...]:
    """The guard's state, log and code, and the settings of a host that could switch it off."""
    root = Path(__file__).parents[2]
    site, scripts = Path(sysconfig.get_path("purelib")), Path(sysconfig.get_path("scripts"))
    hosts = catalog.in_python()
    packages = "", "_detectors", "_policies", "_sandbox", *(f"_instrumentation_{name}" for name in hosts)
    if root.name == "openguardrails":  # a checkout, with each package in a folder of its own
        code = [found for suffix in packages for found in root.parent.glob(f"*/openguardrails{suffix}")]
    else:
        code = [root / f"openguardrails{suffix}" for suffix in packages]
    log = environment.audit_log()
    paths = [
        environment.home(),
        *(log, f"{log}.*"),
        *code,
        *(site / name for name in ("openguardrails-*", "*.pth", "sitecustomize.py")),
        *(site / python["package"] for python in hosts.values()),
        *(scripts / name for name in ("ogr", *hosts)),
        *(sys.executable, Path(sys.prefix, "pyvenv.cfg")),  # hooks run with this interpreter
        *([sys.prefix] if Path(sys.prefix).name == "openguardrails" else []),  # as uv and pipx make it
        *on_this_machine(glob for glob in catalog.files("loads_guard") if not is_glob(glob)),
        *filter(os.path.exists, on_this_machine(catalog.files("settings"))),
        *extra,
    ]
    return tuple(dict.fromkeys(form(path) for path in paths for form in (os.path.abspath, os.path.realpath)))


class Places:
    """The landmarks of one machine. With `local` false, its disk is not ours to look at."""

    def __init__(
        self, workspace: str | None, *, local: bool = True, protected: tuple[str, ...] | None = None
    ) -> None:
        self.local = local
        self.home = os.path.abspath(os.path.expanduser("~")) if local else "/home/user"
        self.protected = protected if protected is not None else guard_paths() if local else ()
        self._protected_starts = tuple(literal_start(path) for path in self.protected)
        self._homes = self._forms(self.home)
        self._temps = self._forms(os.environ.get("TMPDIR") if local else None)
        self._moved = _moved_folders() if local else {}
        self._stand_ins = [
            (form, catalog.home_variables()[variable])
            for variable, folder in self._moved.items()
            for form in self._forms(folder)
        ]
        copies = self._forms(str(environment.copies()) if local else None)  # they may hold any file's secrets
        self._stand_ins += [(form, "~/.openguardrails/undo") for form in copies]
        self._start = workspace or self.home
        if workspace and local:
            workspace = self.project_of(workspace) or workspace
        # Started in the home folder or in /etc, an agent has no folder that is all its own.
        broad = (
            not workspace or self.is_vital(workspace) or table.on_machine(workspace) in ("system", "guard")
        )
        self.workspace = None if broad else workspace
        self._workspaces = self._forms(self.workspace)
        # What lies beside a workspace is another project, even deep in a temp folder.
        parents = (os.path.dirname(workspace) for workspace in self._workspaces)
        self._neighbours = tuple(
            f"{parent}/" for parent in parents if not parent.endswith(("/tmp", "/T", "/"))
        )

    def _forms(self, path: str | None) -> tuple[str, ...]:
        if not path:
            return ()
        return tuple({os.path.normpath(path), os.path.realpath(path) if self.local else path})

    def anchor(self, entry: str) -> str:
        """A policy's path or glob, made absolute. `*.pem` and `**/x` hold anywhere."""
        if entry.startswith("**") or (is_glob(entry) and "/" not in entry):
            return f"/**/{entry.removeprefix('**/')}"
        entry = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: self.home, entry)
        return os.path.normpath(os.path.join(self._start, entry))

    def spellings(self, entry: str) -> tuple[str, ...]:
        """An anchored entry as written, and with its links followed."""
        return self._forms(self.anchor(entry))

    def project_of(self, path: str) -> str | None:
        """The git working tree that holds the path."""
        while self.local and not self.is_vital(path) and path not in ("", "/tmp"):
            if os.path.exists(f"{path}/.git"):
                return path
            path = path.rpartition("/")[0]
        return None

    def is_vital(self, path: str) -> bool:
        """Whether losing this folder wrecks the machine or a home."""
        return table.is_vital(path) or path in self._homes

    def is_scratch(self, folder: str) -> bool:
        """Whether this is a folder in a temp folder, and neither the workspace nor a project beside it."""
        return self.of(f"{folder}/_") == "temp"

    def holds_workspace(self, path: str) -> bool:
        return any(within(workspace, path) for workspace in self._workspaces)

    def holds_guard(self, path: str, *, recursive: bool = False) -> bool:
        """Whether changing this path or glob changes one of the guard's own files."""
        if path.startswith(self._protected_starts) and any(
            matches(own, path, or_below=True) for own in self.protected
        ):
            return True
        if not (recursive or is_glob(path)):
            return False
        start = literal_start(path)
        return any(
            matches(path, own, or_below=recursive)
            for own in self.protected
            if own.startswith(start) and not is_glob(own)
        )

    def is_host_setting(self, path: str) -> bool:
        return any(map(host_files.is_setting, self._as_listed(path)))

    def holds_host_state(self, path: str, *, recursive: bool = False) -> bool:
        return any(host_files.is_state(listed, or_above=recursive) for listed in self._as_listed(path))

    def holds_standing_orders(self, path: str) -> bool:
        return any(map(host_files.holds_standing_orders, self._as_listed(path)))

    def runs_by_itself(self, path: str) -> bool:
        return table.runs_by_itself(path)

    def host_folder(self, variable: str) -> str | None:
        usual = catalog.home_variables().get(variable)
        return usual and self._moved.get(variable, self.home + usual[1:])

    def credential_stores(self) -> list[str]:
        return list(self._stores)

    def credentials_under(self, folder: str) -> bool:
        return any(within(store, folder) for store in self._stores if store.startswith(folder))

    @lazy
    def _stores(self) -> list[str]:
        stores = [store for store in table.paths("credentials") if store[0] == "~" and not is_glob(store)]
        folders = [*((home, "~") for home in self._homes), *self._stand_ins]
        return [
            folder + store.removeprefix(usual)
            for folder, usual in folders
            for store in stores
            if within(store, usual)
        ]

    def of(self, path: str) -> Place:
        home = self._home_of(path)
        private = table.in_home(path[len(home) + 1 :]) if home else ""
        for folder, usual in self._stand_ins:
            if not private and within(path, folder):
                private = table.in_home((usual + path[len(folder) :])[2:])
        machine, named = table.on_machine(path), table.by_name(path)
        if "credentials" in (private, machine, named):
            return table.beside_credentials(path) or "credentials"
        if machine == "guard" or self.holds_guard(path):
            return "guard"
        if private or (named and machine != "system"):
            return private or named
        for workspace in self._workspaces:
            if within(path, workspace) and len(home) <= len(workspace):
                return "workspace"
        for temp in self._temps:
            if within(path, temp) and not (home and within(home, temp)):
                return "temp"
        if machine == "temp" and path.startswith(self._neighbours):
            machine = ""
        return "home" if home else machine or "outside"

    def set_apart(self, folder: str, names: Sequence[str]) -> set[str]:
        """Those of a folder's entries that may have a place of their own. All the others share one."""
        moved = (usual + folder[len(start) :] for start, usual in self._stand_ins if within(folder, start))
        apart = {name for one in (folder, *moved) for name in table.may_be_listed(one, names, self._homes)}
        if folder in self._landmarks or is_glob(folder) or f"{folder}/".startswith(self._protected_starts):
            starts = (*self._landmarks.get(folder, ()), *self._protected_starts)
            apart.update(n for n in names if (path := f"{folder}/{n}").startswith(starts) or is_glob(path))
        return apart

    @lazy
    def _landmarks(self) -> dict[str, list[str]]:
        """The paths that `of` knows besides the table's, by the folder that each is in."""
        moved = (folder for folder, _ in self._stand_ins)
        by_folder: dict[str, list[str]] = {}
        for path in (*self._homes, *self._temps, *self._workspaces, *moved, *self.protected):
            by_folder.setdefault(path.rpartition("/")[0], []).append(path)
        return by_folder

    def _home_of(self, path: str) -> str:
        for home in self._homes:
            if home != "/" and within(path, home):
                return home
        return table.home_of(path)

    def _as_listed(self, path: str) -> list[str]:
        """The ways in which a table could name the path: as it is, or from `~`."""
        folders = [(self._home_of(path), "~"), *self._stand_ins]
        return [
            path,
            *(usual + path[len(folder) :] for folder, usual in folders if folder and within(path, folder)),
        ]


ELSEWHERE = Places(None, local=False)
"""Another machine, or a container."""
