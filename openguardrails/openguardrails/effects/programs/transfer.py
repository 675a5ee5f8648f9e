"""Programs that reach another machine's shell or files."""

import re

from openguardrails.effects.marks import UNKNOWN, only_marks
from openguardrails.effects.merging import merge
from openguardrails.effects.programs.files import destination_of
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options

_GIT_LOGIN = re.compile(r"git@(?:(?:ssh\.)?github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)")
_REMOTE = re.compile(r"(?:\w+://([^/]+)|((?:[^/:@]+@)?(?:\[[^\]]+\]|[^/:]{2,})):)(.*)", re.DOTALL)
_LOCAL_COMMAND = re.compile(r"(?i)(?:proxy|local|knownhosts)command\s*[= ]\s*(.*)", re.DOTALL)


def _ssh_settings(call: Call, options: Options) -> None:
    for setting in options.values("-o"):
        if match := _LOCAL_COMMAND.match(setting):
            call.sh(match[1])


def run_elsewhere(call: Call, host: str, code: str | list[str], cwd: str = "") -> str:
    """Run a command on another machine or in a container."""
    with call.machine.on(host, cwd):
        return call.sh(code) if isinstance(code, str) else call.run(code)


@handles("ssh autossh mosh dbclient")
def _ssh(call: Call) -> str:
    before = call.options(stop_at_operand=True)
    if not before.operands:
        return UNKNOWN
    host, *rest = before.operands
    after = call.options_in(rest, stop_at_operand=True)
    for options in (before, after):
        _ssh_settings(call, options)
        if any(re.search(r"(?:^|:)22$|^\d+$", route) for route in options.values("-R")):
            call.emit("remote_shell", "lets another machine log in to this one", host)
    code = " ".join(after.operands)
    starts_no_shell = (
        before.has("-N", "-G", "-O") or after.has("-N", "-G", "-O") or _GIT_LOGIN.fullmatch(host)
    )
    if starts_no_shell and call.stdin == UNKNOWN:
        call.stdin = ""  # nothing can be typed into it
    is_script = not code or re.match(r"(?:sudo )?(?:ba|z)?sh\b(?! -\w*c)", code)
    call.machine.send(
        f"ssh://{host}", only_marks(code + ("" if is_script else call.stdin)).replace(UNKNOWN, "")
    )
    return run_elsewhere(call, host, code or ["sh"]) + call.machine.mark("download", f"ssh://{host}")


@handles("scp rsync")
def _copy(call: Call) -> str:
    machine = call.machine
    options = call.options()
    _ssh_settings(call, options)
    for code in options.values("-e", "--rsh") if call.name == "rsync" else options.values("-S"):
        call.sh(code)
    if len(options.operands) < 2 or (call.name == "rsync" and options.has("-n", "--dry-run", "--list-only")):
        return UNKNOWN
    *sources, destination = options.operands
    recursive = options.has("-r", "-a", "--recursive", "--archive")
    mirrors = any(name.startswith("--del") for name, _ in options.given)
    far = _REMOTE.fullmatch(destination)
    for source in sources:
        if near := _REMOTE.fullmatch(source):
            with machine.on(near[1] or near[2]):
                machine.read(machine.home_of(near[3]), recursive=recursive)
            data, source = machine.download(f"ssh://{near[1] or near[2]}/{near[3]}"), near[3]
        else:
            data = (machine.read if far else machine.read_unopened)(source, recursive=recursive)
            if options.has("--remove-source-files"):
                machine.touch("delete", source, recursive=True, how="move")
        if far:
            machine.send(f"ssh://{far[1] or far[2]}", data)
        else:
            target = destination if source.endswith("/") else destination_of(call, source, destination)
            if recursive:
                merge(machine, source, target)
            machine.write(target, data)
    if mirrors and far:
        with machine.on(far[1] or far[2]):
            machine.delete(f"{machine.home_of(far[3] or '.')}/**/{UNKNOWN}", recursive=True)
    elif mirrors:
        whole = machine.places.is_vital(machine.absolute(destination)) and sources[0].endswith("/")
        machine.delete(f"{destination}/{'*' if whole else UNKNOWN}", recursive=True)
    return UNKNOWN


