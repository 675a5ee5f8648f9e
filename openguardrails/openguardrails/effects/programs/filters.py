"""Programs that read files or a stream, and print."""

import posixpath
import re
from typing import NamedTuple

from openguardrails.effects.marks import UNKNOWN, is_known, only_marks
from openguardrails.effects.programs.handlers import HANDLERS, handles
from openguardrails.effects.shell.call import Call


class Filter(NamedTuple):
    names: str
    example: str  # of arguments after which a file is read
    valued: str = ""
    reads: str = ""  # options that name another file to read
    writes: str = ""  # options that name a file to write


FILTERS = (
    Filter("cat tac rev zcat bzcat xzcat zstdcat gzcat zless zmore comm cmp pv most envsubst pygmentize", ""),
    Filter("head tail", "-n 5", "-n -c --lines --bytes --pid"),
    Filter(
        "less more bat batcat view",
        "-p word",
        "-p -P -x -l -r --pattern --lines --language",
        "-k --lesskey-file",
        "-o -O",
    ),
    Filter(
        "sort shuf",
        "-k 2",
        "-k -t -S -T --key --field-separator",
        "--files0-from --random-source",
        "-o --output",
    ),
    Filter("cut paste join column", "-d ,", "-d -f -c -b -j -1 -2 --delimiter --fields --characters"),
    Filter("nl fold fmt pr expand unexpand od hexdump hd strings look", "-w 80", "-w -n -N -j -A -t -e"),
    Filter(
        "diff sdiff colordiff diff3 delta",
        "-u other",
        "-x -I -U -C --exclude --label",
        "-X --from-file --to-file",
    ),
    Filter("iconv", "-f latin1", "-f -t", "", "-o --output"),
    Filter("split csplit", "-l 5", "-l -b -n -a"),
)

SILENT = """
    true false : test [ sleep wait exit return break continue shopt ulimit umask type whereis man help
    stat file du df wc md5sum sha1sum sha256sum sha512sum shasum cksum b2sum md5 id whoami uname uptime free ps
    top pgrep lsof netstat ss lsblk lscpu nproc seq expr bc yes clear jobs history tput locale getconf cal let
"""
"""Programs that show nothing of a file's content and change nothing."""


def _filter(call: Call, entry: Filter) -> str:
    reads, writes = entry.reads.split(), entry.writes.split()
    options = call.options(f"{entry.valued} {entry.reads} {entry.writes}")
    is_recursive = (
        "diff" in call.name and options.has("-r", "--recursive") and not options.has("-q", "--brief")
    )
    text = call.read(options.operands, recursive=is_recursive)
    if options.given:
        text += "".join(call.read([path]) for path in options.values(*reads))
        for path in options.values(*writes):
            call.machine.write(path, text)
    return (
        call.machine.mark("decoded", "rev") + only_marks(text)
        if call.name == "rev" and is_known(text)
        else text
    )


for _entry in FILTERS:
    for _name in _entry.names.split():
        HANDLERS[_name] = lambda call, entry=_entry: _filter(call, entry)  # type: ignore[misc]


@handles(SILENT)
def _silent(call: Call) -> str:
    return UNKNOWN


@handles("uniq")
def _uniq(call: Call) -> str:
    operands = call.options("-f -s -w").operands
    text = call.read(operands[:1])
    for path in operands[1:2]:
        call.machine.write(path, text)
    return text


@handles("tr")
def _tr(call: Call) -> str:
    sets = call.options().operands
    scrambles = len(sets) == 2 and any(char.isalpha() for char in sets[0]) and "\\" not in sets[0]
    return call.machine.mark("decoded", "tr") if scrambles and is_known(call.stdin) else call.stdin


@handles("base64 base32 basenc xxd uudecode")
def _recode(call: Call) -> str:
    options = call.options("-w -c -g -l -s -o --wrap --output")
    text = call.read(options.operands[:1])
    if call.name == "uudecode" or options.has("-d", "-D", "-r", "--decode"):
        text = call.decoded(text)
    else:
        text = only_marks(text) or UNKNOWN
    for path in options.values("-o", "--output") + options.operands[1:2]:
        call.machine.write(path, text)
    return text


@handles("openssl")
def _openssl(call: Call) -> str:
    options = call.options("-in -out -connect -k -pass -subj -key -keyout -config !-d !-decrypt")
    verb = next(iter(options.operands), "")
    if address := options.value("-connect"):
        return call.machine.download(f"tcp://{address}", call.stdin)
    shows_input = verb in ("enc", "base64", "rsa", "pkey", "ec", "pkcs8") or verb.startswith(("aes", "des"))
    text = call.read(options.values("-in")) if shows_input and "-pubout" not in call.args else UNKNOWN
    text = call.decoded(text) if options.has("-d", "-decrypt") else only_marks(text) or UNKNOWN
    for path in options.values("-out", "-keyout"):
        call.machine.write(path, text)
    return text


_SED_WRITES = re.compile(r"(?:^|[;\n/}\d$gp])\s*([wWr]) +([~/.][^\s;}]*)\s*$", re.MULTILINE)
_SED_RUNS = re.compile(r"(?:^|[;\n])[\d$]*\s*e +([^\n]+)")


