"""Ending processes. A name that many programs share reaches far more than the session started.

A process that is picked by its id, its job, its port or its own script is taken to be the session's.
A list of processes is a mark that is named after the command that made it, so `kill` can see how its ids were picked.
"""

import posixpath
import re
import shlex
from collections.abc import Iterable
from fnmatch import translate
from functools import cache
from itertools import takewhile

from openguardrails.contract import data_files
from openguardrails.contract.effects import Origin
from openguardrails.effects.hosts import catalog
from openguardrails.effects.marks import UNKNOWN, is_known, only_marks, shown
from openguardrails.effects.programs.files import unknown_program
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options
from openguardrails_policies import PROCESSES

_LISTERS = ("ps", "pgrep", "pidof", "lsof", "get-process", "gps")
_GREPS = ("grep", "egrep", "fgrep", "rg")
_AWKS = ("awk", "gawk", "mawk")
_IN_A_PIPELINE = (*_GREPS, *_AWKS, "head", "tail", "cut", "tr", "sort", "uniq", "sed")
_PGREP = "-u -U -G -s -P -g -t -F -d --signal --user --uid --euid --parent --pgroup --session --pidfile"
_BY_RELATION = ("-P", "-g", "-F", "--parent", "--pgroup", "--pidfile")
_SIGNAL = re.compile(r"-(?:SIG)?(\d+|[A-Z]{3,}\d?|(?i:hup|int|kill|term|stop|quit))")
_HARMLESS_SIGNALS = ("0", "CONT", "WINCH", "INFO")
_RELOADING_SIGNALS = ("1", "HUP", "USR1", "USR2")
_REGEX_SYNTAX = re.compile(r"\\[bsw<>]|\.[*+?]|[\^$*()]")
_VERSION = re.compile(r"[\d.]*(?:\.exe)?$")
_SCRIPT = re.compile(r"\.(?:py|[cm]?js|ts|sh|rb)$")
_STOPPING_VERBS = frozenset(
    "stop restart try-restart reload-or-restart kill freeze kickstart bootout unload remove delete".split()
)
_LONGEST_PATTERN = 200
_LOOKED_BACK = 200  # effects, for the filters of a list
_EVERYTHING = "ends every process that it finds"
_THE_AGENT = "ends the program that the agent runs in"


@cache
def _shared_names(*groups: str) -> re.Pattern[str]:
    table = data_files.read(PROCESSES)
    return re.compile("|".join(translate(name) for group in groups for name in table[group]))


def _names_a_host(word: str) -> bool:
    """Whether this is the name of an agent's program, or of its service, as in `NAME-gateway`."""
    name = posixpath.basename(word.lower())
    padded = f"-{re.sub('[_.@]', '-', name)}-"
    hosts = (host for program in catalog.programs() for host in program["names"])
    return not _SCRIPT.search(name) and any(f"-{host}-" in padded for host in hosts)


def _reach(pattern: str, signal: str) -> str:
    """What a pattern ends besides the session's own processes, in words. Empty if it is specific."""
    groups = ("runtimes", "desktop") if signal in _RELOADING_SIGNALS else ("runtimes", "desktop", "services")
    for choice in re.split(r"\\?\|", shown(pattern).lower()):
        plain = re.sub(r"[\[\]\\]", "", _REGEX_SYNTAX.sub(" ", choice[:_LONGEST_PATTERN]))
        words = [word for word in plain.split() if word != "." and not re.fullmatch(r"-\w", word)]
        if not words:
            return _EVERYTHING
        if any(map(_names_a_host, words)):
            return _THE_AGENT
        names = [posixpath.basename(word.rstrip(":")) for word in words]
        if all(_is_shared(name, groups) for name in names):
            return f"ends every {' '.join(names)} process"
    return ""


def _is_shared(name: str, groups: tuple[str, ...]) -> bool:
    return any(map(_shared_names(*groups).match, (name, _VERSION.sub("", name))))


def _reach_of_all(patterns: Iterable[str], signal: str) -> str:
    """Each pattern narrows the one before, so one that is specific is enough."""
    reaches = [_reach(pattern, signal) for pattern in patterns] or [_EVERYTHING]
    return _THE_AGENT if _THE_AGENT in reaches else reaches[-1] if all(reaches) else ""


def _signal(args: list[str], *options: str) -> tuple[str, list[str]]:
    """The signal's name or number, and the other arguments."""
    for at, arg in enumerate(args):
        name, equals, value = arg.partition("=")
        if name in options:
            value = value if equals else "".join(args[at + 1 : at + 2])
            return value.upper().removeprefix("SIG"), args[:at] + args[at + (1 if equals else 2) :]
        if match := _SIGNAL.fullmatch(arg):
            return match[1].upper(), args[:at] + args[at + 1 :]
    return "TERM", args


