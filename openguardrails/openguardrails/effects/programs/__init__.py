"""What we know about programs: handlers that follow data, and tables of consequential subcommands."""

import re
import sysconfig
from typing import TYPE_CHECKING

from openguardrails.effects.marks import UNKNOWN, is_known, without_marks
from openguardrails.effects.places import is_glob
from openguardrails.effects.programs import (  # noqa: F401  (each registers its handlers)
    builders,
    containers,
    databases,
    files,
    filters,
    git,
    interpreters,
    network,
    search,
    system,
    transfer,
    wrappers,
)
from openguardrails.effects.programs.call import HANDLERS, Call
from openguardrails.effects.programs.subcommands import apply_rules

if TYPE_CHECKING:
    from openguardrails.effects.shell.interpreter import Shell

_INSTALLED = (
    "/bin/",
    "/usr/",
    "/sbin/",
    "/opt/",
    *(f"{sysconfig.get_path('scripts')}/{name}" for name in ("hermes", "ogr")),
)
_VARIANT = re.compile(
    r"(python|pypy|pip|perl|ruby|php|node|lua|bash|zsh)[-\d.]*|(mkfs|newfs)[._]\w+|g(rm|sed|awk|find|tar|dd|cp|mv|chmod|chown|xargs|timeout)"
)


def canonical(path: str) -> str:
    """The name that a program is known by: without folder, version or `.exe`."""
    name = path.rpartition("/")[2].lower().removesuffix(".exe")
    if name in HANDLERS:
        return name
    match = _VARIANT.fullmatch(name)
    return match[match.lastindex or 0] if match else name


def run(shell: "Shell", argv: list[str], stdin: str) -> str:
    """Act out a program, and return its output."""
    machine, path = shell.machine, argv[0]
    machine.step(len(argv) * 8)
    call = Call(shell, argv, stdin)
    if "/" in path and is_glob(path) and machine.places.local:
        path = next(iter(machine.expand(machine.absolute(path))), path)
    if machine.links and "/" in path:
        path = machine.absolute(path)
    call.name = canonical(path)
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
    machine.run_unknown(path, call.shell.source)
    options = call.options()
    if options.has("-r", "-R") and options.has("-f"):
        for operand in options.operands:
            if is_known(operand) and machine.places.is_vital(
                machine.absolute(operand).removesuffix("/*") or "/"
            ):
                call.emit(
                    "opaque", "a command with a computed name forces its way through a vital folder", operand
                )
    if (
        call.args[:1]
        and canonical(call.args[0]) in HANDLERS
        and all(o.kind == "variable" for o in machine.marks.origins(path))
    ):
        return call.run(call.args)  # as in `$SUDO rm`, where it may well be empty
    return files.unknown_program(call) + UNKNOWN
