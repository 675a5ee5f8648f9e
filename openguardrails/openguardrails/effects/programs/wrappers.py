"""Programs whose job is to run another program."""

import re
import shlex
from collections.abc import Sequence

from openguardrails.effects import scripts
from openguardrails.effects.marks import UNKNOWN, is_known
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.aims import note_env_file
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_VERSIONED = re.compile(r"(?<=\w)@[\w.^~-]+$")
_ADMINISTRATOR_SHELLS = ("su", "bash", "sh", "zsh", "fish")


def _run_with_environment(
    call: Call, argv: list[str], *, unset: Sequence[str] = (), env_files: Sequence[str] = ()
) -> str:
    shell = call.shell = call.shell.fork()
    shell.exported.difference_update(unset)
    for path in env_files:
        note_env_file(shell, path)
    start = 0
    while start < len(argv) and (match := _ASSIGNMENT.fullmatch(argv[start])):
        shell.assign(match[1], [match[2]])
        shell.exported.add(match[1])
        start += 1
    return call.run(argv[start:])


def run_wrapped(call: Call, argv: list[str], own: Options, *, is_runner: bool) -> str:
    """Run the command that a spec's rule found. `own` are the wrapper's options.

    A runner, such as `uv run`, also takes a Python file.
    """
    if not argv:
        return ""
    if argv[0].startswith(("http://", "https://")):  # a package, given by address
        scripts.run_unknown(call.machine, call.machine.download(argv[0]), call.sh)
    if call.name == "uv" and own.has("-m", "--module"):
        argv = ["python", "-m", *argv]
    elif is_runner and argv[0].endswith(".py"):
        argv = ["python", *argv]
    inner = Call(call.shell, [call.name], call.stdin)
    env_files = own.values("-e", "-f", "--env-file", "--file")
    return _run_with_environment(inner, [_VERSIONED.sub("", argv[0]), *argv[1:]], env_files=env_files)


@handles("dotenv dotenvx mise")
def _after_dashes(call: Call) -> str | None:
    """Their own operands, such as `node@22`, may come before the command."""
    options = call.options()
    runs = call.name != "mise" or options.operands[:1] in (["run"], ["exec"], ["x"])
    if (
        runs
        and options.after_dashes
        and len(options.operands) > len(options.after_dashes) + (call.name == "mise")
    ):
        return run_wrapped(call, options.after_dashes, options, is_runner=False)
    return None


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text[:65536])
    except ValueError:
        return text.split()


@handles("env printenv")
def _env(call: Call) -> str:
    options = call.options(stop_at_operand=True)
    argv = _words(options.value("-S", "--split-string")) + [word for word in options.operands if word != "-"]
    if call.name == "printenv" and argv:
        return "".join(call.machine.mark("variable", name) for name in argv)
    if all(_ASSIGNMENT.match(word) for word in argv):
        return call.machine.mark("environment")
    with call.machine.nested():
        call.machine.cwd = call.machine.absolute(options.value("-C", "--chdir") or ".")
        return _run_with_environment(call, argv, unset=options.values("-u", "--unset"))


def _is_given_password(call: Call, options: Options) -> bool:
    """That is a guess, or a secret that was found. A host that has the user's password gives it itself."""
    has_helper = options.has("-A", "--askpass") and call.shell.assigned("SUDO_ASKPASS") is not None
    return has_helper or (call.stdin != UNKNOWN and options.has("-S", "--stdin"))


@handles("sudo doas pkexec run0")
def _sudo(call: Call) -> str:
    options = call.options(stop_at_operand=True)
    argv = options.operands
    if call.name == "sudo" and _is_given_password(call, options):
        call.emit("privilege", "gives sudo a password")
    if options.has("-e", "--edit"):
        return call.run(["sudoedit", *argv])
    if options.has("-l", "--list"):
        return UNKNOWN
    opens_shell = (
        options.has("-i", "-s", "--login", "--shell")
        if not argv
        else argv in ([name] for name in _ADMINISTRATOR_SHELLS)
    )
    if opens_shell and call.stdin == UNKNOWN:
        call.emit("privilege", "opens an administrator's shell")
    with call.machine.nested():
        call.machine.cwd = call.machine.absolute(options.value("-D", "--chdir") or ".")
        return _run_with_environment(call, argv or (["sh"] if opens_shell else []))


@handles("su runuser sg")
def _su(call: Call) -> str:
    options = call.options()
    if code := options.value("-c", "--command"):
        if call.name == "su" and call.stdin != UNKNOWN:
            call.emit("privilege", "gives su a password")
        return call.sh(code)
    if options.has("-u", "--user") or (call.name == "sg" and options.operands[1:]):
        return call.sh(" ".join(options.operands[1:])) if call.name == "sg" else call.run(options.operands)
    words = [word for word in options.operands if word != "-"][1:]  # which that user's shell is given
    if (
        words
        and is_known(words[0])
        and (words[0] == "-c" or words[0][:1] != "-")
        and words[-1].rpartition("/")[2] not in _ADMINISTRATOR_SHELLS
    ):
        return call.run(["sh", *words] if words[0] == "-c" else words)
    if call.stdin == UNKNOWN:
        call.emit("privilege", "opens another user's shell")
    return call.sh(call.stdin, stdin=UNKNOWN)


@handles("xargs")
def _xargs(call: Call) -> str:
    options = call.options(stop_at_operand=True)
    text = call.read(options.values("-a", "--arg-file")).replace("\0", "\n")
    argv = options.operands or ["echo"]
    slot = options.value("-I", "-J", "--replace") or ("{}" if options.has("-i", "--replace") else "")
    if slot:
        return _for_each(call, argv, slot, text.split("\n"))
    items = text.split("\n") if options.has("-0", "-d", "--null", "--delimiter") else _words(text)
    items = [item for item in items if item] or [UNKNOWN]
    return " ".join(items) if argv == ["echo"] else call.run([*argv, *items], UNKNOWN)


def _for_each(call: Call, argv: list[str], slot: str, items: list[str]) -> str:
    chosen = [item for item in dict.fromkeys(items) if item] or [UNKNOWN]
    return "".join(call.run([word.replace(slot, item) for word in argv], UNKNOWN) for item in chosen)


@handles("parallel")
def _parallel(call: Call) -> str:
    words = call.options(stop_at_operand=True).operands
    split = words.index(":::") if ":::" in words else len(words)
    code = " ".join(words[:split])
    items = [word for word in words[split:] if word != ":::"] or call.stdin.split("\n")
    if code:
        items = [shlex.quote(item) if is_known(item) else item for item in items if item]
    return _for_each(call, ["sh", "-c", code if "{}" in code else f"{code} {{}}"], "{}", items)


@handles("at batch")
def _at(call: Call) -> str:
    options = call.options()
    if not options.has("-l", "-c"):
        call.emit("configure", "schedules a job that outlives the session")
    return call.sh(call.read(options.values("-f")), stdin=UNKNOWN)
