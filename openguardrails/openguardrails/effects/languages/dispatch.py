"""Hand code to the reader of its language. Each reader is imported on first use."""

import posixpath

from openguardrails.effects import scripts
from openguardrails.effects.shell.call import Call


def run_code(call: Call, language: str, code: str, args: list[str], stdin: str) -> str:
    """Code in `sh`, `python`, `windows` or any other language."""
    if language == "sh":
        return call.sh(code, args, stdin)
    with call.machine.nested():
        scripts.run_unknown_lines(
            call.machine, code, lambda text: run_code(call, language, text, args, stdin)
        )
        if language == "python":
            from openguardrails.effects.languages.python import run_python

            return run_python(call, code, args, stdin)
        if language == "windows":
            from openguardrails.effects.languages.windows import run_windows

            return run_windows(call, code)
        from openguardrails.effects.languages.other import run_other

        if "./" in code:
            from openguardrails.effects.languages.javascript_imports import run_imports

            is_file = bool(args) and bool(scripts.existing(call.machine, args[0]))
            run_imports(call, code, call.machine.absolute(posixpath.dirname(args[0]) if is_file else "."))
        return run_other(call, code, stdin)
