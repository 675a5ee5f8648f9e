"""Act out the rules of a program's spec."""

import re
from functools import partial

from openguardrails.effects import scripts
from openguardrails.effects.languages import sql
from openguardrails.effects.languages.dispatch import run_code
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.programs import scaffolders
from openguardrails.effects.programs.readings import each_reading
from openguardrails.effects.programs.wrappers import run_wrapped
from openguardrails.effects.requests import request
from openguardrails.effects.shell.call import Call
from openguardrails.effects.specs.catalog import Rule, Spec
from openguardrails.effects.specs.line import Line
from openguardrails.effects.specs.patterns import parse
from openguardrails.policy.programs import ARGUMENT

_REHEARSALS = re.compile(r"--help|--dry-?run|--what-?if|--preview-only", re.IGNORECASE)
_HELP = parse("help")
_ENTER_KEYS = ("Enter", "C-m")  # as a terminal multiplexer is told to press it


def is_rehearsal(call: Call, line: Line) -> bool:
    """Whether the command only explains itself, or says what it would do."""
    values = [value for name, value in line.options.given if _REHEARSALS.fullmatch(name)]
    if values and values[-1].lower() not in ("none", "false", "0"):
        return True
    if call.name == "aws" and line.args[-1:] == ["help"] and not line.options.given:
        return True
    return any(arg.lower() == "-whatif" for arg in line.args)


def apply_rules(call: Call, spec: Spec, line: Line) -> tuple[str, bool]:
    """Returns what the rules say is printed, and whether they say where the program's data goes."""
    output, is_followed, seen = "", False, set()
    for rule in spec.rules:
        starts = line.ends(rule.when)
        if not starts or any(map(line.surely_fits, rule.unless)):
            continue
        kind = rule.data.get("effect")
        if kind and (kind not in seen or kind == "act") and not _is_excused(call, rule, line):
            seen.add(kind)
            output += _emit(call, rule, line, starts)
        if rule.moves_data:
            output += _follow(call, rule, line, starts)
            is_followed = True
    return output, is_followed


def _is_excused(call: Call, rule: Rule, line: Line) -> bool:
    if rule.free_text:
        return line.args[-1:] == ["--help"]
    has_subcommands = bool(rule.when.words)  # otherwise `help` is a name, as in `dropdb help`
    return is_rehearsal(call, line) or (has_subcommands and line.surely_fits(_HELP))


def _emit(call: Call, rule: Rule, line: Line, starts: list[int]) -> str:
    machine, kind, why = call.machine, rule.data["effect"], rule.data.get("why", "")
    command = " ".join([call.name, *line.args[:3]])
    if kind == "fetch":
        return machine.mark("download", command)
    targets = line.select(rule.arguments.get("target", ()), starts) or [""]
    for target in targets:
        if kind == "act":
            machine.emit(kind, target, data="".join(line.args), family=rule.data["family"], why=why)
        else:
            machine.emit(kind, target, why=why)
    return machine.mark(kind, command) if kind == "credential" else ""


def _follow(call: Call, rule: Rule, line: Line, starts: list[int]) -> str:
    named = _hosts(call, rule.arguments["host"], line, starts) if "host" in rule.arguments else []
    output = _move_files(call, rule, line, starts, named) + _query(call, rule, line, starts)
    if not (rule.data.get("runs") or "shell" in rule.arguments or "code" in rule.arguments):
        return output
    if not named:
        return output + _run(call, rule, line, starts)
    with call.machine.on(named[0], f"/{UNKNOWN}"):
        return output + _run(call, rule, line, starts)


def _hosts(call: Call, hosts: tuple[str, ...], line: Line, starts: list[int]) -> list[str]:
    """Those that the command names, or else the rule's own, or else the program's name."""
    named = line.select(tuple(filter(ARGUMENT.fullmatch, hosts)), starts)
    return named or [name for name in hosts if not ARGUMENT.fullmatch(name)] or [call.name]


def _move_files(call: Call, rule: Rule, line: Line, starts: list[int], hosts: list[str]) -> str:
    machine, roles, recursive = call.machine, rule.arguments, rule.data.get("recursive", False)
    data = ""
    if "reads" in roles and (paths := line.select(roles["reads"], starts, "-")):
        data += call.read(paths, recursive=recursive)
    if "fetches" in roles:
        data += "".join(request(machine, "", address) for address in line.select(roles["fetches"], starts))
    if "sends" in roles and (paths := line.select(roles["sends"], starts, "-")):
        sent = call.read(paths, recursive=recursive)
        for host in hosts:
            machine.send(host, sent)
    if "writes" in roles:
        for path in line.select(roles["writes"], starts):
            machine.write(machine.home_of(path), data or call.inputs())
    if "deletes" in roles and not is_rehearsal(call, line):
        for path in line.select(roles["deletes"], starts):
            machine.delete(machine.home_of(path), recursive=recursive)
    for role in ("fills", "empties"):
        if role in roles and not is_rehearsal(call, line):
            given = (line.select((name,), starts) for name in roles[role])
            for folder in next(filter(None, given), ["."]):
                scaffolders.fill(call, machine.home_of(folder), empties=role == "empties")
    return data if "reads" in roles else data or UNKNOWN * ("runs" not in rule.data and "shell" not in roles)


def _query(call: Call, rule: Rule, line: Line, starts: list[int]) -> str:
    if "sql" not in rule.arguments and "sql_files" not in rule.arguments:
        return ""
    for text in line.select(rule.arguments.get("sql", ()), starts, call.stdin):
        sql.run(call, text)
    for path in line.select(rule.arguments.get("sql_files", ()), starts):
        scripts.run_file(call.machine, path, partial(sql.run, call), call.stdin)
    return UNKNOWN


def _run(call: Call, rule: Rule, line: Line, starts: list[int]) -> str:
    """Run the code or the command that the program is given, wherever that may begin."""
    output, shell = "", rule.arguments.get("shell", ())
    for code in line.select(rule.arguments.get("code", ()), starts, call.stdin):
        call.machine.takes_commands(code)
        output += run_code(call, rule.data.get("language", "other"), code, [], call.stdin)
    joined_from = next((int(name[:-2]) for name in shell if name.endswith("..")), 0)
    if not (number := rule.data.get("runs") or joined_from):
        return output + "".join(map(call.sh, line.select(shell, starts, call.stdin)))

    def run_from(position: int) -> str:
        own, argv = Line(line.args[:position], line.grammar), line.args[position:]
        if codes := own.options.values(*shell):
            return "".join(map(call.sh, codes))
        if joined_from:
            return call.sh(" ".join(word for word in argv if word not in _ENTER_KEYS))
        return run_wrapped(call, argv, own.options, is_runner=bool(rule.when.words))

    positions = [*line.options.positions, len(line.args)]
    return output + each_reading(
        call.machine, [partial(run_from, positions[at]) for at in line.nth(starts, number)]
    )