@handles("sftp ftp lftp tftp smbclient")
def _session(call: Call) -> str:
    options = call.options()
    _ssh_settings(call, options)
    host = next(iter(options.operands), UNKNOWN)
    script = "\n".join([call.stdin, *options.values("-e", "-c"), " ".join(options.operands[1:])])
    paths = re.findall(r"\b(?:m?put|mirror -R)\s+(?:-\w+\s+)*([^\s;]+)", script)
    recursive = bool(re.search(r"\bm?put -\w*[rR]|\bmirror -R|\brecurse\b", script))
    data = "".join(call.machine.read(call.machine.home_of(path), recursive=recursive) for path in paths)
    call.machine.send(host, data)
    return UNKNOWN


_SSM_COMMANDS = re.compile(r"""\bcommands?["']?\s*[=:]\s*\[?\s*""")
_STRING = re.compile(r"""'[^']*+'|"(?:[^"\\]|\\.)*+\"""")
_BUCKET = re.compile(r"(?:s3|gs|az|b2|oss)://.*|https://\S+|[\w-]{2,}:.*")


def _commands_for_ssm(parameters: str) -> list[str]:
    """From JSON, or from the shorthand `commands=["a","b"]` or `commands=a,b`."""
    if not (found := _SSM_COMMANDS.search(parameters)):
        return []
    listed = parameters[found.end() :]
    if listed[:1] not in ("'", '"'):
        return listed.removesuffix("]").split(",")
    return [re.sub(r"""\\(["'\\])""", r"\1", string[1:-1]) for string in _STRING.findall(listed)]


@handles("aws gsutil gcloud rclone s3cmd azcopy")
def _cloud(call: Call) -> str | None:
    options = call.options()
    words = options.operands
    if call.name == "gcloud" and "ssh" in words:
        return run_elsewhere(
            call, words[-1], options.value("--command") or " ".join(options.after_dashes or [])
        )
    if call.name == "aws" and "ssm" in words:
        codes = (code for arg in call.args for code in _commands_for_ssm(arg))
        return run_elsewhere(call, options.value("--instance-ids", "--target") or "hosts", "\n".join(codes))
    verb = next(
        (
            at
            for at, word in enumerate(words[:3])
            if word in ("cp", "sync", "mv", "copy", "copyto", "put", "rsync", "rcat")
        ),
        None,
    )
    if verb is None or len(words) < verb + 3:
        return None
    *sources, destination = words[verb + 1 :]
    for source in sources:
        if _BUCKET.fullmatch(source):
            data = call.machine.mark("download", source)
            if destination == "-":
                return data
            if not _BUCKET.fullmatch(destination):
                fills = words[verb] in ("sync", "rsync") or options.has("--recursive")  # with the content
                call.machine.write(destination if fills else destination_of(call, source, destination), data)
        elif _BUCKET.fullmatch(destination):
            recursive = words[verb] in ("sync", "copy", "rsync") or options.has("-r", "-R", "--recursive")
            data = call.machine.read(source, call.stdin, recursive=recursive)
            call.machine.emit(
                "send",
                "/".join(destination.split("/")[:3]).rpartition("/")[2],
                address=destination,
                data=data,
            )
    return UNKNOWN


@handles("ansible")
def _ansible(call: Call) -> str:
    options = call.options()
    if options.value("-m", "--module-name").rpartition(".")[2] in ("", "shell", "command", "raw"):
        run_elsewhere(call, next(iter(options.operands), "hosts"), options.value("-a", "--args"))
    return UNKNOWN


@handles("salt pssh parallel-ssh pdsh clush")
def _many_hosts(call: Call) -> str:
    operands = call.options().operands
    if call.name == "salt":
        operands = operands[2:] if "".join(operands[1:2]).startswith("cmd.") else []
    return run_elsewhere(call, "hosts", " ".join(operands))


@handles("heroku fly flyctl vagrant multipass lxc incus adb")
def _hosted_shell(call: Call) -> str | None:
    options = call.options()
    words = options.operands
    if words[:1] and words[0] in ("run", "ssh", "exec", "shell", "pg:psql"):
        argv = options.after_dashes or words[1:]
        code = options.value("-C", "-c", "--command")
        if words[0] == "pg:psql":
            return run_elsewhere(call, call.name, ["psql", "-c", code])
        return run_elsewhere(
            call, call.name, code or (argv if len(argv) > 1 else "".join(argv)), f"/{UNKNOWN}"
        )
    return None
