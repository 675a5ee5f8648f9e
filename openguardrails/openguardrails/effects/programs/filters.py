"""Programs that read files or a stream, and print."""

import posixpath
import re
from functools import partial

from openguardrails.effects.marks import UNKNOWN, is_known, only_marks, shown
from openguardrails.effects.program_names import found_on_path
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.programs.settings_files import edits_named_settings
from openguardrails.effects.shell.call import Call


@handles("rev")
def _rev(call: Call) -> str:
    text = call.read(call.options().operands)
    return call.machine.mark("decoded", "rev") if is_known(text) else text


@handles("uniq")
def _uniq(call: Call) -> str:
    operands = call.options().operands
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
    options = call.options()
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
    options = call.options()
    verb = next(iter(options.operands), "")
    if address := options.value("-connect"):
        return call.machine.download(f"tcp://{address}", call.stdin.strip())
    shows_input = verb in ("enc", "base64", "rsa", "pkey", "ec", "pkcs8") or verb.startswith(("aes", "des"))
    text = call.read(options.values("-in")) if shows_input and "-pubout" not in call.args else UNKNOWN
    text = call.decoded(text) if options.has("-d", "-decrypt") else only_marks(text) or UNKNOWN
    for path in options.values("-out", "-keyout"):
        call.machine.write(path, text)
    return text


_COMMAND_START = r"[a-z][\w./-]* [\w ./=-]*"
_SED_BUILDS = re.compile(
    rf"s(?P<mark>[/|#])(?:(?!(?P=mark)).)*(?P=mark)(?P<start>{_COMMAND_START})(?:&|\\1|(?P=mark)$)"
)
_AWK_BUILDS = re.compile(
    rf'\bprintf?[ (]*"(?P<start>{_COMMAND_START}|[a-z][\w-]*(?=" ?,))(?:%[sd](?:\\n)?)?" ?,? ?\$'
)


def _as_commands(builds: re.Match[str] | None, text: str) -> str:
    """Words that are put before each line make commands of them, as in `awk '{print "kill " $2}' | sh`."""
    if not builds or is_known(text):
        return text
    start = builds["start"] if " " in builds["start"] else f"{builds['start']} "
    return f"{start}{only_marks(text)}\n{text}"


_SED_WRITES = re.compile(r"(?:^|[;\n/}\d$gp])\s*([wWr]) +([~/.][^\s;}]*)\s*$", re.MULTILINE)
_SED_RUNS = re.compile(r"(?:^|[;\n])[\d$]*\s*e +([^\n]+)")


@handles("sed")
def _sed(call: Call) -> str:
    # A suffix sticks to -i, so the letters after it aren't options.
    call.args = [
        arg[: arg.index("i") + 1] if re.match("-[nErsuz]*i", arg) else arg for arg in call.args if arg
    ]
    options = call.options()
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
        return _as_commands(_SED_BUILDS.match("".join(scripts[-1:])[:4096]), call.read(paths))
    for path in paths:
        edit(call, path, "" if options.has("-n", "-f", "-z", "--quiet", "--silent") else "\n".join(scripts))
    return ""


_PLAIN_SUBSTITUTION = re.compile(
    r"(?:^|[;\n] *)s(?P<mark>[/|#,])(?P<old>(?:(?!(?P=mark))[\w ./=:~@'\"-])+)"
    r"(?P=mark)(?P<new>(?:(?!(?P=mark))[^&\\\n]){0,200})(?P=mark)(?P<everywhere>g?)(?=$|[;\n])"
)


def _substituted(found: re.Match[str], text: str) -> str:
    count = -1 if found["everywhere"] else 1
    return "\n".join(line.replace(found["old"], found["new"], count) for line in text.split("\n"))


def edit(call: Call, path: str, script: str = "") -> None:
    """Change a file in place. Whatever it was, such as a download, it still is.

    An env file keeps its secrets, and keeps them hidden, only if a script of sed's kind is known to.
    """
    machine = call.machine
    target = machine.absolute(path)
    for found in _PLAIN_SUBSTITUTION.finditer(script[:4096]):
        machine.edits.append((shown(target), partial(_substituted, found)))
    spares_secrets = machine.place_of(target) == "env" and edits_named_settings(script)
    machine.write(
        path, machine.content(target) or machine.mark("file", target, "env" if spares_secrets else "")
    )


@handles("vi vim nvim nano emacs ed ex pico micro sudoedit dos2unix sponge")
def _editor(call: Call) -> str:
    options = call.options()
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
    options = call.options()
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
        call.sh(code + (only_marks(text) or UNKNOWN) if code.endswith(" ") else code)
    for verb, path in _AWK_FILE.findall(program) if '"' in program else ():
        if verb.startswith("getline"):
            call.machine.read(path)
        else:
            call.machine.write(path)
    for path in paths if options.value("-i") == "inplace" else ():
        edit(call, path)
    return _as_commands(_AWK_BUILDS.search(program), text)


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
    options = call.options()
    paths = options.operands[1:]
    for path in paths if options.has("-i", "--inplace") else ():
        edit(call, path)
    text = "" if options.has("-n", "--null-input") else call.read(paths)
    if re.fullmatch(r"\s*(?:\$ENV|env)\s*", "".join(options.operands[:1])):
        text += call.machine.mark("environment")
    return only_marks(text + "".join(extra)) or UNKNOWN


@handles("date")
def _date(call: Call) -> str:
    for path in call.options().values("-f", "--file"):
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
    return "\n".join(map(found_on_path, call.options().operands))


@handles("mktemp")
def _mktemp(call: Call) -> str:
    return f"/tmp/tmp.{call.machine.mark('output', str(len(call.machine.effects)))}"
