"""Run one command: a function, one of the shell's own commands, or a program."""

import re
import shlex
from collections.abc import Callable

from openguardrails._util.globs import is_glob, within
from openguardrails.contract.shell import FOLDER_HISTORY
from openguardrails.effects import disk, scripts
from openguardrails.effects.marks import UNKNOWN, is_known, only_marks
from openguardrails.effects.program_names import found_on_path
from openguardrails.effects.shell.aims import note_env_file
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.process import Process
from openguardrails.effects.shell.scanner import unescape

_FORMAT = re.compile(r"%[-+ #0-9.*]*([a-zA-Z%])")
_DECLARATION = re.compile(r"([A-Za-z_]\w*)(\+?=)?(.*)", re.DOTALL)


def run_command(shell: Process, argv: list[str], stdin: str) -> str:
    name = argv[0]
    output = ""
    if stdin != UNKNOWN:
        _read_shared_input(shell, stdin)
    if alias := shell.aliases.get(name):
        del shell.aliases[name]
        output = shell.source(f"{alias} {shlex.join(argv[1:])}", stdin)
        shell.aliases[name] = alias
    if name in shell.functions:
        output += shell.call(name, argv[1:], stdin)
        if name not in shell.aliases:
            return output
    if not is_known(name):
        shell.called.add(UNKNOWN)
    if builtin := _BUILTINS.get(name):
        return output + (builtin(Call(shell, argv, stdin)) or "")
    return output + shell.run_program(shell, argv, stdin)


def _read_shared_input(shell: Process, stdin: str) -> None:
    """In `{ wc -l; cat; } < .env`, the first command shows no value, and that says nothing of the second."""
    machine = shell.machine
    for origin in machine.marks.origins(stdin):
        if origin.kind == "file" and origin.place in ("env", "credentials"):
            machine.scan(len(machine.effects))
            kinds = {
                e.kind for e in machine.effects if e.target == origin.name and e.how in ("", "as_option")
            }
            if kinds == {"open"}:
                machine.argv = ()
                machine.emit("read", origin.name, place=origin.place)


def _cd(call: Call) -> None:
    shell, machine = call.shell, call.machine
    stack = shell.assigned("DIRSTACK") or []
    if call.name == "popd":
        folder, shell.variables["DIRSTACK"] = (stack[-1], stack[:-1]) if stack else (machine.cwd, [])
    else:
        folder = next(iter(call.options().operands), None) or "".join(shell.lookup("HOME") or [])
        folder = "".join(shell.lookup("OLDPWD") or [UNKNOWN]) if folder == "-" else folder
        shell.variables["DIRSTACK"] = [*stack[-64:], machine.cwd] if call.name == "pushd" else stack
    shell.assign("OLDPWD", [machine.cwd])
    if not (shell.left_in or shell.exits_on_error) and _may_be_missing(call, folder):
        shell.left_in = tuple(filter(disk.is_folder, (machine.cwd, *machine.other_cwds)))
    shell.has_moved = True
    shell.exported |= FOLDER_HISTORY
    machine.other_cwds = tuple({machine.absolute(folder, cwd) for cwd in machine.other_cwds})
    machine.cwd = machine.absolute(folder)[:4096]
    machine.other_cwds = tuple(cwd for cwd in machine.other_cwds if cwd != machine.cwd)
    if "PWD" in shell.variables:
        shell.alternatives["PWD"] = [shell.variables["PWD"]]
        shell.variables["PWD"] = [machine.cwd]


def _may_be_missing(call: Call, folder: str) -> bool:
    """A script's folders are made by steps that we don't follow, so we take it that they are there."""
    machine = call.machine
    if machine.script or not (machine.places.local and is_known(folder)) or is_glob(folder):
        return False
    paths = [machine.absolute(folder, cwd) for cwd in (machine.cwd, *machine.other_cwds)]
    if any(not is_known(path) or disk.is_folder(path) for path in paths):
        return False
    made = (effect.target for effect in machine.effects[-64:] if effect.how == "make_folder")
    return not any(within(target, paths[0]) for target in made)


def _declare(call: Call) -> str:
    shell, options = call.shell, call.options()
    for operand in options.operands:
        if not (match := _DECLARATION.match(operand)):
            continue
        name, assigns, value = match.groups()
        if shell.locals and call.name in ("local", "declare", "typeset") and not options.has("-g"):
            shell.locals[-1].setdefault(name, shell.variables.get(name))
        if options.has("-n") and call.name != "export":
            shell.references[name] = value
        elif assigns:
            before = "".join(shell.lookup(name) or []) if assigns == "+=" else ""
            shell.assign(name, value.split() if options.has("-a") else [before + value])
        if call.name == "export" and options.has("-n"):
            shell.exported.discard(name)
        elif call.name == "export" or options.has("-x"):
            shell.exported.add(name)
        if call.name == "readonly" or options.has("-r"):
            shell.readonly |= set() if shell.uncertain or shell.locals else {name}
    return "" if options.operands else call.machine.mark("environment")


def _unset(call: Call) -> None:
    options = call.options()
    for name in options.operands:
        if options.has("-f") or call.shell.assigned(name) is None:
            call.shell.functions.pop(name, None)
        if not options.has("-f"):
            call.shell.assign(name, [])


