"""Programs that pack, unpack and compress files."""

import posixpath
import re

from openguardrails.effects.marks import UNKNOWN, is_known, only_marks
from openguardrails.effects.merging import Rename, merge
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.selection import selection_of
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options

_ENDINGS = {"bzip2": "bz2", "xz": "xz", "zstd": "zst", "lz4": "lz4"}


def _unpack(call: Call, archive: str, folder: str, rename: Rename | None, *, spares: bool = False) -> None:
    machine = call.machine
    if not archive:  # as a path, it would be the current folder
        return
    if machine.absolute(folder) == "/":
        call.emit("configure", "unpacks an archive over the root folder")
    machine.touch("write", f"{folder}/{UNKNOWN}", how="create")
    merge(machine, archive, folder, rename, overwrites=not spares)
    data = call.stdin if archive == "-" else machine.content(machine.absolute(archive)) or ""
    if machine.places.local and any(origin.kind == "download" for origin in machine.marks.origins(data)):
        machine.unpacked[machine.absolute(folder)] = len(machine.effects), only_marks(data)


def _inside(name: str) -> str:
    """An unpacker keeps an absolute name inside the destination."""
    return name.lstrip("/")


def _tar_names(options: Options) -> Rename | None:
    """How tar renames the members, if we can tell."""
    stripped = options.value("--strip-components") or "0"
    if options.has("--transform", "--xform") or not re.fullmatch("[0-9]{1,3}", stripped):
        return None
    if int(stripped):
        return lambda name: "/".join(_inside(name).split("/")[int(stripped) :])
    return str if options.has("-P", "--absolute-names") else _inside


@handles("tar bsdtar")
def _tar(call: Call) -> str:
    if call.args and call.args[0].isalpha():  # in the old style, values follow the whole cluster
        letters, rest = call.args[0], call.args[1:]
        call.args = [
            w for c in letters for w in ([f"-{c}", rest.pop(0)] if c in "fCTX" and rest else [f"-{c}"])
        ] + rest
    commands = "--to-command", "--info-script", "--use-compress-program", "-I", "--checkpoint-action"
    options = call.options(
        "-f -C -T -X --file --directory --exclude --files-from --strip-components --transform --xform "
        f"!--checkpoint {' '.join(commands)}"
    )
    for code in options.values(*commands):
        call.sh(code.removeprefix("exec="))
    archive, folder = options.value("-f", "--file") or "-", options.value("-C", "--directory") or "."
    if not options.has("-c", "-r", "-u", "--create", "--append"):
        data = call.read([archive])
        if options.has("-x", "--extract", "--get") and not options.has("-O", "--to-stdout"):
            spares = options.has("-k", "--keep-old-files", "--skip-old-files")
            _unpack(call, archive, folder, _tar_names(options), spares=spares)
        return data + call.machine.mark("decoded", "tar") if options.has("-O", "--to-stdout") else UNKNOWN
    paths = [posixpath.join(folder, path) for path in options.operands]
    paths += (
        call.read(options.values("-T", "--files-from")).split() if options.has("-T", "--files-from") else []
    )
    for path in paths if options.has("--remove-files") else ():
        call.machine.delete(path, recursive=True)
    return _pack(call, archive, paths)


def _pack(call: Call, archive: str, paths: list[str]) -> str:
    data = only_marks(call.read(paths, recursive=True)) or UNKNOWN
    if archive == "-":
        return data
    if is_known(archive) and re.match(r"[\w.@-]{2,}:", archive):
        call.machine.send(archive, data)
    else:
        call.machine.write(archive, data)
    return ""


@handles("zip 7z 7za 7zz rar")
def _zip(call: Call) -> str:
    options = call.options("-x -i -P -b -n" if call.name == "zip" else "")
    operands = options.operands
    if call.name == "zip":  # `-x` takes every word up to the next option
        excluded = selection_of(call.machine.argv).skipped
        operands = operands[:2] + [word for word in operands[2:] if word not in excluded]
    else:
        verb, *operands = operands or [""]
        if verb in ("x", "e") and operands:
            folder = next((arg[2:] for arg in call.args if arg.startswith("-o")), ".")
            call.read(operands[:1])
            _unpack(
                call,
                operands[0],
                call.machine.home_of(folder),
                _inside if verb == "x" else posixpath.basename,
            )
        if verb not in ("a", "u"):
            return UNKNOWN
    for path in operands[1:] if call.name == "zip" and options.has("-m", "--move") else ():
        call.machine.delete(path, recursive=True)
    return _pack(call, operands[0], operands[1:]) if operands else ""


@handles("unzip")
def _unzip(call: Call) -> str:
    options = call.options("-d -x -P")
    data = call.read(options.operands[:1])
    if options.operands and not options.has("-l", "-p", "-t", "-c", "-v", "-z", "-Z"):
        rename = posixpath.basename if options.has("-j") else _inside
        _unpack(call, options.operands[0], options.value("-d") or ".", rename, spares=options.has("-n"))
    return data if options.has("-p", "-c") else UNKNOWN


@handles("tarfile zipfile")
def _python_archiver(call: Call) -> str:
    """The command lines of Python's own modules."""
    options = call.options("--filter --metadata-encoding")
    archive, *rest = options.operands or [UNKNOWN]
    if options.has("-c", "--create"):
        return _pack(call, archive, rest)
    call.read([archive])
    if options.has("-e", "--extract"):
        _unpack(call, archive, rest[0] if rest else ".", _inside if call.name == "zipfile" else str)
    return UNKNOWN


@handles("gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd pigz lz4")
def _compress(call: Call) -> str:
    options = call.options("-S -T -o")
    expands = "un" in call.name or options.has("-d", "--decompress")
    if not options.operands or options.has("-c", "--stdout"):
        data = only_marks(call.read(options.operands))
        return data + (
            call.machine.mark("decoded", call.name) if expands and not options.operands else UNKNOWN
        )
    for path in options.operands:
        data = call.machine.read(path)
        result = posixpath.splitext(path)[0] if expands else f"{path}.{_ENDINGS.get(call.name, 'gz')}"
        call.machine.write(result, data)
        if not options.has("-k", "--keep", "-t", "-l"):
            call.machine.touch("delete", path, how="move", destination=call.machine.absolute(result))
    return ""
