"""Act out a program, by its handler and by the tables."""

import sysconfig

from openguardrails._util.globs import is_glob
from openguardrails.effects import scripts
from openguardrails.effects.hosts import catalog
from openguardrails.effects.marks import UNKNOWN, is_known, without_marks
from openguardrails.effects.program_names import program_name
from openguardrails.effects.programs import (  # noqa: F401  (each registers its handlers)
    containers,
    databases,
    files,
    filters,
    git,
    interpreters,
    make,
    network,
    package_scripts,
    search,
    system,
    testing,
    transfer,
    wrappers,
)
from openguardrails.effects.programs.handlers import HANDLERS
from openguardrails.effects.programs.subcommands import apply_rules
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.process import Process

_INSTALLED = (
    "/bin/",
    "/usr/",
    "/sbin/",
    "/opt/",
    *(f"{sysconfig.get_path('scripts')}/{name}" for name in ("ogr", *catalog.in_python())),
)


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
    if not is_known(call.name) and not without_marks(call.name).strip("-_."):
        return _unknown_name(call, path)
    handler = HANDLERS.get(call.name)
    if "/" in path and not (handler and path.startswith(_INSTALLED)):
        interpreters.run_executable(call, path)
    elif machine.files or machine.context.downloads:
        interpreters.run_installed(call)
    known = apply_rules(call, is_own="/" in path and not path.startswith(_INSTALLED))
    if handler:
        output = handler(call)
        return known + (call.inputs() if output is None else output)
    return known + files.unknown_program(call)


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
        and program_name(call.args[0]) in HANDLERS
        and all(o.kind == "variable" for o in machine.marks.origins(path))
    ):
        return call.run(call.args)  # as in `$SUDO rm`, where it may well be empty
    return files.unknown_program(call) + UNKNOWN
