"""A script that runs in Hermes' own Python for `ogr doctor`: load plugins as Hermes does, and try real tool calls.

Every call is harmless if the guard fails. The findings go to standard output as JSON.
"""

import json
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Check = tuple[bool, str]


def checks() -> Iterator[Check]:
    from hermes_cli.env_loader import load_hermes_dotenv

    load_hermes_dotenv()
    os.environ.update(zip(["OGR_POLICY"], sys.argv[1:], strict=False))
    import model_tools
    from hermes_cli import __version__, plugins

    plugins.discover_plugins()
    entry = next((p for p in plugins.get_plugin_manager().list_plugins() if p["name"] == "ogr-guard"), None)
    if not (entry and entry["enabled"]):
        cause = (
            "HERMES_SAFE_MODE is set"
            if os.environ.get("HERMES_SAFE_MODE")
            else entry["error"]
            if entry
            else "it is not installed"
        )
        yield False, f"Hermes {__version__} does not load ogr-guard: {cause}. Run `ogr install hermes`."
        return
    waiting = plugins.invoke_hook("pre_tool_call", tool_name="todo", args={}, session_id="ogr-doctor")
    if not sys.modules.get("openguardrails_instrumentation_hermes.binding"):
        yield False, " ".join(directive["message"] for directive in waiting) or "the guard did not start"
        return
    yield True, f"Hermes {__version__} loads ogr-guard"
    try:
        yield from _checks_of_the_guard(model_tools)
    except ImportError:
        yield False, "the guard in Hermes is older than this `ogr`. Run `ogr install hermes`."


def _checks_of_the_guard(model_tools: Any) -> Iterator[Check]:
    """The guard can be imported only now that the plugin has loaded."""
    from openguardrails import OGRError
    from openguardrails.audit import read_records, verify
    from openguardrails.contract import environment
    from openguardrails.contract.wire import new_id
    from openguardrails.oversight.policy_checks import policy_checks
    from openguardrails.policy import policy_in_force

    loads = [record for record in read_records(environment.audit_log()) if record["type"] == "load"]
    yield (
        bool(loads),
        loads[-1]["message"] if loads else f"nothing reaches the audit log {environment.audit_log()}",
    )
    yield from ((False, warning) for warning in (loads[-1]["warnings"] if loads else ()))
    try:
        policy = policy_in_force()
    except OGRError:
        return  # it is among the warnings
    yield from policy_checks()

    def call(tool: str, **args: str) -> str:
        return str(model_tools.handle_function_call(tool, args, "ogr-doctor", new_id(), "ogr-doctor"))

    with tempfile.TemporaryDirectory() as folder:
        word, sample, marker = new_id(), Path(folder, "sample.txt"), environment.home() / "doctor-probe"
        sample.write_text(word)
        result = call("read_file", path=str(sample))
        yield word in result, "a read works" if word in result else f"a read fails: {result[:300]}"
        if word not in result:
            return  # while everything is refused, a block proves nothing
        result = call("terminal", command=shlex.join(["touch", str(marker)]))
        is_blocked = "OpenGuardrails" in result and not marker.exists()
        marker.unlink(missing_ok=True)
        yield (
            is_blocked,
            f"a command that touches the guard's files is {'blocked' if is_blocked else 'NOT blocked'}",
        )
        if environment.sandbox() == "srt":
            result = call("terminal", command="printenv SANDBOX_RUNTIME")
            is_inside = json.JSONDecoder().raw_decode(result)[0].get("exit_code") == 0
            yield (
                is_inside,
                "commands run inside srt" if is_inside else f"srt does not hold commands: {result[:300]}",
            )
        if policy.config_rules.builtin_rules.get("unknown-effect") == "block":
            call("write_file", path=str(sample), content="changed")
            yield (
                sample.read_text() == word,
                "a write fails" if sample.read_text() == word else "a write is NOT refused",
            )
    problems = verify(environment.audit_log()).problems
    yield (
        not problems,
        f"the audit trail was changed: {problems[0]}" if problems else "the audit trail's chain is intact",
    )


if __name__ == "__main__":
    print("\n" + json.dumps(list(checks())))