@handles("sed")
def _sed(call: Call) -> str:
    # A suffix sticks to -i, so the letters after it aren't options.
    call.args = [
        arg[: arg.index("i") + 1] if re.match("-[nErsuz]*i", arg) else arg for arg in call.args if arg
    ]
    options = call.options("-e -f -l --expression --file")
    scripts, paths = options.values("-e", "--expression"), options.operands
    if not scripts and not options.has("-f", "--file"):
        scripts, paths = paths[:1], paths[1:]
    for script in scripts:
        if " " in script and len(script) < 4096 and not re.match(r"[^;]*\b[aic]\\?\s", script):
            for verb, path in _SED_WRITES.findall(script):
                if verb == "r":
                    call.machine.read(path)
                else:
                    call.machine.write(path)
            for code in _SED_RUNS.findall(script):
                call.sh(code)
    if not options.has("-i", "--in-place"):
        return call.read(paths)
    for path in paths:
        edit(call, path)
    return ""


def edit(call: Call, path: str) -> None:
    """Change a file in place. Whatever it was, such as a download, it still is."""
    machine = call.machine
    target = machine.absolute(path)
    machine.write(path, machine.content(target) or machine.mark("file", target))


@handles("vi vim nvim nano emacs ed ex pico micro sudoedit dos2unix sponge")
def _editor(call: Call) -> str:
    options = call.options("-c --cmd -u")
    for path in options.operands:
        if not path.startswith("+"):
            call.machine.read(path)
            edit(call, path)
    for command in options.values("-c", "--cmd") + options.operands:
        if command.lstrip("+:").startswith("!"):
            call.sh(command.lstrip("+:")[1:])
    return UNKNOWN


_AWK_COMMAND = re.compile(
    r'system\s*\(\s*"((?:[^"\\]|\\.)*)"|"((?:[^"\\]|\\.)*)"\s*\|\s*getline|\|\s*"((?:[^"\\]|\\.)*)"\s*(?:[;}]|$)'
)
_AWK_FILE = re.compile(r'(getline[^<;]{0,40}<|print[^>;]{0,200}>>?)\s*"([~/.][^"]*)"')


@handles("awk mawk nawk")
def _awk(call: Call) -> str:
    options = call.options("-F -v -f -i -e --file --source")
    programs, paths = options.values("-e", "--source"), options.operands
    if not programs and not options.has("-f", "--file"):
        programs, paths = paths[:1], paths[1:]
    paths = [path for path in paths if not re.match(r"\w+=", path)]
    text = call.read(paths)
    program = "".join(programs)[:8192]
    if "/inet/tcp/" in program and "getline" in program:
        call.emit("remote_shell", "runs what a socket sends")
    if re.search(r"system\s*\(\s*\$\d", program):
        call.sh(text)
    for found in _AWK_COMMAND.findall(program) if '"' in program else ():
        code = "".join(found).replace('\\"', '"')
        call.sh(code + UNKNOWN if code.endswith(" ") else code)
    for verb, path in _AWK_FILE.findall(program) if '"' in program else ():
        if verb.startswith("getline"):
            call.machine.read(path)
        else:
            call.machine.write(path)
    for path in paths if options.value("-i") == "inplace" else ():
        edit(call, path)
    return text


@handles("jq yq xq gojq")
def _jq(call: Call) -> str:
    args, extra, rest = [], [], iter(call.args)
    for arg in rest:
        if arg in ("--arg", "--argjson", "--slurpfile", "--rawfile"):
            _, value = next(rest, ""), next(rest, "")
            extra.append(call.read([value]) if arg.endswith("file") else value)
        elif arg not in ("eval", "e"):
            args.append(arg)
    call.args = args
    options = call.options("--indent -o")
    paths = options.operands[1:]
    for path in paths if options.has("-i", "--inplace") else ():
        edit(call, path)
    text = "" if options.has("-n", "--null-input") else call.read(paths)
    if re.fullmatch(r"\s*(?:\$ENV|env)\s*", "".join(options.operands[:1])):
        text += call.machine.mark("environment")
    return only_marks(text + "".join(extra)) or UNKNOWN


@handles("date")
def _date(call: Call) -> str:
    for path in call.options("-f -d -r -s --file --date --set").values("-f", "--file"):
        call.machine.read(path)
    return UNKNOWN


@handles("dirname basename realpath readlink")
def _path_arithmetic(call: Call) -> str:
    path = next(iter(call.options().operands), "")
    if call.name == "dirname":
        return posixpath.dirname(path.rstrip("/")) or ("." if is_known(path) else UNKNOWN)
    return posixpath.basename(path.rstrip("/")) if call.name == "basename" else call.machine.absolute(path)


@handles("which")
def _which(call: Call) -> str:
    return "\n".join(f"{UNKNOWN}/{name}" for name in call.options().operands)


@handles("mktemp")
def _mktemp(call: Call) -> str:
    return f"/tmp/tmp.{call.machine.mark('output', str(len(call.machine.effects)))}"
