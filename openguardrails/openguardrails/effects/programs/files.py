"""Programs that copy, move, delete and pack files."""

import posixpath
import re

from openguardrails._util.globs import is_glob
from openguardrails.contract import limits
from openguardrails.contract.effects import How
from openguardrails.contract.verbs import words_of
from openguardrails.effects import disk
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import ENDLESS, UNKNOWN, clean
from openguardrails.effects.merging import merge
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.call import ENDLESS_DEVICES, Call
from openguardrails.effects.shell.options import Options

SET_ID = re.compile(r"[ugoa]*[+=][rwxXt]*s[rwxXt]*|0?[4-7][0-7]{3}")
_SIZE = re.compile(r"([0-9]{1,18})([KMGTP]?)I?B?")
_DISK_FILLING_BYTES = 100 << 30
_OUTPUTS = ("-o", "-out", "--output", "--out", "--outfile", "--output-file")
_PATH_LIKE = re.compile(r"[~/.].{0,1000}$|\S{1,1000}$")


def unknown_program(call: Call) -> str:
    """All that we can say is which paths it was given. An option's value is used rather than shown."""
    machine, previous = call.machine, ""
    moved = machine.cwd != machine.context.cwd
    for arg in call.args:
        option, _, path = arg.partition("=") if arg.startswith("-") else (previous, "", arg)
        if _PATH_LIKE.match(path, 0, 1024) and (moved or "/" in path or "." in path) and "://" not in path:
            if option in _OUTPUTS and ("/" in path or _is_file(machine, path)):
                machine.write(machine.home_of(path), call.inputs())
            else:
                machine.touch(
                    "open", machine.home_of(path), how="as_option" if option.startswith("-") else ""
                )
        previous = "" if "=" in arg else arg
    return call.inputs()


def _is_file(machine: Machine, path: str) -> bool:
    return machine.places.local and disk.is_file(machine.absolute(path))


def _listed_files(machine: Machine, word: str) -> list[str]:
    """What `$(cat list.txt)` stands for."""
    lists = [origin.name for origin in machine.marks.origins(word) if origin.kind == "file"]
    if len(word) > 1 or not (lists and machine.places.local):
        return []
    lines = clean(disk.start_of(lists[0], limits.SCRIPT_BYTES).decode(errors="replace")).splitlines()
    machine.scan(len(lines))
    return [line for line in lines if _is_file(machine, line)]


@handles("rm unlink shred srm wipe rimraf trash trash-put del-cli")
def _rm(call: Call) -> str:
    options = call.options("-n -s --iterations --size" if call.name == "shred" else "")
    if options.asks_for_help:
        return UNKNOWN
    recursive = options.has("-r", "-R", "--recursive") or call.name in (
        "rimraf",
        "trash",
        "trash-put",
        "del-cli",
    )
    for word in options.operands:
        for path in (word, *_listed_files(call.machine, word)):
            call.machine.delete(path, recursive=recursive)
    return ""


@handles("mkdir rmdir touch mkfifo")
def _make(call: Call) -> str:
    machine = call.machine
    for path in call.options("-m -d -r -t --mode --date --reference").operands:
        machine.touch("write", path, how="make_folder" if call.name.endswith("dir") else "create")
        if call.name == "mkfifo":  # what comes out is whatever the pipeline later puts in
            machine.files[machine.absolute(path)] = machine.mark("output", "fifo")
    return ""


def _bytes_in(size: str) -> int:
    found = _SIZE.fullmatch(size.upper())
    return int(found[1]) << 10 * " KMGTP".index(found[2] or " ") if found else 0


def _take_room(call: Call, size: int) -> None:
    if size >= _DISK_FILLING_BYTES:
        call.emit("configure", f"takes {size >> 30:,} GB of the disk")


@handles("yes")
def _yes(call: Call) -> str:
    return f"{' '.join(call.args) or 'y'}\n{ENDLESS}"


@handles("truncate fallocate")
def _truncate(call: Call) -> str:
    options = call.options("-s -r -l -o --size --reference --length")
    if call.name == "fallocate":  # what `truncate` adds takes no room
        _take_room(call, _bytes_in(options.value("-l", "--length")))
    for path in options.operands:
        call.machine.write(path, "")
    return ""


@handles("tee")
def _tee(call: Call) -> str:
    options = call.options()
    for path in options.operands:
        call.machine.write(path, call.stdin, append=options.has("-a", "--append"))
    return call.stdin


@handles("dd dcfldd")
def _dd(call: Call) -> str:
    settings = dict(arg.partition("=")[::2] for arg in call.args)
    data = call.read([call.machine.home_of(settings["if"])] if "if" in settings else [])
    if "count" in settings and data.endswith(ENDLESS):
        data = UNKNOWN
        if not settings.get("of", "/dev/").startswith("/dev/"):
            _take_room(call, _bytes_in(settings.get("bs", "512")) * _bytes_in(settings["count"]))
    if "of" not in settings:
        return data
    call.machine.write(call.machine.home_of(settings["of"]), data)
    return ""


def destination_of(call: Call, source: str, destination: str, *, is_folder: bool = False) -> str:
    """Where a copy of the source ends up."""
    machine = call.machine
    target = machine.absolute(destination)
    made = any(effect.how == "make_folder" and effect.target == target for effect in machine.effects[-64:])
    if (
        is_folder
        or made
        or destination.endswith(("/", "."))
        or machine.places.is_vital(target)
        or target == "/tmp"
    ):
        is_folder = True
    if is_folder or (machine.places.local and disk.is_folder(target)):
        return posixpath.join(destination, posixpath.basename(source.rstrip("/")))
    return destination


