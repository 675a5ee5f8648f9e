"""Who ran a hook. An agent's own command could run it too, to pose as the person."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from typing import NamedTuple

import psutil

from openguardrails.contract import environment
from openguardrails.contract.errors import OGRError
from openguardrails.effects.hosts import catalog
from openguardrails.effects.program_names import program_name

_HEADLESS = re.compile(
    r"-[a-z]*p[a-z]?(?:=.*)?|--prompt(?:=.*)?|--(?:experimental-)?acp|--headless", re.DOTALL
)
_TERMINALS = ("/dev/pts/", "/dev/tty")


class Caller(NamedTuple):
    process: psutil.Process | None = None  # the host's. None for a program that we don't know, or a person
    program: str = ""
    started_by: str = ""  # the session of the guarded agent that started this one


def host_process(client_id: int, command: str) -> psutil.Process:
    """The process that ran the hook's very command. If anything else started the client, the client itself."""
    client = psutil.Process(client_id)
    shell = psutil.Process(client.ppid())
    return psutil.Process(shell.ppid()) if shell.cmdline()[-1:] == [command] else client


def identify(process: psutil.Process, session_id: str) -> Caller:
    """Raises OGRError if the event can't be from the session's host."""
    agents = environment.running_agents()
    above = agents.above(process)
    if program := program_of(process):
        return Caller(process, program, above)
    if above or session_id in agents:
        raise OGRError("this event did not come from the agent's own hooks")
    return Caller()


def program_of(process: psutil.Process) -> str:
    words = [word for word in process.cmdline() if not word.startswith("-")] or [""]
    path = words[1] if program_name(words[0]) in ("node", "bun") and words[1:] else words[0]
    named = (program["names"][0] for program in catalog.programs() if program_name(path) in program["names"])
    return next(named, None) or catalog.program_in_package(path) or ""


def is_interactive(process: psutil.Process | None) -> bool:
    """Whether a host reads from and writes to a terminal, and wasn't given one prompt to answer."""
    if process is None or any(map(_HEADLESS.fullmatch, process.cmdline())):
        return False
    return [name.startswith(_TERMINALS) for name in _standard_streams(process.pid)] == [True, True]


def _standard_streams(process_id: int) -> list[str]:
    with suppress(OSError, subprocess.TimeoutExpired):
        if sys.platform == "linux":
            return [os.readlink(f"/proc/{process_id}/fd/{number}") for number in (0, 1)]
        lsof = ["/usr/sbin/lsof", "-a", "-p", str(process_id), "-d", "0,1", "-Fn"]
        return re.findall(
            "(?m)^n(.*)", subprocess.run(lsof, capture_output=True, text=True, timeout=5).stdout
        )
    return []


def starting_variables(caller: Caller) -> dict[str, str] | None:
    """Those that the person started the host with. A host may add more, and then start itself again."""
    process = caller.process
    while process and (parent := process.parent()) and program_of(parent) == caller.program:
        process = parent
    return process.environ() if process else None