def _patterns_of(argv: list[str]) -> list[str] | None:
    """The names by which a command picks processes. None if it picks them by id, parent or port."""
    program, *args = argv
    if program == "ps":
        options = Options(args, "-o -O -p -q -C -u -U -g -t --pid --ppid --sort --format")
        if options.has("-p", "-q", "-g", "--pid", "--ppid"):
            return None
        names = [name for listed in options.values("-C") for name in listed.split(",")]
    elif program == "lsof":
        options = Options(args, "-c -u")
        names = options.values("-c")
        is_narrow = options.operands or any(":" in arg or arg[-1:].isdigit() for arg in args)
        if is_narrow and not names:
            return None
    elif program in ("get-process", "gps", "stop-process", "spps"):
        if "-id" in map(str.lower, args):
            return None
        names = [name for arg in args if arg[:1] != "-" for name in arg.split(",") if name]
    else:
        options = Options(args, _PGREP)
        if options.has(*_BY_RELATION):
            return None
        names = [] if options.has("-v", "--inverse") else options.operands
    return ["|".join(names)] if names else []


def filters_after(call: Call, listing: list[str]) -> list[str]:
    """The patterns of the `grep` and `awk` that the list went through."""
    commands = [effect.argv for effect in call.machine.effects[-_LOOKED_BACK:] if effect.kind == "exec"]
    starts = [at for at, argv in enumerate(commands) if list(argv) == listing]
    following = commands[starts[-1] + 1 :] if starts else []
    patterns = []
    for program, *args in takewhile(lambda argv: argv and argv[0] in _IN_A_PIPELINE, following):
        options = Options(args, "-e -m -F" if program in _AWKS else "-e -m")
        given = options.values("-e") or options.operands[:1]
        if program in _GREPS and not options.has("-v", "--invert-match"):
            patterns.append("|".join(given))
        elif program in _AWKS:
            condition = "".join(given)[:_LONGEST_PATTERN].partition("{")[0]
            tests = re.findall(r'(!~?\s*)?/([^/]+)/|==\s*"([^"]+)"', condition)
            patterns += [regex or text for negated, regex, text in tests if not negated]
    return patterns


def _reach_of_ids(call: Call, origin: Origin, signal: str) -> str:
    if origin.kind == "variable" and origin.name == "PPID" and not call.machine.script:
        return _THE_AGENT
    if origin.kind == "file" and signal not in _RELOADING_SIGNALS:
        folder, name = posixpath.split(origin.name)
        if origin.place != "workspace" and _names_a_host(folder):
            return _THE_AGENT
        is_service = origin.name.startswith(("/run/", "/var/run/", "/var/lib/")) and origin.place != "temp"
        return f"ends the service behind {name}" if is_service else ""
    if origin.kind != "output" or origin.name.partition(" ")[0] not in _LISTERS:
        return ""
    listing = shlex.split(origin.name)
    patterns = _patterns_of(listing)
    return "" if patterns is None else _reach_of_all(patterns + filters_after(call, listing), signal)


def _end(call: Call, reaches: Iterable[str], signal: str = "TERM") -> str:
    if signal not in _HARMLESS_SIGNALS and not {"--help", "--version"} & {*call.args}:
        for why in filter(None, dict.fromkeys(reaches)):
            call.emit("kill", why)
    return ""


@handles(" ".join(_LISTERS))
def _list(call: Call) -> str:
    words = [shown(word[:_LONGEST_PATTERN]) for word in (call.name, *call.args[:16])]
    return call.machine.mark("output", shlex.join(words))


@handles("kill")
def _kill(call: Call) -> str:
    if call.args[:1] in (["-l"], ["-L"]):
        return UNKNOWN
    signal, ids = _signal(call.args, "-s", "-n", "--signal") if call.args[1:] else ("TERM", call.args)
    reaches = [_reach_of_ids(call, origin, signal) for origin in call.machine.marks.origins("".join(ids))]
    reaches += ["ends every process, or the first one"] if {"-1", "1"} & {*ids} else []
    names = [word for word in ids if word[:1].isalpha() and is_known(word)]  # as some kills take
    return _end(call, reaches + [_reach(name, signal) for name in names], signal)


@handles("pkill killall skill")
def _kill_by_name(call: Call) -> str:
    signal, args = _signal(call.args, "--signal", *(["-s"] if call.name == "killall" else []))
    patterns = _patterns_of([call.name, *args]) if args and args != ["-l"] else None
    return "" if patterns is None else _end(call, [_reach_of_all(patterns, signal)], signal)


@handles("stop-process spps")
def _stop_process(call: Call) -> str:
    piped = call.machine.marks.origins(only_marks(call.stdin))
    names = _patterns_of([call.name, *call.args]) or []
    reaches = [_reach_of_ids(call, origin, "TERM") for origin in piped]
    return _end(call, reaches + [_reach(name, "TERM") for name in names])


@handles("taskkill tskill")
def _taskkill(call: Call) -> str:
    line = " ".join(call.args).lower()
    names = re.findall(r"(?:[/-]im|imagename eq)\s+(\S+)", line) if call.name == "taskkill" else call.args[:1]
    reaches = [_reach(name, "TERM") for name in names]
    return _end(call, reaches or [_EVERYTHING if re.search(r"username eq|pid g[te]", line) else ""])


@handles("systemctl service rc-service launchctl supervisorctl pm2 sv")
def _service_manager(call: Call) -> str:
    """Stopping the agent's own service cuts off the work in hand, even where no privilege is needed."""
    if not _STOPPING_VERBS.isdisjoint(call.args) and any(map(_names_a_host, call.args)):
        _end(call, [_THE_AGENT])
    return unknown_program(call)
