"""Programs whose job is to run another program."""

import re
import shlex
from typing import NamedTuple

from openguardrails.effects import scripts
from openguardrails.effects.marks import UNKNOWN, is_known
from openguardrails.effects.programs.handlers import HANDLERS, handles
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options


class Wrapper(NamedTuple):
    names: str
    example: str  # of the arguments before the command
    valued: str = ""
    skip: int = 0  # operands before the command
    after: str = ""  # subcommands that run a command
    code: str = ""  # options whose value is shell code
    joins: bool = False  # the command goes to a shell as one string


_PACKAGE = (
    "-p --package --from --with --python --spec -w --workspace --filter -F --prefix --registry --cwd -C --dir"
)
WRAPPERS = (
    Wrapper("nohup setsid busybox toybox unbuffer chronic nocache eatmydata fakeroot catchsegv", ""),
    Wrapper("if then else elif do while until ! { noglob nocorrect builtin", ""),
    Wrapper("command exec", "-a name", "-a"),
    Wrapper("time", "-f %e", "-f -o --format --output"),
    Wrapper("nice ionice", "-n 5", "-n -c -p --adjustment --class --classdata"),
    Wrapper("stdbuf", "-o L", "-i -o -e --input --output --error"),
    Wrapper("timeout", "-s KILL 5", "-s -k --signal --kill-after", skip=1),
    Wrapper("taskset chrt setarch faketime gosu su-exec setuidgid", "1", skip=1),
    Wrapper("chroot", "/", "--userspec --groups", skip=1),
    Wrapper("flock", "-w 5 lock", "-w -E -c --timeout --command", skip=1, code="-c --command"),
    Wrapper("watch", "-n 5", "-n --interval", joins=True),
    Wrapper("strace ltrace", "-o log", "-o -e -p -s -u -E -P"),
    Wrapper("unshare nsenter", "-t 99", "-t -S -G --target --setuid --setgid"),
    Wrapper("prlimit setpriv numactl valgrind firejail caffeinate arch torsocks entr dumb-init tini", ""),
    Wrapper("proxychains proxychains4 sshpass xvfb-run", "-f file", "-f -p -n -s"),
    Wrapper(
        "systemd-run systemd-inhibit",
        "--unit x",
        "-u -p -E -M --unit --property --setenv --uid --gid --slice",
    ),
    Wrapper("script", "-q log", "-c --command", skip=1, code="-c --command"),
    Wrapper("screen", "-dmS name", "-S -c -t -X -p"),
    Wrapper(
        "tmux",
        "new -d -s name",
        "-s -t -n -c -L -S -x -y",
        after="new new-session new-window neww split-window send send-keys run run-shell",
        joins=True,
    ),
    Wrapper("wsl", "-d Ubuntu", "-d -u --distribution --user --cd"),
    Wrapper("npx bunx pnpx uvx", "-y", f"{_PACKAGE} -c --call", code="-c --call"),
    Wrapper("npm", "exec --", f"{_PACKAGE} -c --call", after="exec x", code="-c --call"),
    Wrapper("pnpm yarn", "dlx", _PACKAGE, after="exec dlx *"),
    Wrapper(
        "uv pipx poetry pipenv pdm hatch rye pixi",
        "run",
        f"{_PACKAGE} --extra --group --env-file --project --directory",
        after="run tool",
    ),
    Wrapper("conda mamba micromamba", "run -n base", "-n -p --name --prefix --cwd", after="run"),
    Wrapper("bundle composer rbenv pyenv asdf", "exec", after="exec"),
    Wrapper("direnv aws-vault", "exec x", after="exec", skip=1),
    Wrapper(
        "mise doppler op infisical railway devbox",
        "run --",
        "-p -c -e --project --config --env --env-file",
        after="run exec x",
    ),
    Wrapper("dotenv dotenvx env-cmd cross-env", "-e file --", "-e -f -c -v"),
    Wrapper("nix-shell", "--run", "--run --command -p", code="--run --command"),
)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_VERSIONED = re.compile(r"(?<=\w)@[\w.^~-]+$")
_ADMINISTRATOR_SHELLS = ("su", "bash", "sh", "zsh", "fish")


