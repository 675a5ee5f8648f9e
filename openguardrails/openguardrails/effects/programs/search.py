"""Programs that look for files, or in them."""

import posixpath
import re
from collections.abc import Iterator

from openguardrails.effects.marks import UNKNOWN, is_known, only_marks
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.call import Call

_GREP = (
    "-e -f -m -A -B -C -d -D --regexp --file --max-count --after-context --before-context --context "
    "--include --exclude --exclude-dir --exclude-from"
)
_RIPGREP = f"{_GREP} -g -t -T -r -j -M --glob --iglob --type --type-not --replace --pre --max-depth !--files"
_NAME_TESTS = frozenset({"-name", "-iname", "-path", "-ipath", "-wholename"})
_OTHER_TESTS = frozenset(
    "-regex -iregex -mtime -mmin -atime -amin -ctime -cmin -size -user -group -perm -inum "
    "-empty -samefile -lname -links -nouser -nogroup -xtype".split()
)
_ACTIONS = frozenset({"-exec", "-execdir", "-ok", "-okdir"})


@handles("grep egrep fgrep zgrep rg ag ack")
def _grep(call: Call) -> str:
    options = call.options(_RIPGREP if call.name == "rg" else _GREP)
    given = options.has("-e", "-f", "--regexp", "--file", "--files")
    paths = options.operands[0 if given else 1 :]
    for path in options.values("-f", "--file", "--exclude-from"):
        call.machine.read(path)
    for program in options.values("--pre"):
        call.run([program, UNKNOWN])
    if options.has("-l", "-L", "-q", "-c", "--files-with-matches", "--count", "--quiet", "--files"):
        return "".join(f"{path}/**/{UNKNOWN}\n" for path in paths or ["."])  # names or numbers only
    chosen = [glob for glob in options.values("--include", "-g", "--glob") if not glob.startswith("!")]
    if call.name in ("rg", "ag", "ack") or options.has("-r", "-R", "--recursive"):
        patterns = options.values("-e", "--regexp") or options.operands[:1]
        if options.has("-F", "--fixed-strings") or call.name == "fgrep":
            patterns = [re.escape(pattern) for pattern in patterns]
        elif call.name == "grep" and not options.has(
            "-E", "-P"
        ):  # in a basic regex, the escaped ones are special
            patterns = [
                re.sub(r"\\?[|(){}+?]", lambda m: m[0][1:] or f"\\{m[0]}", pattern) for pattern in patterns
            ]
        hidden = "grep" in call.name or options.has("-u", "-.", "--hidden")
        pattern = "(?i)" * options.has("-i", "-S", "--ignore-case") + "|".join(patterns)
        shows_anything = options.has("-v", "-f", "--invert-match", "--passthru") or not is_known(pattern)
        for path in paths or ["."]:
            for glob in chosen or ["*"]:
                call.machine.search(path, glob, "" if shows_anything else pattern, hidden=hidden)
    return call.read([f"{path}/**/{glob}" for path in paths or ["."] for glob in chosen] + paths)


@handles("ls tree")
def _ls(call: Call) -> str:
    options = call.options("-I -L -w --ignore")
    names = options.operands or ["."]
    whole = options.has("-d", "--directory")
    return "".join(f"{name}\n" if whole or "*" in name else f"{name}/{UNKNOWN}\n" for name in names)


@handles("locate mdfind")
def _locate(call: Call) -> str:
    return f"/**/{UNKNOWN}\n"


def _until_terminator(words: Iterator[str]) -> list[str]:
    argv: list[str] = []
    for word in words:
        if word == ";" or (word == "+" and argv[-1:] == ["{}"]):
            break
        argv.append(word)
    return argv


@handles("find")
def _find(call: Call) -> str:
    args = [arg for arg in call.args if arg not in ("-H", "-L", "-P", "-E", "-x", "--")]
    split = next((at for at, arg in enumerate(args) if arg[:1] in ("-", "(", "!")), len(args))
    roots, words = args[:split] or ["."], iter(args[split:])
    names: list[str] = []
    narrowed = acted = False
    output = previous = ""

    def found() -> list[str]:
        patterns = names or [UNKNOWN if narrowed else "*"]
        return [f"{root.rstrip('/')}/**/{pattern}" for root in roots for pattern in patterns]

    for word in words:
        if word in _NAME_TESTS:
            pattern = (
                posixpath.basename(next(words, "").rstrip("/*")) if "name" not in word else next(words, "")
            )
            names += [] if previous in ("!", "-not") or pattern in ("", "*") else [pattern]
            narrowed |= previous in ("!", "-not") and "name" in word
        elif word in ("-o", "-or") and previous == "-prune":
            names.clear()
        elif word in _OTHER_TESTS or word.startswith("-newer") or (previous, word) == ("-type", "l"):
            narrowed = True
        elif word == "-delete":
            for path in found():
                call.machine.delete(path, recursive=True)
        elif word in ("-fprint", "-fprint0", "-fprintf", "-fls"):
            call.machine.write(next(words, ""))
        elif word in _ACTIONS:
            argv, acted = _until_terminator(words), True
            for path in found():
                output += call.run([part.replace("{}", path) for part in argv], UNKNOWN)
        previous = word
    return output if acted else "".join(f"{path}\n" for path in found())


@handles("fd fdfind")
def _fd(call: Call) -> str:
    runs = next(
        (at for at, arg in enumerate(call.args) if arg in ("-x", "-X", "--exec", "--exec-batch")), None
    )
    argv, call.args = ([], call.args) if runs is None else (call.args[runs + 1 :], call.args[:runs])
    operands = call.options("-e -t -d -E --extension --type --max-depth --exclude").operands
    paths = [f"{root.rstrip('/')}/**/{UNKNOWN}" for root in operands[1:] or ["."]]
    if not argv:
        return "".join(f"{path}\n" for path in paths)
    argv = argv if any("{}" in word for word in argv) else [*argv, "{}"]
    return only_marks("".join(call.run([word.replace("{}", path) for word in argv]) for path in paths))
