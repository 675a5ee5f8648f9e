"""Python code that ends processes. It is judged as the `kill` command that picks the same ones."""

import shlex

from openguardrails.effects.languages.python_invocation import Invocation, acts_out
from openguardrails.effects.languages.python_values import EVERY_PROCESS, PROCESS_TESTS, Value, text_of
from openguardrails.effects.marks import UNKNOWN, is_known, only_marks


@acts_out("os.getppid")
def _parent(it: Invocation) -> Value:
    return it.program.machine.mark("variable", "PPID")


@acts_out("psutil.process_iter psutil.pids")
def _every_process(it: Invocation) -> Value:
    it.program.names[PROCESS_TESTS] = []
    return it.program.machine.marks.mark(EVERY_PROCESS)


@acts_out("int psutil.Process")
def _process_id(it: Invocation) -> Value:
    """A number gives no secret away, but it may come from a list of processes."""
    marks, given = it.program.machine.marks, it.arg(0)
    if is_known(given):
        return given if given.isdecimal() else UNKNOWN
    listed = (marks.mark(o) for o in marks.origins(given) if o.kind == "output" or o.name == "PPID")
    return "".join(listed) or UNKNOWN


@acts_out("os.kill os.killpg .kill .terminate .send_signal")
def _kill(it: Invocation) -> None:
    program, by_id = it.program, it.name.startswith("os.")
    ids = it.arg(0, "pid") if by_id else text_of(it.receiver)
    signal = "-0" if by_id and it.arg(1) == "0" else "-TERM"
    if program.machine.marks.mark(EVERY_PROCESS) in ids:
        tests = (f"grep -e {shlex.quote(test)}" for test in program.names.get(PROCESS_TESTS, []))
        program.call.sh(" | ".join(["ps -e", *tests, f"xargs kill {signal}"]))
    elif (by_id or it.name.startswith("psutil.")) and (only_marks(ids) != UNKNOWN):
        program.call.run(["kill", signal, ids])