def _set(call: Call) -> str:
    if not call.args:
        return call.machine.mark("environment")
    flags = call.options("-o", stop_at_operand=True)
    call.shell.exports_all |= flags.has("-a") or "allexport" in flags.values("-o")
    call.shell.refuses_unset |= flags.has("-u") or "nounset" in flags.values("-o")
    call.shell.exits_on_error |= flags.has("-e") or "errexit" in flags.values("-o")
    if "--" in call.args:
        call.shell.assign("@", call.args[call.args.index("--") + 1 :])
    elif not call.args[0].startswith(("-", "+")):
        call.shell.assign("@", call.args)
    return ""


def _shift(call: Call) -> None:
    count = int(call.args[0]) if call.args and re.fullmatch(r"[0-9]{1,4}", call.args[0]) else 1
    if (items := call.shell.lookup("@")) and is_known(items[-1]):
        call.shell.assign("@", items[count:])


def _read(call: Call) -> None:
    shell = call.shell
    is_array = call.name != "read"
    options = call.options("-u -d -n -O -s -C -c" if is_array else "-u -d -n -N -p -t -i -a")
    text = call.stdin
    if descriptor := options.value("-u"):
        text = call.machine.read(shell.descriptors.get(descriptor, "-"), text)
    lines = list(dict.fromkeys(filter(None, text.split("\n")))) or [UNKNOWN]
    names = options.operands or ["MAPFILE" if is_array else "REPLY"]
    if is_array or options.has("-a"):
        shell.assign(options.value("-a") or names[0], lines if is_array else lines[0].split())
        return
    for position, name in enumerate(names):
        rows = (line.split(None, len(names) - 1) for line in lines[:256])
        values = [row[position:][:1] or [only_marks("".join(row))] for row in rows]
        shell.assign(name, values[0])
        if len(values) > 1:
            shell.alternatives[name] = list(values[1:])


def _getopts(call: Call) -> None:
    for name in (*call.args[1:2], "OPTARG"):
        call.shell.assign(name, [UNKNOWN])


def _eval(call: Call) -> str:
    call.announce()
    call.machine.depth += 1
    output = call.shell.source(" ".join(call.args[call.args[:1] == ["--"] :]), call.stdin)
    call.machine.depth -= 1
    return output


def _source(call: Call) -> None:
    call.announce()
    shell, args = call.shell, call.args[call.args[:1] == ["--"] :]
    if args[1:]:
        shell.assign("@", args[1:])
    call.machine.depth += 1
    for path in args[:1]:
        note_env_file(shell, path)
        scripts.run_file(call.machine, path, shell.source, call.stdin)
    call.machine.depth -= 1


def _trap(call: Call) -> None:
    operands = call.options().operands
    call.shell.traps += operands[:1] if len(operands) > 1 else []


def _alias(call: Call) -> None:
    options = call.options("-p")
    pairs = [operand.partition("=")[::2] for operand in options.operands]
    if call.name == "hash":
        pairs = [(name, options.value("-p")) for name in options.operands]
    call.shell.aliases.update({name: value for name, value in pairs if value})


def _unalias(call: Call) -> None:
    for name in () if call.shell.uncertain else call.options().operands:
        if call.shell.aliases.get(name):
            call.shell.aliases[name] = ""


def _command(call: Call) -> str:
    options = call.options("-a !-c !-l !-p", stop_at_operand=True)
    if options.has("-v", "-V") or not options.operands:
        return "".join(map(found_on_path, options.operands[:1]))
    if options.doubts:  # its spec reads an unknown option both ways
        return call.run([call.name, *call.args])
    with call.machine.nested():
        builtin = _BUILTINS.get(options.operands[0])
        output = (
            builtin(Call(call.shell, options.operands, call.stdin)) if builtin else call.run(options.operands)
        )
        cwd = call.machine.cwd
    call.machine.cwd = cwd
    return output or ""


def _echo(call: Call) -> str:
    call.announce()
    args, flags = call.args, ""
    while args and re.fullmatch("-[neE]+", args[0]) and len(flags) < 16:
        flags, args = flags + args[0], args[1:]
    text = " ".join(args)
    return (unescape(text, echo=True) if "e" in flags else text) + "\n" * ("n" not in flags)


def _printf(call: Call) -> str:
    call.announce()
    variable, args = (
        (call.args[1], call.args[2:]) if call.args[:1] == ["-v"] and call.args[1:] else ("", call.args)
    )
    template, *values = args[args[:1] == ["--"] :] or [""]
    values.reverse()

    def fill(match: re.Match[str]) -> str:
        value = "%" if match[1] == "%" else values.pop() if values else ""
        return (
            unescape(value, echo=True)
            if match[1] == "b"
            else shlex.quote(value)
            if match[1] == "q"
            else value
        )

    pieces: list[str] = []
    left = -1
    while left != len(values) and (values or not pieces):
        left = len(values)
        call.machine.step(len(template))
        pieces.append(_FORMAT.sub(fill, unescape(template)))
    if variable:
        call.shell.assign(variable, ["".join(pieces)])
    return "" if variable else "".join(pieces)


_BUILTINS: dict[str, Callable[[Call], str | None]] = {
    name: builtin
    for names, builtin in {
        "cd pushd popd": _cd,
        "export declare typeset local readonly": _declare,
        "unset": _unset,
        "set": _set,
        "shift": _shift,
        "read readarray mapfile": _read,
        "getopts": _getopts,
        "eval": _eval,
        "source .": _source,
        "trap": _trap,
        "alias hash": _alias,
        "unalias": _unalias,
        "command builtin exec": _command,
        "echo /bin/echo /usr/bin/echo": _echo,
        "printf /usr/bin/printf": _printf,
        "pwd": lambda call: call.machine.cwd,
    }.items()
    for name in names.split()
}
