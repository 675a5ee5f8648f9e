"""The `sandbox` block for one workspace on this machine, with every path absolute."""

import os
import re
import sys
import sysconfig
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple, Self

from openguardrails import Policy
from openguardrails._util.denials import DenyList, is_exception
from openguardrails._util.globs import is_glob, within
from openguardrails.effects.places import Places, guard_paths
from openguardrails.policy.sandbox import Sandbox
from openguardrails_sandbox.srt.entries import Entry, credential_stores, entry_for, kept_copies
from openguardrails_sandbox.srt.guard_ports import guard_ports

_NAMES_LOCALHOST = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?")


class Closed(NamedTuple):
    """What may not be read, or what may not be written."""

    listed: tuple[Entry, ...]  # by the policy, without its exceptions
    deny_list: DenyList  # says which of their matches are excepted
    built_in: tuple[Entry, ...]  # no exception opens these

    @property
    def entries(self) -> tuple[Entry, ...]:
        return tuple(dict.fromkeys([*self.listed, *self.built_in]))

    def also_in(self, copies: Iterable[str], folder: str) -> Self:
        """What is listed in `folder` is closed in each copy of it too."""
        inner = [entry for entry in self.listed if within(os.path.realpath(entry.path), folder)]
        rests = [(os.path.realpath(entry.path)[len(folder) :], entry.glob) for entry in inner]
        return self._replace(
            listed=(*self.listed, *(Entry(to + rest, glob) for to in copies for rest, glob in rests))
        )


class Boundary(NamedTuple):
    block: Sandbox
    workspace: str | None  # None in a home or system folder, which is nobody's workspace
    writable: tuple[str, ...]
    unreadable: Closed
    unwritable: Closed
    guard_ports: frozenset[int]  # on loopback, where the guard or its host expects a server that it trusts
    worktrees: tuple[str, ...] = ()  # those among `writable`

    @classmethod
    def of(
        cls, policy: Policy, cwd: str, protected: Iterable[str] = (), host_settings: object = None
    ) -> Self:
        """`protected` adds to the guard's own files, which are never writable. `host_settings` may name servers."""
        block, places = policy.sandbox, Places(cwd, protected=())
        writable = widest = _writable(policy.user.sandbox, places)
        if machine := policy.enforced_machine:  # compared as real paths, so that no link leads out
            widest = _writable(machine.sandbox, places)
            pairs = [*product(writable, widest), *product(widest, writable)]
            writable = tuple(outermost(inner for inner, outer in pairs if within(inner, outer)))
        searched = outermost([*widest, *filter(None, [places.workspace])])

        def closed(texts: list[str], built_in: Iterable[Entry]) -> Closed:
            denials = (text for text in texts if not is_exception(text))
            listed = [entry for text in denials for entry in _entries(text, places, searched)]
            return Closed(tuple(listed), DenyList.of(texts, places.anchor), tuple(built_in))

        passed = {places.anchor(text) for text in block.pass_credentials}
        stores = [entry for entry in credential_stores(places) if entry.path not in passed]
        own = [*guard_paths(policy.files), *protected]
        return cls(
            block,
            places.workspace,
            writable,
            closed(block.deny_read, [*stores, kept_copies()]),
            closed(block.deny_write, map(entry_for, own)),
            guard_ports(policy, host_settings),
        ).protecting(_python())

    @property
    def local_hosts(self) -> list[str]:
        """The entries of the allow-list that name this machine."""
        return list(filter(_NAMES_LOCALHOST.fullmatch, self.block.egress_allowlist))

    def with_worktrees(self, folders: list[str]) -> Self:
        """Also make these copies of the workspace writable, under its rules."""
        folders = [folder for folder in folders if not any(within(folder, root) for root in self.writable)]
        if not (folders and self.workspace):
            return self
        project = os.path.realpath(self.workspace)
        return self._replace(
            writable=(*self.writable, *folders),
            unreadable=self.unreadable.also_in(folders, project),
            unwritable=self.unwritable.also_in(folders, project),
            worktrees=(*self.worktrees, *folders),
        )

    def protecting(self, installed: Iterable[str]) -> Self:
        """Also keep installed programs unwritable. A folder that holds a whole workspace is skipped."""
        paths = (path for path in installed if not any(within(root, path) for root in self.writable))
        built_in = tuple(dict.fromkeys([*self.unwritable.built_in, *map(Entry, paths)]))
        return self._replace(unwritable=self.unwritable._replace(built_in=built_in))


def _writable(block: Sandbox, places: Places) -> tuple[str, ...]:
    named = [
        places.workspace if entry == "." else places.anchor(entry.removesuffix("/**"))
        for entry in block.workspace_write
        if not is_glob(entry.removesuffix("/**"))
    ]
    # A command could swap a nested folder for a link, so only the outermost ones count.
    return tuple(map(os.path.realpath, outermost(filter(None, named))))


def outermost(paths: Iterable[str]) -> list[str]:
    """The paths that lie within no other."""
    kept: list[str] = []
    for path in sorted(set(paths), key=lambda path: path.split("/")):
        if not (kept and within(path, kept[-1])):
            kept.append(path)
    return kept


def holds_anywhere(text: str) -> bool:
    """Whether a glob names no folder to start from, as `*.pem` and `**/secrets` don't."""
    return text.startswith(("**", "/**")) or (is_glob(text) and "/" not in text)


def _entries(text: str, places: Places, searched: list[str]) -> list[Entry]:
    if holds_anywhere(text):
        glob = f"**/{text.lstrip('/').removeprefix('**/')}".removesuffix("/**")
        return [Entry(root, glob) for root in (searched if sys.platform == "linux" else ["/"])]
    steps = text.removesuffix("/**").split("/")
    literal = next((index for index, step in enumerate(steps) if is_glob(step)), len(steps))
    start = "/".join(steps[:literal]) or ("/" if text.startswith("/") else ".")
    return [Entry(places.anchor(start), "/".join(steps[literal:]).rstrip("/"))]


def _python() -> list[str]:
    """The Python that runs the guard. Whoever can change it can change the guard."""
    paths = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib", "scripts")]
    return [os.path.realpath(path) for path in (sys.prefix, sys.base_prefix, *paths)]
