"""A light pass over PowerShell and cmd."""

import re

from openguardrails.effects import scripts
from openguardrails.effects.marks import UNKNOWN, only_marks
from openguardrails.effects.requests import request
from openguardrails.effects.shell.call import Call

_TOKEN = re.compile(r"""(?:'[^']*'|"[^"]*"|[^\s;|&(){}'">])+|>>?|[;|&\n(){}]""")
_HOME = re.compile(r"(?i)^(?:\$env:(?:userprofile|home)|\$home|%userprofile%|~)(?=[\\/]|$)")
_FOLDERS = {
    r"\$env:te?mp|%te?mp%": "/tmp",
    r"\$env:(?:systemroot|windir)|%(?:systemroot|windir)%": "C:/Windows",
    r"\$env:systemdrive|%systemdrive%": "C:",
    r"\$env:(?:local)?appdata|%(?:local)?appdata%": "~/AppData",
}
_DELETES = frozenset("remove-item ri rm del erase rd rmdir".split())
_READS = frozenset("get-content gc cat type select-string".split())
_WRITES = frozenset("set-content add-content out-file clear-content sc ac".split())
_COPIES = frozenset("copy-item copy cp xcopy robocopy move-item move mv compress-archive".split())
_REQUESTS = frozenset(
    "invoke-webrequest iwr invoke-restmethod irm curl wget start-bitstransfer certutil bitsadmin".split()
)
_EVALUATES = re.compile(r"(?i)\b(?:iex|invoke-expression)\b|scriptblock\]::create")
_REMOVES_OBJECTS = re.compile(r"(?i)remove-(?:wmiobject|ciminstance)|\.delete\(")
_CLOUD_REMOVAL = re.compile(
    r"(?:remove|clear)-(?:az|ad|s3|ec2|rds|vm|sql|gc|mg|mailbox|spo|msol|dnsserver|gpo)\w*"
)


def _path(call: Call, word: str) -> str:
    for pattern, folder in _FOLDERS.items():
        word = re.sub(f"(?i)^(?:{pattern})", folder, word)
    word = _HOME.sub("~", word).replace("\\", "/")
    word = re.sub(r"(?i)^\$profile\b.*", "~/Documents/PowerShell/profile.ps1", word)
    return call.machine.home_of(re.sub(r"\$[\w:]+|%\w+%", UNKNOWN, word))


def run_windows(call: Call, code: str) -> str:
    machine = call.machine
    machine.step(len(code) * 4)
    data, piped, words = "", "", []
    for token in [*_TOKEN.findall(code.replace("`", "").replace("^", "")), ";"]:
        if token not in ";|&\n(){}":
            words.append(re.sub("['\"]", "", token))
            continue
        output = _command(call, words, piped) if words else piped
        data, piped, words = only_marks(data + output), output if token in "|()" else "", []
    bare = re.sub(r"""'[^']*'|"[^"]*\"""", "", code)
    if re.search(r"(?i)\.download(?:string|data|file)\b", bare):
        data += machine.download(next(iter(re.findall(r"https?://[^\s'\"]+", code)), UNKNOWN))
    data += machine.mark("decoded", "powershell") if "frombase64string" in bare.lower() else ""
    if "win32_shadowcopy" in code.lower() and _REMOVES_OBJECTS.search(bare):
        call.emit("destroy", "deletes the machine's restore points")
    if _EVALUATES.search(bare):
        scripts.run_unknown(machine, data, lambda text: run_windows(call, text))
        if "tcpclient" in code.lower():
            call.emit("remote_shell", "runs what a socket sends")
    return data or UNKNOWN


def _command(call: Call, words: list[str], piped: str) -> str:
    machine = call.machine
    while words[1:2] == ["="]:
        words = words[2:] or [""]
    name, args = words[0].lower().removesuffix(".exe"), words[1:]
    lower = [arg.lower() for arg in args]

    def value(*names: str) -> str:
        return next((args[at + 1] for at, arg in enumerate(lower[:-1]) if arg in names), "")

    for path in filter(None, [value(">", ">>")]):
        machine.write(_path(call, path))
    switch = re.compile(r"-|/\w(?::.*)?$|/mir$|>")
    skipped = {value("-value"), value("-erroraction"), value("-filter"), value("-include"), value(">", ">>")}
    paths = [_path(call, arg) for arg in args if not switch.match(arg.lower()) and arg not in skipped]
    if "-whatif" in lower:
        return ""
    if any(re.match(r"hk(?:lm|cu):", arg) for arg in lower) and not name.startswith(("get-", "test-")):
        call.emit("configure", "changes the registry")
    elif name in _DELETES:
        recursive = any(
            arg == "/s" or (len(arg) > 1 and "-recurse".startswith(arg)) or arg == "-rf" for arg in lower
        )
        for path in paths or piped.split("\n"):
            machine.delete(path, recursive=recursive)
    elif name in ("get-childitem", "gci", "dir", "ls"):
        return "".join(f"{path}/{value('-filter', '-include') or '*'}\n" for path in paths or ["."])
    elif name in _READS:
        return call.read(paths[name == "select-string" :])
    elif (
        name in _WRITES
        and paths[:1] != ["delete"]
        and name + "".join(paths[:1]) not in ("scstop", "scconfig", "sccreate")
    ):
        for path in paths[:1]:
            machine.write(path, piped or UNKNOWN, append=name.startswith("a"))
    elif name in _COPIES and len(paths) > 1:
        machine.write(paths[1], machine.read(paths[0]))
        if "/mir" in lower:
            machine.delete(f"{paths[1]}/*", recursive=True)
    elif name in _REQUESTS and (url := next((arg for arg in args if "://" in arg), "")):
        body = (
            machine.read(_path(call, value("-infile")))
            if value("-infile")
            else value("-body") + only_marks(piped)
        )
        response = request(machine, value("-method"), url, body)
        saved = value("-outfile", "-o", "-destination") or (
            args[-1] if name in ("certutil", "bitsadmin") else ""
        )
        if saved and saved != url:
            machine.write(_path(call, saved), response)
        return response
    elif name in ("start-process", "start", "saps", "."):
        if value("-verb").lower() == "runas":
            call.emit("privilege", "asks for an administrator's rights")
        program = _path(call, value("-filepath")) if value("-filepath") else "".join(paths[:1])
        passed = value("-argumentlist", "-args").replace(",", " ").split()
        return call.run([program, *passed] if program else [])
    elif name in ("mshta", "regsvr32", "rundll32", "msiexec") and (
        remote := re.search(r"https?://\S+", " ".join(args))
    ):
        scripts.run_unknown(machine, machine.download(remote[0]), call.sh)
    elif _CLOUD_REMOVAL.fullmatch(name):
        call.emit("destroy", "removes a cloud or directory resource", name)
    elif name and name[0] not in "$[-" and not name.startswith(("http", "write-", "echo")):
        program = _path(call, words[0])
        # `cmd` looks in the current folder first.
        is_here = machine.content(machine.absolute(program)) is not None
        return call.run([machine.absolute(program) if is_here else program, *args], piped or UNKNOWN)
    return ""
