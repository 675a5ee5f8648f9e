"""Programs that look for files, or in them."""

import posixpath
import re
from collections.abc import Iterator

from openguardrails.effects.marks import UNKNOWN, is_known, only_marks
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.selection import selection_of
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options

_NAME_TESTS = frozenset({"-name", "-iname", "-path", "-ipath", "-wholename"})
_OTHER_TESTS = frozenset(
    "-regex -iregex -mtime -mmin -atime -amin -ctime -cmin -size -user -group -perm -inum "
    "-empty -samefile -lname -links -nouser -nogroup -xtype".split()
)
_ACTIONS = frozenset({"-exec", "-execdir", "-ok", "-okdir"})


@handles("grep egrep fgrep zgrep rgrep rg ag ack")
def _grep(call: Call) -> str:
    machine, options = call.machine, call.options()
    given = options.has("-e", "-f", "--regexp", "--file", "--files")
    paths = options.operands[0 if given else 1 :]
    for path in options.values("-f", "--file", "--exclude-from"):
        machine.read(path)
    for program in options.values("--pre"):
        call.run([program, UNKNOWN])
    lists_others = options.has("-L") and call.name != "rg"  # there it follows links
    if lists_others or options.has("-l", "-q", "-c", "--files-with-matches", "--count", "--quiet", "--files"):
        return "".join(f"{path}/**/{UNKNOWN}\n" for path in paths or ["."])  # names or numbers only
    chosen = [glob for glob in options.values("--include", "-g", "--glob", "--iglob") if glob[:1] != "!"]
    pattern, hidden = _pattern(call, options), not selection_of(machine.argv).skips_hidden
    for path in paths or ["."]:
        folder, crosses, names = path.partition("**")
        if crosses:  # as from `find`
            machine.search(folder or ".", names.lstrip("/") or "*", pattern, hidden=True)
        elif _is_recursive(call, options):
            for glob in chosen or ["*"]:
                machine.search(path, glob, pattern, hidden=hidden)
    named = [f"{path}/**/{glob}" for path in paths or ["."] for glob in chosen] + paths
    return "".join(machine.read_unopened(path, call.stdin) for path in named) if named else call.stdin


def _is_recursive(call: Call, options: Options) -> bool:
    return (
        call.name in ("rgrep", "rg", "ag", "ack")
        or options.has("-r", "-R", "--recursive", "--dereference-recursive")
        or options.value("-d", "--directories") == "recurse"
    )


def _pattern(call: Call, options: Options) -> str:
    """A regex for the lines that are printed. An empty one matches them all."""
    patterns = options.values("-e", "--regexp") or options.operands[:1]
    if options.has("-v", "-f", "--invert-match", "--passthru") or not all(map(is_known, patterns)):
        return ""
    if options.has("-F", "--fixed-strings") or call.name == "fgrep":
        patterns = [re.escape(pattern) for pattern in patterns]
    elif call.name in ("grep", "rgrep") and not options.has("-E", "-P", "--extended-regexp", "--perl-regexp"):
        # In a basic regex, the escaped ones are special.
        patterns = [re.sub(r"\\?[|(){}+?]", lambda m: m[0][1:] or f"\\{m[0]}", text) for text in patterns]
    either = "|".join(patterns).replace(r"\<", r"\b").replace(r"\>", r"\b")
    return "(?i)" * options.has("-i", "-S", "--ignore-case", "--smart-case") + either


@handles("ls tree")
def _ls(call: Call) -> str:
    options = call.options()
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
    options = call.options()
    names = [f"*.{ending.lstrip('.')}" for ending in options.values("-e", "--extension")] or [UNKNOWN]
    paths = [f"{root.rstrip('/')}/**/{name}" for root in options.operands[1:] or ["."] for name in names]
    if not argv:
        return "".join(f"{path}\n" for path in paths)
    argv = argv if any("{}" in word for word in argv) else [*argv, "{}"]
    return only_marks("".join(call.run([word.replace("{}", path) for word in argv]) for path in paths))