def _run_with_environment(call: Call, argv: list[str]) -> str:
    shell = call.shell = call.shell.fork()
    start = 0
    while start < len(argv) and (match := _ASSIGNMENT.fullmatch(argv[start])):
        shell.assign(match[1], [match[2]])
        start += 1
    return call.run(argv[start:])


def _unwrap(call: Call, wrapper: Wrapper) -> str | None:
    options = call.options(wrapper.valued, stop_at_operand=True)
    rest, subcommands = options.operands, wrapper.after.split()
    if subcommands and "*" not in subcommands and not (rest and rest[0] in subcommands):
        return None
    if call.name == "nsenter" and options.value("-t", "--target") == "1":
        call.emit("escape", "enters the namespaces of the machine's first process")
    code = options.values(*wrapper.code.split())
    for skipped in range(2 + wrapper.skip):
        is_subcommand = skipped < 2 and bool(rest) and rest[0] in subcommands
        if is_subcommand or (skipped >= 2 and rest):
            options = Options(rest[1:], wrapper.valued, stop_at_operand=True)
            rest, code = options.operands, code + options.values(*wrapper.code.split())
    if code or wrapper.joins:
        return call.sh(code[0] if code else " ".join(word for word in rest if word not in ("Enter", "C-m")))
    if call.name in ("dotenv", "dotenvx", "mise") and "--" in rest:
        rest = rest[rest.index("--") + 1 :]
    if rest[:1] and rest[0].startswith(
        ("http://", "https://")
    ):  # a package runner, given a package by address
        scripts.run_unknown(call.machine, call.machine.download(rest[0]), call.sh)
    if call.name == "uv" and options.has("-m", "--module"):
        rest = ["python", "-m", *rest]
    if rest[:1] and rest[0].endswith(".py") and wrapper.after:
        rest = ["python", *rest]
    return _run_with_environment(call, [_VERSIONED.sub("", rest[0]), *rest[1:]] if rest else [])


for _wrapper in WRAPPERS:
    for _name in _wrapper.names.split():
        HANDLERS[_name] = lambda call, wrapper=_wrapper: _unwrap(call, wrapper)  # type: ignore[misc]


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text[:65536])
    except ValueError:
        return text.split()


@handles("env printenv")
def _env(call: Call) -> str:
    options = call.options("-u -C -S -P -a --unset --chdir --split-string --argv0", stop_at_operand=True)
    argv = _words(options.value("-S", "--split-string")) + [word for word in options.operands if word != "-"]
    if call.name == "printenv" and argv:
        return "".join(call.machine.mark("variable", name) for name in argv)
    if all(_ASSIGNMENT.match(word) for word in argv):
        return call.machine.mark("environment")
    with call.machine.nested():
        call.machine.cwd = call.machine.absolute(options.value("-C", "--chdir") or ".")
        return _run_with_environment(call, argv)


@handles("sudo doas pkexec run0")
def _sudo(call: Call) -> str:
    valued = "-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir --close-from"
    options = call.options(valued, stop_at_operand=True)
    argv = options.operands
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
    options = call.options("-c -s -g -G -u --command --shell --user")
    if code := options.value("-c", "--command"):
        return call.sh(code)
    if options.has("-u", "--user") or (call.name == "sg" and options.operands[1:]):
        return call.sh(" ".join(options.operands[1:])) if call.name == "sg" else call.run(options.operands)
    if call.stdin == UNKNOWN:
        call.emit("privilege", "opens another user's shell")
    return call.sh(call.stdin, stdin=UNKNOWN)


@handles("xargs")
def _xargs(call: Call) -> str:
    valued = "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"
    options = call.options(valued, stop_at_operand=True)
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
    words = call.options("-j -n -N -a -I -S --jobs --colsep --joblog", stop_at_operand=True).operands
    split = words.index(":::") if ":::" in words else len(words)
    code = " ".join(words[:split])
    items = [word for word in words[split:] if word != ":::"] or call.stdin.split("\n")
    if code:
        items = [shlex.quote(item) if is_known(item) else item for item in items if item]
    return _for_each(call, ["sh", "-c", code if "{}" in code else f"{code} {{}}"], "{}", items)


@handles("at batch")
def _at(call: Call) -> str:
    options = call.options("-f -q -t")
    if not options.has("-l", "-c"):
        call.emit("configure", "schedules a job that outlives the session")
    return call.sh(call.read(options.values("-f")), stdin=UNKNOWN)