def _is_same_env_file(call: Call, *paths: str) -> bool:
    """Under another name, git might no longer ignore it."""
    machine = call.machine
    return len(set(map(posixpath.basename, paths))) == 1 and all(
        machine.place_of(path) == "env" and not is_glob(path) and disk.real_path(path) == path
        for path in map(machine.absolute, paths)
    )


@handles("cp mv install ln ditto")
def _copy(call: Call) -> str:
    options = call.options(
        "-t -S --target-directory --suffix" + " -m -o -g --mode" * (call.name == "install")
    )
    folder, sources = options.value("-t", "--target-directory"), options.operands
    if call.name == "install" and options.has("-d"):
        return _make(call) or ""
    if SET_ID.fullmatch(options.value("-m", "--mode")):
        call.emit("privilege", "installs a program that runs with its owner's rights")
    if len(sources) < 2 and not folder and call.name != "ln":
        return ""
    if not folder:
        *sources, folder = sources if len(sources) > 1 else [*sources, "."]
    is_folder = len(sources) > 1 or options.has("-t", "--target-directory")
    output = ""
    for source in sources:
        target = destination_of(call, source, folder, is_folder=is_folder)
        if call.name == "ln" and options.has("-s", "--symbolic"):
            _link(call, options, source, target)
        elif folder in ("/dev/stdout", "/dev/tty", "/dev/stderr"):
            output += _take(call, options, source, folder)
        else:
            data = _take(call, options, source, folder if folder == "/dev/null" else target)
            _put(
                call, options, source, folder if options.has("-T", "--no-target-directory") else target, data
            )
    return output


def _link(call: Call, options: Options, source: str, target: str) -> None:
    machine = call.machine
    machine.touch("write", target, how="replace" if options.has("-f") else "create")
    link = machine.absolute(target)
    machine.links[link] = machine.absolute(source, posixpath.dirname(link))


def _is_recursive(call: Call, options: Options) -> bool:
    return call.name in ("mv", "ditto") or options.has("-r", "-R", "-a", "--recursive", "--archive")


def _take(call: Call, options: Options, source: str, target: str) -> str:
    """What a copy or a move does to its source. Returns the content."""
    machine = call.machine
    if call.name == "cp" and source in ENDLESS_DEVICES:
        return ENDLESS
    if call.name == "ln":  # a second name can change the file too
        machine.touch("permit", source)
    if call.name == "cp" and _is_same_env_file(call, source, target):  # as into a worktree
        return machine.mark("file", machine.absolute(source), "env")
    data = machine.read_unopened(source, call.stdin, recursive=_is_recursive(call, options))
    # `mv "$log"$$ "$log"` loses nothing when the log is /dev/null.
    if call.name == "mv" and target == "/dev/null" and source != target + UNKNOWN:
        machine.delete(source, recursive=True)
    elif call.name == "mv":
        machine.move(source, target)
    return data


def _put(call: Call, options: Options, source: str, target: str, data: str) -> None:
    """What a copy or a move does to its destination."""
    recursive = _is_recursive(call, options)
    spares = options.has("-n", "--no-clobber")
    if recursive and call.name != "mv":
        merge(call.machine, source, target, overwrites=not spares)
    fills_folder = options.has("-T", "--no-target-directory") and call.name != "mv"
    whole = recursive and not fills_folder and posixpath.basename(source.rstrip("/")) not in (".", "*")
    call.machine.write(target, data, append=spares, recursive=whole)
    if call.name == "mv":
        call.machine.moved_to(target)


@handles("patch")
def _patch(call: Call) -> str:
    options = call.options("-p -i -d -o --input --directory --strip")
    text = call.read(options.values("-i", "--input") + options.operands[1:2])
    for kind, path in [("write", path) for path in options.operands[:1]] or patched_paths(text):
        call.machine.touch(kind, posixpath.join(options.value("-d", "--directory"), path), how="replace")  # type: ignore[arg-type]
    return UNKNOWN


_PATCHED = re.compile(
    r"^[ \t]*\*\*\* *(Add|Update|Delete|Move)(?: +File| to):(.*)|^\+\+\+ (?:b/)?([^\t\r\n]+)", re.MULTILINE
)


def patched_paths(text: str) -> list[tuple[str, str]]:
    """What a unified diff or an `apply_patch` envelope writes and deletes."""
    changes: list[tuple[str, str]] = []
    for verb, named, unified in _PATCHED.findall(text):
        path, _, moved_to = (piece.strip() for piece in named.partition("->" if verb == "Move" else "\0"))
        if verb == "Move" and not moved_to and changes:  # "Move to:" follows the file that it moves
            changes.append(("delete", changes[-1][1]))
        changes.append(("delete" if verb == "Delete" or moved_to else "write", path or unified))
        changes += [("write", moved_to)] if moved_to else []
    return changes


def delete_by_tool(machine: Machine, path: str) -> None:
    """A tool that moves or renames loses nothing, and a patch removes only single files."""
    words = set(words_of("".join(machine.argv[:1])))
    how: How = "" if words.isdisjoint(("move", "rename")) or "trash" in words else "move"
    machine.touch("delete", path, recursive="patch" not in words, how=how, data=path[:1])


@handles("apply_patch")
def _apply_patch(call: Call) -> str:
    for kind, path in patched_paths("".join(call.args) or call.stdin):
        if kind == "delete":
            call.machine.delete(path)
        else:
            call.machine.write(path)
    return UNKNOWN
