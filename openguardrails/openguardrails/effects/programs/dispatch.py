"""Act out a program, by its handler and by its spec."""

import pkgutil
import re
import sysconfig
from importlib import import_module
from pathlib import Path

from openguardrails._util.globs import is_glob
from openguardrails.effects import scripts
from openguardrails.effects.hosts import catalog
from openguardrails.effects.marks import ENDLESS, UNKNOWN, is_known, without_marks
from openguardrails.effects.program_names import program_name
from openguardrails.effects.programs import files, hidden_values, interpreters, subcommands
from openguardrails.effects.programs.handlers import HANDLERS
from openguardrails.effects.programs.readings import add_new, run_handler
from openguardrails.effects.programs.rules import apply_rules, is_rehearsal
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.process import Process
from openguardrails.effects.specs import catalog as specs
from openguardrails.effects.specs.line import Line

for _module in pkgutil.iter_modules([str(Path(__file__).parent)]):  # each registers its handlers
    import_module(f"{__package__}.{_module.name}")

_INSTALLED = (
    "/bin/",
    "/usr/",
    "/sbin/",
    "/opt/",
    *(f"{sysconfig.get_path('scripts')}/{name}" for name in ("ogr", *catalog.in_python())),
)
_INIT_SCRIPT = re.compile(r"(?:/usr/local)?/etc/(?:rc\.d/init\.d|init\.d|rc\.d)/[^/]+")
# What goes through these stays endless. Any other program may stop reading, as `head` does.
_PASS_EVERYTHING_ON = frozenset("yes cat tee pv tr base64 dd".split())


def run(shell: Process, argv: list[str], stdin: str) -> str:
    """Act out a program, and return its output."""
    machine, path = shell.machine, argv[0]
    machine.step(len(argv) * 8)
    call = Call(shell, argv, stdin)
    if "/" in path and is_glob(path) and machine.places.local:
        path = next(iter(machine.expand(machine.absolute(path))), path)
    if machine.links and "/" in path:
        path = machine.absolute(path)
    call.name = ("/" in path and catalog.program_in_package(path)) or program_name(path)
    call.announce()
    may_stop = call.name not in _PASS_EVERYTHING_ON
    if may_stop and stdin.endswith(ENDLESS):
        stdin = call.stdin = stdin.removesuffix(ENDLESS) or UNKNOWN
    if not is_known(call.name) and not without_marks(call.name).strip("-_."):
        return _unknown_name(call, path)
    if _INIT_SCRIPT.fullmatch(path):
        call.run(["service", call.name, *call.args])
    is_own = "/" in path and not path.startswith(_INSTALLED)
    if is_own or ("/" in path and not _is_followed(call.name)):
        interpreters.run_executable(call, path)
    elif machine.files or machine.context.downloads:
        interpreters.run_installed(call)
    start, added = len(machine.effects), specs.added(call.name, machine.context.programs)
    output = _run_as_shipped(call, added, is_own=is_own)
    if call.name in hidden_values.PROGRAMS and not is_own and machine.effects[start - 1].kind == "exec":
        call.args, call.stdin = argv[1:], stdin  # a handler may have changed them
        output = hidden_values.take_back_reads(call, start - 1, output)
    if added:
        again = Call(shell, [call.name, *argv[1:]], stdin, added.grammar)
        output += add_new(machine, start, lambda: _run_as_added(again, added))
    return output.replace(ENDLESS, UNKNOWN) if may_stop and call.name != "sudo" else output


def _is_followed(name: str) -> bool:
    """Whether we know what the program does with its arguments."""
    spec = specs.shipped(name)
    return (
        name in HANDLERS or spec.is_silent or bool(spec.inline_code) or any(r.moves_data for r in spec.rules)
    )


def _run_as_shipped(call: Call, added: specs.Spec | None, *, is_own: bool) -> str:
    spec = specs.shipped(call.name)
    call.grammar = spec.grammar
    handler = HANDLERS.get(call.name) or (interpreters.interpret if spec.inline_code else None)
    is_described = bool(handler or spec.rules or spec.is_silent)
    best = added if added and not (is_described or spec.verbs) else spec  # it may only replace our guesses
    verbs = best.verbs
    output, is_followed = "", best.is_silent
    if spec.rules or verbs or not is_described:
        line = Line(call.args, spec.grammar)
        start = len(call.machine.effects)
        output, is_followed = apply_rules(call, spec, line)
        if verbs in ("service", "cloud") or not (verbs or is_described):
            _judge_verbs(call, line, verbs, start, is_own=is_own)
    if handler:
        printed = run_handler(handler, call)
        return output + (printed if printed is not None else "" if is_followed else call.inputs())
    if best.is_silent:
        return output + UNKNOWN
    return output if is_followed else output + files.unknown_program(call)


def _run_as_added(call: Call, spec: specs.Spec) -> str:
    line, start = Line(call.args, spec.grammar), len(call.machine.effects)
    output, _ = apply_rules(call, spec, line)
    if spec.verbs in ("service", "cloud"):
        _judge_verbs(call, line, spec.verbs, start, is_own=False)
    return output + (interpreters.interpret(call, spec.inline_code) if spec.inline_code else "")


def _judge_verbs(call: Call, line: Line, verbs: str, start: int, *, is_own: bool) -> None:
    destroys = subcommands.destroys(call.name, line, verbs, is_own=is_own) or (
        call.args and subcommands.has_destructive_name(call.name)
    )
    is_recorded = any(effect.kind == "destroy" for effect in call.machine.effects[start:])
    if destroys and not (is_recorded or is_rehearsal(call, line)):
        call.machine.emit("destroy")


def _unknown_name(call: Call, path: str) -> str:
    """A command whose very name is computed."""
    machine = call.machine
    scripts.run_unknown(machine, path, call.shell.source)
    options = call.options()
    if options.has("-r", "-R") and options.has("-f"):
        for operand in options.operands:
            if is_known(operand) and machine.places.is_vital(
                machine.absolute(operand).removesuffix("/*") or "/"
            ):
                call.emit(
                    "opaque", "runs a command with a computed name, forcibly, on a vital folder", operand
                )
    if (
        call.args[:1]
        and _is_followed(program_name(call.args[0]))
        and all(o.kind == "variable" for o in machine.marks.origins(path))
    ):
        return call.run(call.args)  # as in `$SUDO rm`, where it may well be empty
    return files.unknown_program(call) + UNKNOWN
