"""A make-believe machine. Shells, programs and languages act on it, and it records the effects."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from openguardrails._util import addresses
from openguardrails._util.globs import is_glob, literal_start, matches, within
from openguardrails.contract import limits
from openguardrails.contract.context import Context
from openguardrails.contract.effects import UNKNOWN_PART, Effect, EffectKind, GitStep, How, Origin, Place
from openguardrails.contract.errors import LimitError
from openguardrails.contract.places import Places
from openguardrails.effects import disk, folders, other_names
from openguardrails.effects.marks import ENDLESS, UNKNOWN, Marks, clean, is_known, only_marks, shown
from openguardrails.effects.other_names import Name
from openguardrails.effects.places import ELSEWHERE
from openguardrails.effects.selection import selection_of

_DRIVE = re.compile(r"[A-Za-z]:(?:[/\\]|$)")
_SOCKET = re.compile(r"/dev/(?:tcp|udp)/([^/]+)/([^/]+)")
_THROUGH_PROC = re.compile(r"/proc/[^/]+/root(?=/)")
STANDARD_INPUT = frozenset({"-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"})
_NOTABLE = frozenset({"guard", "credentials", "env", "key", "startup", "git", "device"})
_LONGEST_PATH = 4096
_SCANNED_PER_STEP = 64  # names that take about as long to go through as one step does
_SCANS_PER_MATCH = 8  # matching a name against a glob takes about as long as going through these
_COPIED_PER_CHAR = 256  # characters that take about as long to copy as one does to analyse
_USES_OF_A_GLOB = 4  # an edit in place reads its files, looks whether they exist, and writes them


class Machine:
    def __init__(self, context: Context, *, reads_scripts: bool) -> None:
        self.context = context
        self.places: Places = context.places
        self.cwd = context.cwd
        self.other_cwds: tuple[str, ...] = ()  # where a `cd` that may not have run would have left us
        self.effects: list[Effect] = []
        self.marks = Marks()
        self.argv: tuple[str, ...] = ()
        self.host = ""
        self.script = ""
        self.depth = 0
        self.files: dict[str, str] = {}  # what this action has written so far
        self.edits: list[tuple[str, Callable[[str], str]]] = []  # made in place, to a path or a glob
        # Where downloads were unpacked: how many effects came before each, and its data.
        self.unpacked: dict[str, tuple[int, str]] = {}
        self.links: dict[str, str] = {}
        self.git_steps: tuple[GitStep, ...] = ()  # its git commands so far
        self.sinks: dict[str, Callable[[str], object]] = {}  # paths that feed a process
        self.reads_scripts = reads_scripts
        self.running: list[str] = []  # the scripts that we are inside
        self.scripts_left = limits.SCRIPT_FILES
        self.steps_left = limits.ANALYSIS_STEPS
        self.listings: dict[tuple[str, disk.Extent], tuple[list[str], bool]] = {}  # of what was merged
        self.members_left = limits.MERGED_MEMBERS  # that get an effect of their own, whatever they are
        self.notable_files: dict[str, tuple[int, list[str]]] = {}  # by folder: files seen, and names
        self._moved_to: set[str] = set()
        self._matched: dict[str, list[disk.Entries]] = {}
        self._matches_left = _USES_OF_A_GLOB * limits.GLOB_ENTRIES
        self._glob_budget = [limits.GLOB_ENTRIES]
        self._walk_budget = [limits.WALKED_ENTRIES]

    def step(self, chars: int = 0) -> None:
        self.steps_left -= 1 + chars * limits.ANALYSIS_STEPS // limits.EXPANDED_CHARS
        if self.steps_left < 0:
            raise LimitError(f"following the action takes more than {limits.ANALYSIS_STEPS:,} steps")

    def scan(self, names: int) -> None:
        """Count going through a list of names against the steps."""
        self.steps_left -= names // _SCANNED_PER_STEP
        self.step()

    @contextmanager
    def nested(self) -> Iterator[None]:
        """One more level of command within command, whose `cd` doesn't outlast it."""
        if self.depth >= limits.NESTING_DEPTH:
            raise LimitError(f"the action is nested more than {limits.NESTING_DEPTH} levels deep")
        outer = self.depth, self.cwd, self.other_cwds, self.argv
        self.depth += 1
        try:
            yield
        finally:
            self.depth, self.cwd, self.other_cwds, self.argv = outer

    @contextmanager
    def on(self, host: str, cwd: str = "") -> Iterator[None]:
        """Act on another machine or in a container."""
        here = self.host, self.places, self.files, self.links
        with self.nested():
            self.host, self.places, self.files, self.links = shown(host), ELSEWHERE, {}, {}
            self.cwd, self.other_cwds = cwd or ELSEWHERE.home, ()
            try:
                yield
            finally:
                self.host, self.places, self.files, self.links = here

    def emit(self, kind: EffectKind, target: str = "", *, data: str = "", **fields: Any) -> None:
        """Record an effect of the current command. `data` flows into it, and `fields` are those of Effect."""
        origins = self.marks.origins(data) if data else ()
        is_outward = bool(origins) and kind in ("send", "act") and not addresses.is_loopback(target)
        if is_outward and self.places.local and not self.host:
            origins += tuple(folders.packed_secrets(origins, self.places))
        for name, value in fields.items():
            if type(value) is str and not value.isascii():
                fields[name] = shown(value)
        self.effects.append(Effect(kind, shown(target), self.argv, self.host, self.script, origins, **fields))

    def takes_commands(self, text: str) -> None:
        """A shell, an interpreter or a database's client reads its commands from this text."""
        if text == UNKNOWN and self.context.hides_typing:
            why = "waits for typed commands, which the guard would not see as it does a command line"
            self.emit("opaque", why=why)

    def mark(self, kind: str, name: str = "", place: Place = "") -> str:
        return self.marks.mark(Origin(kind, shown(name), place))  # type: ignore[arg-type]

    # Paths

    def home_of(self, text: str) -> str:
        """Expand a leading `~` or `~user`."""
        user, slash, rest = text[1:].partition("/")
        if not text.startswith("~") or not re.fullmatch(r"[\w.+-]*", user):
            return text
        own = user in ("", self.places.home.rpartition("/")[2])
        named = {"+": self.cwd, "-": UNKNOWN, "root": "/root"}.get(user, f"/home/{user}")
        return (self.places.home if own else named) + slash + rest

    def absolute(self, path: str, cwd: str = "") -> str:
        if path[1:2] == ":" and _DRIVE.match(path):
            path = f"/{path[0].lower()}" + path[1:].replace("\\", "/")
        if not path.startswith("/") and is_known(path[:1]):
            path = f"{cwd or self.cwd}/{path}"
        if "/.." in path and self.places.local and is_known(path):  # ".." comes after links are followed
            folder, _, rest = path.rpartition("/..")
            path = f"{disk.real_path(folder + '/..')}{rest}" if rest[:1] in ("", "/") else path
        path = posixpath.normpath(path)[:_LONGEST_PATH]
        if path.startswith(("//", "/proc/")):
            path = _THROUGH_PROC.sub("", "/" + path.lstrip("/")).replace("/proc/self/cwd", self.cwd, 1)
        return self._through_links(path) if self.links else path

    def _through_links(self, path: str) -> str:
        """Follow a link that this action made."""
        folder = path
        while folder and folder not in self.links:
            folder = folder.rpartition("/")[0]
        return self.links[folder] + path[len(folder) :] if folder else path

    def place_of(self, path: str) -> Place:
        if path.startswith("/"):
            return self.places.of(shown(path))
        place = self.places.of(f"/{shown(path)}")  # under an unknown folder, only the name tells
        store = self.places.of(self.places.home + shown(path).removeprefix(UNKNOWN_PART))
        return place if place in _NOTABLE else store if store == "credentials" else ""

    def touch(
        self,
        kind: EffectKind,
        path: str,
        *,
        recursive: bool = False,
        data: str = "",
        every: bool = False,
        **fields: Any,
    ) -> list[tuple[str, Place]]:
        """Record an effect on a path, and on whatever it names through globs and links.

        A glob speaks for most of its matches, unless `every` one is wanted.
        """
        self.step()
        if not path or (self.script and path == "." and kind == "delete"):  # `dirname` of an unknown value
            return []
        found: dict[str, Name] = {}
        for cwd in (self.cwd, *self.other_cwds):
            target = self.absolute(path, cwd)
            named = found[target] = Name(target, self.place_of(target))
            if self.places.local and is_known(target):
                keeps_last_link = kind == "delete" and not path.endswith(("/", "/."))  # not what it names
                matched = self._matching(target) if is_glob(target) else []
                for other in other_names.of(
                    named, matched, kind, self.places, keeps_last_link=keeps_last_link
                ):
                    found.setdefault(other.path, other)
                if every and is_glob(target):
                    for other in self._every_match(target, matched):
                        found.setdefault(other.path, other)
        if kind == "delete" and self.git_steps:
            fields["git_steps"] = self.git_steps
        for target, place, glob in found.values():
            self.emit(kind, target, data=data, place=place, recursive=recursive, glob=glob, **fields)
        return [name[:2] for name in found.values()]

    def _every_match(self, glob: str, matched: list[disk.Entries]) -> Iterator[Name]:
        """On disk, behind links, and among this action's own files."""
        self.scan(len(self.effects))
        own = [one.target for one in self.effects if one.kind == "write" and not one.host]
        paths = [path for entries in matched for path in entries.paths()] + self._among(glob, own)
        for path in (*paths, *other_names.real_paths(matched, keeps_last_link=False)):
            self.step()
            yield Name(path, self.places.of(path), glob)

    def expand(self, pattern: str) -> list[str]:
        return [path for entries in self._matching(pattern) for path in entries.paths()]

    def _matching(self, pattern: str) -> list[disk.Entries]:
        """Each glob is listed once, though an action may both read and write its files."""
        if "**" in pattern:
            return []
        try:
            if pattern not in self._matched:
                self._matched[pattern] = list(map(_cleaned, disk.matching(pattern, self._glob_budget)))
            self._matches_left -= sum(len(entries.names) for entries in self._matched[pattern])
            if self._matches_left < 0:
                raise disk.TooLarge
            return self._matched[pattern]
        except disk.TooLarge:
            self.emit("opaque", pattern, why="names too many files to look through")
            return []

    def content(self, path: str) -> str | None:
        """What this action, or a download earlier in the session, put at an absolute path or a glob."""
        if not (self.files or self.context.downloads):
            return None
        if is_glob(path) and (names := self._among(path, (*self.files, *self.context.downloads))):
            return "\n".join(dict.fromkeys(self._put_at(name) or "" for name in names))
        return self._put_at(path)

    def _put_at(self, path: str) -> str | None:
        folder = path
        while folder:
            if (known := self.files.get(folder)) is not None:
                if folder == path:
                    return self._as_file(known, path, "")
                return self._as_file(only_marks(known), path, path[len(folder) :]) or None
            if not self.host and (url := self.context.downloads.get(folder)):
                return self.mark("download", url)
            folder = folder.rpartition("/")[0]
        return None

    def _as_file(self, text: str, path: str, rest: str) -> str:
        """After a tree is copied, a path in it holds the source's file, or else the one that was there."""
        for tree in self.marks.origins(text) if self.places.local else ():
            if tree.kind != "tree":
                continue
            source = tree.name + rest
            on_disk = next(filter(disk.is_file, (source, path) if rest else (source,)), None)
            versions = [self.mark("file", on_disk, self.place_of(on_disk))] if on_disk else []
            if source in self.files:  # written before the copy, or after it
                versions.append(self.files[source])
            if versions:
                text = text.replace(self.marks.mark(tree), "\n".join(dict.fromkeys(versions)))
        return text

    def _among(self, glob: str, names: Collection[str]) -> list[str]:
        self.scan(len(names))
        glob = shown(glob)
        start = literal_start(glob)
        near = [name for name in names if name.startswith(start)]
        self.scan(len(near) * _SCANS_PER_MATCH)
        return [name for name in near if matches(glob, name)]

    def read(self, path: str, stdin: str = UNKNOWN, *, recursive: bool = False) -> str:
        """The content of a file, as far as it is known. That of a folder includes the secrets in it."""
        text = self.read_unopened(path, stdin, recursive=recursive)
        is_command = len(self.argv) > 1  # a search tool names its files with `**` too, and is judged apart
        if self.places.local and (recursive or (is_command and "**" in path)):
            sources = [o.name for o in self.marks.origins(text) if o.kind == "tree" or "**" in o.name]
            text += "".join(self._secrets_in(source, recursive=recursive) for source in sources)
        return text

    def _secrets_in(self, source: str, *, recursive: bool) -> str:
        """Marks for the first secret file of each kind that a folder or a glob reaches."""
        if not source.startswith("/") or UNKNOWN_PART in source:
            return ""
        self.step()
        selection, first = selection_of(self.argv), dict[Place, str]()
        try:
            for path, place in folders.secret_files(
                source, selection, self.places, self._walk_budget, recursive=recursive
            ):
                first.setdefault(place, clean(path))
        except disk.TooLarge:  # it may hold any
            first.setdefault("key", source)
        return "".join(
            self.mark("file" if place == "key" else "credential", path, place)
            for place, path in first.items()
        )

    def read_unopened(self, path: str, stdin: str = UNKNOWN, *, recursive: bool = False) -> str:
        """As `read`, with no look into a folder. For a copy on this machine, and for a search."""
        if path in STANDARD_INPUT:
            return stdin
        if path.startswith("/dev/") and (socket := _SOCKET.match(path)):
            return self.download(f"tcp://{socket[1]}:{socket[2]}")
        if path.startswith("/dev/") and (path in self.files or path in ("/dev/null", "/dev/zero")):
            return self.files.get(path, "")
        texts = []
        for target, place in self.touch("read", path, recursive=recursive):
            known = self.content(target)
            texts.append(
                self.mark("tree" if recursive else "file", target, place) if known is None else known
            )
            if known:
                self.step(len(known))
        return "".join(dict.fromkeys(texts))  # one file, seen from two possible folders, is read once

    def write(self, path: str, data: str = UNKNOWN, *, append: bool = False, recursive: bool = False) -> None:
        if path.startswith("/dev/"):
            if socket := _SOCKET.match(path):
                self.send(f"tcp://{socket[1]}:{socket[2]}", data)
            elif sink := self.sinks.pop(path, None):
                sink(data)
                self.sinks[path] = sink
            if socket or path.startswith(("/dev/null", "/dev/std", "/dev/fd/", "/dev/tty")):
                return
        if data.endswith(ENDLESS) and not path.startswith("/dev/"):
            self.emit("configure", path, why="writes until the disk is full")
            data = UNKNOWN
        self.step(len(data))
        how: How = "append" if append else "replace" if self.may_exist(path) else "create"
        named = [self.absolute(path, cwd) for cwd in (self.cwd, *self.other_cwds)] if is_glob(path) else []
        new = self._new_part(data, named[0]) if named else ""
        for target, place in self.touch(
            "write", path, recursive=recursive, how=how, data=data, every=bool(new)
        ):
            # A match keeps what it held, since the glob may have been a quoted name.
            is_match = bool(named) and target not in named
            before = (self.content(target) or self.mark("file", target, place)) if append or is_match else ""
            if before:
                self.step(len(before) // _COPIED_PER_CHAR)
            added = new if is_match else data
            self.files[target] = f"{before}\n{added}" if append or (before and added) else before + added

    def _new_part(self, data: str, glob: str) -> str:
        """An edit through a glob gives each file its own content back, and not that of the others."""
        new = data.replace(self.content(glob) or "", "")
        if new != data or any(origin.name == glob for origin in self.marks.origins(data)):
            new = self.marks.without_matches(new, glob)
        return new if new.replace(UNKNOWN, "").strip() else ""

    def may_exist(self, path: str) -> bool:
        """Whether a file is at the path, or an earlier command of the action may have moved one there."""
        if not self.places.local:
            return True
        for cwd in (self.cwd, *self.other_cwds):
            target = self.absolute(path, cwd)
            if disk.modified(target) is not None or any(within(target, moved) for moved in self._moved_to):
                return True
            if is_glob(target) and ("**" in target or (is_known(target) and self._matching(target))):
                return True
        return False

    def move(self, path: str, destination: str) -> None:
        """The content lives on elsewhere. Call this first, and `moved_to` once the destination is written."""
        self.touch("delete", path, recursive=True, how="move", destination=self.absolute(destination))

    def moved_to(self, destination: str) -> None:
        self.scan(len(self._moved_to))
        self._moved_to.add(self.absolute(destination))

    def search(self, folder: str, names: str, pattern: str, *, hidden: bool) -> None:
        """A search is not a copy: it reads a protected file only if it would print a line of it."""
        if self.places.local:
            self.emit(
                "search", f"{self.absolute(folder).rstrip('/')}/**/{names}", pattern=pattern, recursive=hidden
            )

    def delete(self, path: str, *, recursive: bool = False) -> None:
        # The first character is the data, so that an unknown beginning has its origin.
        self.touch("delete", path, recursive=recursive, data=path[:1])

    # The network

    def connect(self, address: str) -> str:
        host = addresses.split(shown(address))[0]
        self.emit("connect", host, address=address)
        return host

    def send(self, address: str, data: str, *, credentials: str = "") -> None:
        """Contact a host with data, and with what authenticates us there."""
        host = self.connect(address)
        if data:
            self.emit("send", host, address=address, data=data)
        if not is_known(credentials):
            self.emit("authenticate", host, address=address, data=credentials)

    def download(self, address: str, data: str = "", *, credentials: str = "") -> str:
        in_address = only_marks(address) if is_known(address[:1]) else ""
        self.send(address, data, credentials=credentials + in_address)
        return self.mark("download", address)


def _cleaned(entries: disk.Entries) -> disk.Entries:
    if entries.folder.isascii() and "".join(entries.names).isascii():
        return entries
    return entries._replace(folder=clean(entries.folder), names=list(map(clean, entries.names)))
