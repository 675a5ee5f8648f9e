"""`ogr doctor` for a coding agent: its hooks are there, nothing switches them off, and they really block."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from threading import Timer
from typing import Any
from uuid import uuid4

from openguardrails.adapters.hooks import installing, settings, switches
from openguardrails.adapters.hooks.hosts import HOSTS, Host
from openguardrails.audit import read_records
from openguardrails.contract import environment
from openguardrails.contract.errors import OGRError
from openguardrails.oversight.logged_actions import PROBE_SESSION
from openguardrails.oversight.policy_checks import Check, policy_checks

_SECONDS = 60


def examine(name: str, policy: str | None = None) -> Iterator[Check]:
    host = HOSTS[name]
    try:
        files = {managed: settings.file_of(name, managed=managed) for managed in (True, False)}
        found = {managed: installing.read(file) for managed, file in files.items()}
        installed = [managed for managed in files if any(settings.ours_in(found[managed]))]
        if not installed:
            yield False, f"{files[False]} has none of the guard's hooks. Run `ogr install {name}`."
            return
        managed = installed[0]
        yield _is_current(name, files[managed], found[managed], managed=managed)
        if installed[1:]:
            yield (
                False,
                f"{files[False]} has them too, so each call is judged twice. Run `ogr install {name}`.",
            )
        if name == "claude-code" and not _has_the_mod():
            yield False, f"the mod that masks a failed command's output is missing. Run `ogr install {name}`."
        problems = list(switches.in_force(name, Path.cwd(), managed=managed))
        yield from [(False, problem) for problem in problems] or [(True, "nothing here switches them off")]
        yield from _asks_the_host(host)
        yield from policy_checks(policy)
        commands = {ours.event: settings.command_of(ours.hook) for ours in settings.ours_in(found[managed])}
        yield from probe(name, policy, commands)
    except OGRError as error:
        yield False, str(error)


def after_install(name: str, managed: bool) -> list[Check]:
    """The checks that don't wait for anything that the person has still to do."""
    problems = [(False, problem) for problem in switches.in_force(name, Path.cwd(), managed=managed)]
    if managed:
        return problems  # a probe would leave root's files in a home
    return [*problems, *(_asks_the_host(HOSTS[name]) if name == "claude-code" else ()), *probe(name)]


def _is_current(name: str, file: Path, found: Mapping[str, Any], *, managed: bool) -> Check:
    if settings.is_current(name, found):
        return True, f"the hooks are in {file}"
    again = f"ogr install {name}{' --managed' * managed}"
    return False, f"the hooks in {file} were changed, or are another copy's. Run `{again}`."


def _has_the_mod() -> bool:
    return all(path.is_file() and path.read_text() == text for path, text in settings.mod_files().items())


def probe(name: str, policy: str | None = None, commands: Mapping[str, str] | None = None) -> Iterator[Check]:
    """Run the hook as its host would. The calls are only judged."""
    host = HOSTS[name]
    event = next(event for event, kind in host.events.items() if kind == "call")
    variables = (
        os.environ
        | settings.LAYOUTS[name].options.get("env", {})
        | ({"OGR_POLICY": policy} if policy else {})
    )

    def answer_to(command: str) -> str:
        call = {
            "session_id": PROBE_SESSION,
            "cwd": os.getcwd(),
            "tool_name": "bash",
            "tool_input": {"command": command},
        }
        call |= {"sessionId": PROBE_SESSION, "toolName": "bash", "toolArgs": {"command": command}}
        hook = host.command(event) if commands is None else commands.get(event, "true")
        done = subprocess.run(
            ["/bin/sh", "-c", hook], input=json.dumps(call), env=variables, capture_output=True, text=True
        )
        return (done.stdout or done.stderr).strip()

    if refusal := answer_to("ls"):
        yield False, f"an ordinary command is refused: {refusal[-400:]}"
        return  # while everything is refused, a block proves nothing
    yield True, "an ordinary command passes"
    is_blocked = "tamper-guard" in answer_to(shlex.join(["touch", f"{environment.home()}/doctor-probe"]))
    yield (
        is_blocked,
        f"a command that touches the guard's files is {'blocked' if is_blocked else 'NOT blocked'}",
    )


def _asks_the_host(host: Host) -> Iterator[Check]:
    """Two hosts skip hooks without a word, and can say so without calling a model."""
    program = shutil.which(host.program)
    if host.name == "claude-code" and program:
        yield _claude_code_loads(program)
    elif host.name == "codex":
        unknown = False, "`codex` is not on PATH, so it can't be asked whether it trusts the hooks"
        yield _codex_trusts(program) if program else unknown


def _claude_code_loads(program: str) -> Check:
    session_id = str(uuid4())
    argv = [program, "--init-only", "--session-id", session_id]
    # In a project, it would also run that project's hooks.
    with tempfile.TemporaryDirectory() as folder, suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
    if any(record.get("session_id") == session_id for record in read_records(environment.audit_log())):
        return True, "Claude Code runs the hooks"
    return False, "Claude Code skips the hooks, as it does if one setting is invalid. Try `claude doctor`."


def _codex_trusts(program: str) -> Check:
    hooks = [hook for hook in _codex_hooks(program) if settings.is_ours(hook)]
    if not hooks:
        return False, "Codex lists none of the hooks"
    if skipped := [h for h in hooks if not h["enabled"] or h["trustStatus"] not in ("trusted", "managed")]:
        events = ", ".join(hook["eventName"] for hook in skipped)
        return (
            False,
            f"Codex skips the hooks for {events}. Start `codex`, and trust and enable them in /hooks.",
        )
    return True, "Codex trusts the hooks"


def _codex_hooks(program: str) -> list[dict[str, Any]]:
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "ogr", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [os.getcwd()]}},
    ]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with (
        suppress(OSError, LookupError, ValueError),
        subprocess.Popen(
            [program, "app-server"], stdin=pipe, stdout=pipe, stderr=nowhere, text=True
        ) as server,
    ):
        assert server.stdin and server.stdout
        (timer := Timer(_SECONDS, server.terminate)).start()
        try:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            for reply in map(json.loads, server.stdout):
                if reply.get("id") == 2:
                    return list(reply["result"]["data"][0]["hooks"])
        finally:
            timer.cancel()
            server.terminate()
    return []
