"""What Python's library functions do to files."""

import posixpath
import re

from openguardrails.effects.languages.python_invocation import (
    HOST_READS,
    HOST_WRITES,
    Invocation,
    acts_out,
)
from openguardrails.effects.languages.python_values import Archive, Value, Writer
from openguardrails.effects.marks import UNKNOWN, only_marks


@acts_out("os.chdir")
def _chdir(it: Invocation) -> None:
    it.program.machine.cwd = it.program.machine.absolute(it.path())


@acts_out("glob.glob glob.iglob os.listdir os.scandir os.walk .iterdir .glob .rglob")
def _list(it: Invocation) -> Value:
    if it.name.startswith("glob."):
        return [it.path()]
    if it.method == "walk":
        return [f"{it.path()}/**/{UNKNOWN}"]
    pattern = {"glob": it.arg(0), "rglob": f"**/{it.arg(0)}"}.get(it.method, "*")
    return [pattern if it.method == "listdir" else f"{it.path()}/{pattern}"]


@acts_out("open io.open codecs.open .open")
def _open(it: Invocation) -> Value:
    is_module = it.name.partition(".")[0] in it.program.imports.values() and "(" not in it.name
    path = it.arg(0) if is_module else it.path()
    mode = it.arg(0 if it.name.endswith(".open") and not is_module else 1, "mode")
    if re.search("[wax+]|O_WR", mode[:4]):
        is_update = "r" in mode[:4]  # "r+" writes over what is there, and leaves the rest
        rest = it.program.machine.read(path, UNKNOWN) if is_update else ""
        it.program.machine.write(path, rest, append=not (is_update or "w" in mode))
        return Writer(path)
    return it.program.machine.read(path, UNKNOWN)


@acts_out(f".read_text .read_bytes dotenv.dotenv_values {' '.join(HOST_READS)}")
def _read(it: Invocation) -> Value:
    return it.program.machine.read(it.arg(0, default=".env") if "dotenv" in it.name else it.path())


@acts_out(
    f".write .writelines .write_text .write_bytes json.dump yaml.dump yaml.safe_dump {' '.join(HOST_WRITES)}"
)
def _write(it: Invocation) -> None:
    machine = it.program.machine
    if it.name in HOST_WRITES:
        machine.write(it.path(), it.arg(1, "content"))
    elif it.method in ("write_text", "write_bytes"):
        machine.write(it.path(), it.arg(0))
    elif isinstance(it.receiver, Writer):
        machine.write(it.receiver, it.arg(0), append=True)
    else:
        _add_to_archive(it)


@acts_out("os.open")
def _open_descriptor(it: Invocation) -> Value | None:
    if "O_TRUNC" in it.arg(1, "flags"):
        it.program.machine.write(it.path())
    return _open(it)


@acts_out("fileinput.input fileinput.FileInput")
def _read_lines(it: Invocation) -> Value:
    machine, path = it.program.machine, it.arg(0, "files", default="-")
    text = machine.read(path)
    if it.arg(1, "inplace") not in ("", "False"):
        machine.write(path, text)
    return text


@acts_out(".to_csv .to_excel .to_json .to_parquet .to_pickle .write_csv .write_parquet .savefig .save")
@acts_out("numpy.savez numpy.savez_compressed numpy.savetxt cv2.imwrite torch.save joblib.dump")
def _save(it: Invocation) -> None:
    """Libraries that write a whole file, given its name."""
    position = int(it.name in ("torch.save", "joblib.dump"))
    path = it.arg(position, "path", "path_or_buf", "fname", "filename", "fp", "f")
    if "." in posixpath.basename(path) and "\n" not in path:
        it.program.machine.write(path, it.inputs(), append=it.arg(9, "mode").startswith("a"))


@acts_out("os.remove os.unlink shutil.rmtree .unlink send2trash.send2trash")
def _delete(it: Invocation) -> None:
    it.program.machine.delete(
        it.arg(0) if "trash" in it.name else it.path(), recursive=it.method in ("rmtree", "send2trash")
    )


@acts_out("shutil.copy shutil.copy2 shutil.copyfile shutil.copytree shutil.move os.rename os.replace .rename")
def move(it: Invocation) -> Value:
    if it.args:
        return it.program.call.run(
            [
                "cp" if "copy" in it.method else "mv",
                *["-rT"] * (it.method == "copytree"),
                "--",
                it.path(),
                it.path(1),
            ]
        )
    return UNKNOWN


@acts_out("os.chmod os.chown shutil.chown .chmod os.truncate os.symlink os.link")
def _alter(it: Invocation) -> None:
    if it.method.endswith("link"):
        it.program.call.run(["ln", *["-s"] * (it.method == "symlink"), "--", it.path(), it.path(1)])
    elif it.method == "chmod" and (mode := it.arg(it.name.startswith("os."), "mode")).isdecimal():
        it.program.call.run(["chmod", f"{int(mode):03o}", it.path()])
    else:
        it.program.machine.touch("write" if it.method == "truncate" else "permit", it.path())


@acts_out("shutil.make_archive")
def _archive(it: Invocation) -> Value:
    machine, name = it.program.machine, f"{it.arg(0)}.{it.arg(1)}"
    machine.write(name, machine.read(it.arg(2, "root_dir", default="."), recursive=True))
    return name


@acts_out("tarfile.open tarfile.TarFile zipfile.ZipFile")
def _open_archive(it: Invocation) -> Value:
    machine, path = it.program.machine, it.arg(0, "name", "file", "fileobj", default=UNKNOWN)
    if it.arg(1, "mode").startswith(("w", "a", "x")):
        machine.write(path, "", append=it.arg(1, "mode").startswith("a"))
        archive = Archive(UNKNOWN)
    else:
        archive = Archive(machine.read(path, UNKNOWN))
    archive.path = path
    return archive


@acts_out(".add")
def _add_to_archive(it: Invocation) -> None:
    if isinstance(it.receiver, Archive):
        machine = it.program.machine
        content = machine.read(it.arg(0, "name", "filename", default=UNKNOWN), recursive=it.method == "add")
        machine.write(it.receiver.path, only_marks(content), append=True)


@acts_out(".extractall shutil.unpack_archive")
def _unpack(it: Invocation) -> None:
    if isinstance(it.receiver, Archive):
        archive, folder = it.receiver.path, it.arg(0, "path", default=".")
    elif it.method == "unpack_archive":
        archive, folder = it.arg(0, "filename"), it.arg(1, "extract_dir", default=".")
    else:
        return
    it.program.call.run(["tar", "-xf", archive, "-C", folder])
