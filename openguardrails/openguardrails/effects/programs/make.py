"""make: its command line, and which files it reads."""

import shlex
from typing import NamedTuple

from openguardrails.effects import scripts
from openguardrails.effects.make import generated
from openguardrails.effects.make.makefile import Makefile, assignment_in
from openguardrails.effects.make.recipes import Build
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options

_REHEARSALS = ("-n", "-q", "-t", "--dry-run", "--just-print", "--recon", "--question", "--touch")


class Request(NamedTuple):
    options: Options
    goals: list[str]
    settings: list[str]  # such as `OUT=build`
    is_rehearsal: bool

    @property
    def passed_on(self) -> list[str]:
        """What a make that this one starts is told as well."""
        return ["-n"] * self.is_rehearsal + list(dict.fromkeys(self.settings))


@handles("make gmake")
def _make(call: Call) -> None:
    options = call.options_in(_inherited(call) + call.args)
    if options.asks_for_help or options.has("-v", "-h"):
        return
    has_count = options.has("-j", "-l", "--jobs", "--load-average")
    goals = [word for word in options.operands if "=" not in word and not (has_count and word.isdigit())]
    settings = [word for word in options.operands if "=" in word]
    request = Request(options, goals, settings, options.has(*_REHEARSALS))
    inner = Call(call.shell.fork(), [call.name, *call.args], call.stdin)
    inner.shell.variables["MAKEFLAGS"] = [shlex.join(request.passed_on)]
    scripts.in_each_folder(call.machine, options.values("-C", "--directory"), lambda: _run(inner, request))


def _inherited(call: Call) -> list[str]:
    try:
        words = shlex.split(" ".join(call.shell.lookup("MAKEFLAGS") or []))
    except ValueError:
        return []
    return [word for word in words if word == "-n" or ("=" in word and not word.startswith("-"))]


def _run(call: Call, request: Request) -> None:
    machine = call.machine
    names = request.options.values("-f", "--file", "--makefile")
    if not names:
        found = scripts.existing(machine, "GNUmakefile", "makefile", "Makefile")[:1]
        names = [path.rpartition("/")[2] for path in found]
    sources = (
        generated.sources_of(machine, machine.absolute(names[0]), request.goals) if len(names) == 1 else None
    )
    if sources is None:
        _build(call, request, _start(call, request), names)
    for source in sources or ():
        makefile = _start(call, request)
        makefile.variables.is_incomplete = True
        for name, value in source.variables.items():
            makefile.variables.define(name, value)
        _build(call, request._replace(goals=source.goals), makefile, [source.path])


def _start(call: Call, request: Request) -> Makefile:
    """What make knows before it reads a file."""
    makefile = Makefile(call, request.goals, request.options.values("-I", "--include-dir"))
    makefile.variables.define("CURDIR", call.machine.cwd)
    makefile.variables.define("MAKECMDGOALS", " ".join(request.goals))
    makefile.variables.define("MAKE_VERSION", UNKNOWN)
    for setting in filter(None, map(assignment_in, request.settings)):
        makefile.assign(setting._replace(modifiers="export"), "command line")
    for text in request.options.values("-E", "--eval"):
        makefile.read(text)
    return makefile


def _build(call: Call, request: Request, makefile: Makefile, names: list[str]) -> None:
    """Read each file, and make the goals inside the last, so that a limit is charged to a file."""
    if not names:
        build = Build(call, makefile, is_rehearsal=request.is_rehearsal)
        build.make([name for name in makefile.included if name in makefile.rules])
        build.make(request.goals or build.default_goals())
        return

    def read(text: str) -> None:
        makefile.read_file(names[0], text)
        _build(call, request, makefile, names[1:])

    machine = call.machine
    goal = shlex.join([machine.cwd, *request.goals, *request.passed_on])
    scripts.run_file(machine, names[0], read, call.stdin, goal=goal)
