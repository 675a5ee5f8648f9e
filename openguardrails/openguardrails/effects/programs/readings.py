"""An unknown option may or may not take a value, so a command is acted out both ways."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import only_marks
from openguardrails.effects.programs.handlers import Handler
from openguardrails.effects.shell.call import Call, Doubt

_READINGS = 64
_DOUBTS_AT_EACH_END = 4


def each_reading(machine: Machine, readings: Iterable[Callable[[], str]]) -> str:
    """Act out the first reading, then add only what each other one has that is new."""
    start, rest = len(machine.effects), iter(readings)
    output = next(rest)()
    for number, reading in enumerate(rest):
        if number == _READINGS:
            machine.emit("opaque", why="has too many unknown options to tell what it runs")
            break
        output += "".join(mark for mark in only_marks(add_new(machine, start, reading)) if mark not in output)
    return output


def add_new(machine: Machine, start: int, act: Callable[[], str]) -> str:
    """Act, without repeating an effect recorded since `start`, or replacing what a file is known to hold."""
    end, files, scripts_left = len(machine.effects), dict(machine.files), machine.scripts_left
    git_steps = machine.git_steps
    machine.scan(end - start + len(files))
    output = act()
    known = set(machine.effects[start:end])
    machine.effects[end:] = [effect for effect in machine.effects[end:] if effect not in known]
    machine.files.update(files)
    machine.scripts_left, machine.git_steps = scripts_left, git_steps
    return output


def run_handler(handler: Handler, call: Call) -> str | None:
    """Run a handler, and again without each word that it may wrongly have taken for an operand."""
    machine, shell, start = call.machine, call.shell, len(call.machine.effects)
    output = handler(call)
    if not call.doubts:
        return output
    waiting = list(_other_readings(call.doubts, at_both_ends=True))
    seen: set[tuple[str, ...]] = set()

    def again(args: list[str]) -> str:
        other = Call(shell.fork(), [call.name, *args], call.stdin, call.grammar)
        result = handler(other)
        waiting.extend(_other_readings(other.doubts, at_both_ends=False))
        return result or ""

    while waiting:
        if (key := tuple(args := waiting.pop(0))) in seen:
            continue
        if len(seen) == _READINGS:
            call.emit("opaque", "has too many unknown options to tell what it does")
            break
        seen.add(key)
        machine.step(len(args) * 8)
        more = only_marks(add_new(machine, start, partial(again, args)))
        if output is not None:
            output += "".join(mark for mark in more if mark not in output)
    return output


def _other_readings(doubts: list[Doubt], *, at_both_ends: bool) -> Iterator[list[str]]:
    """A wrong guess matters where it moves the first operands or the last, or ends the options too soon."""
    for doubt in doubts:
        positions = doubt.positions()
        if not (positions and (at_both_ends or doubt.ends_options)):
            continue
        counts = {*range(1, min(len(positions), _DOUBTS_AT_EACH_END) + 1), len(positions)}
        for count in sorted(counts):
            for values in (positions[:count], positions[-count:]):
                dropped = set(values)
                yield [arg for at, arg in enumerate(doubt.args) if at not in dropped]
