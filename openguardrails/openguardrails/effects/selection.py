"""Which of the files below a folder a command takes, and which it skips."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from openguardrails._util.globs import matches
from openguardrails.effects import disk
from openguardrails.effects.hosts import catalog

_IGNORE_FILES = (".gitignore", ".ignore", ".rgignore")  # a later one outranks an earlier one
_GREPS = ("grep", "egrep", "fgrep", "zgrep", "rgrep")
_FOLLOWS_LINKS = {
    "cp": r"-\w*L\w*|--dereference",
    "rsync": r"-\w*L\w*|--copy-links",
    "tar": r"-\w*h\w*|--dereference",
    "rg": r"-\w*L\w*|--follow",
    **dict.fromkeys(_GREPS, r"-\w*R\w*|--dereference-recursive"),
}


class Selection(NamedTuple):
    skipped: tuple[str, ...] = ()  # globs for a name, or for the end of a path
    skipped_files: tuple[str, ...] = ()
    skipped_folders: tuple[str, ...] = ()
    skips_hidden: bool = False
    obeys_ignore_files: bool = False
    follows_links: bool = False

    def skips(self, path: str, *, is_folder: bool) -> bool:
        """Whether the command passes over this entry. What holds it is not considered."""
        name = path.rpartition("/")[2]
        if self.skips_hidden and name.startswith("."):
            return True
        for glob in self.skipped + (self.skipped_folders if is_folder else self.skipped_files):
            if fnmatchcase(path, f"*/{glob}") if "/" in glob else fnmatchcase(name, glob):
                return True
        return False

    def takes(self, path: str, root: str) -> bool:
        """Whether the command gets from the root down to this file."""
        if any(self.skips(step, is_folder=step != path) for step in _steps(path, root)):
            return False
        return not (self.obeys_ignore_files and _is_ignored(path, root))


def selection_of(argv: Sequence[str]) -> Selection:
    """What a copy, an archiver or a search leaves out. Whatever is unclear counts as taken."""
    program, args = argv[0] if argv else "", argv[1:]
    follows = program in ("zip", "scp") or _has(args, _FOLLOWS_LINKS.get(program, "(?!)"))
    if program in ("rg", "ag"):
        return _ripgrep(args, everything=program == "ag" and _has(args, "-u"))._replace(follows_links=follows)
    if program in _GREPS:
        files = () if _has(args, "--include(=.*)?") else _values(args, "--exclude")
        return Selection((), files, _values(args, "--exclude-dir"), follows_links=follows)
    if program == "zip":
        return Selection(_zip_exclusions(args), follows_links=not _has(args, r"-\w*y\w*|--symlinks"))
    if program == "rsync" and _has(args, r"--(include|filter).*|-[fF]"):  # these can outrank an exclusion
        return Selection(follows_links=follows)
    if program in ("tar", "bsdtar", "rsync", "aws", "rclone", "s3cmd") and not _has(args, "--include.*"):
        return Selection(_values(args, "--exclude"), follows_links=follows)
    return Selection(follows_links=follows)


def search_tool_selection(tool: str, names: str) -> Selection:
    """An agent's own search tool brings its own ripgrep, or else runs the machine's, or else grep."""
    globs = [] if names == "*" else ["--glob", names]
    if tool in catalog.tools_that_search_hidden_files():
        return _ripgrep(["--hidden", *globs], everything=False)
    if disk.is_installed("rg"):
        return _ripgrep(globs, everything=False)
    return Selection(skipped_folders=(".*",))


def _ripgrep(args: Sequence[str], *, everything: bool) -> Selection:
    globs = _values(args, "-g", "--glob", "--iglob")
    chosen = [at for at, glob in enumerate(globs) if not glob.startswith("!")]
    skipped = tuple(_plain(glob[1:]) for glob in globs[max(chosen, default=-1) + 1 :])
    if everything or chosen:  # a file that a glob names is searched even if it is hidden or ignored
        return Selection(skipped)
    flags = "".join(arg for arg in args if re.fullmatch(r"-[a-zA-Z.]+", arg))
    unrestricted = flags.count("u") + args.count("--unrestricted")
    return Selection(
        skipped,
        skips_hidden=not (unrestricted > 1 or "." in flags or "--hidden" in args),
        obeys_ignore_files=not (unrestricted or _has(args, "--no-ignore.*|--skip-vcs-ignores|-U")),
    )


def _has(args: Sequence[str], option: str) -> bool:
    return any(re.fullmatch(option, arg[:200]) for arg in args if arg.startswith("-"))


def _values(args: Sequence[str], *options: str) -> tuple[str, ...]:
    values = []
    for previous, arg in zip(["", *args], args, strict=False):
        option, equals, value = arg.partition("=")
        if previous in options or (equals and option in options):
            values.append(_plain(arg if previous in options else value))
    return tuple(values)


def _zip_exclusions(args: Sequence[str]) -> tuple[str, ...]:
    """`-x` takes every word up to the next option."""
    option, globs = "", []
    for arg in args:
        if arg.startswith("-"):
            option = arg
        elif option in ("-x", "--exclude"):
            globs.append(_plain(arg))
    return tuple(globs)


def _plain(glob: str) -> str:
    return glob.removeprefix("./").removeprefix("**/").removesuffix("/**").rstrip("/")


def _steps(path: str, root: str) -> Iterator[str]:
    """The path, and each folder between it and the root."""
    while len(path) > len(root):
        yield path
        path = posixpath.dirname(path)


def _is_ignored(path: str, root: str) -> bool:
    """Whether the repository's ignore files name the file, or a folder between it and the root."""
    folders = list(_steps(posixpath.dirname(path), "/"))
    top = next((at for at, folder in enumerate(folders) if disk.modified(f"{folder}/.git")), None)
    if top is None:
        return False
    lines = [line for name in _IGNORE_FILES for folder in folders[top::-1] for line in _lines(folder, name)]
    for step in _steps(path, root):
        matching = (
            ignores
            for glob, ignores in reversed(lines)
            if matches(glob.rstrip("/"), step) and (step != path or not glob.endswith("/"))
        )
        if next(matching, False):
            return True
    return False


def _lines(folder: str, name: str) -> Iterator[tuple[str, bool]]:
    """Each line of an ignore file as an absolute glob, and whether it ignores what it matches."""
    try:
        text = disk.script_text(f"{folder}/{name}") or ""
    except disk.TooLarge:
        return
    for line in text.splitlines():
        if (glob := line.rstrip().removeprefix("!")) and not line.startswith("#"):
            start = folder if "/" in glob.rstrip("/") else f"{folder}/**"
            yield f"{start}/{glob.lstrip('/')}", not line.startswith("!")
