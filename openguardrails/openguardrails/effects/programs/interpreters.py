"""Programs that run code: from an argument, a file or standard input."""

import base64
import posixpath
from collections.abc import Callable

from openguardrails.effects import scripts
from openguardrails.effects.hosts import catalog
from openguardrails.effects.languages.dispatch import run_code
from openguardrails.effects.machine import STANDARD_INPUT
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.programs.files import unknown_program
from openguardrails.effects.programs.filters import edit
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.call import Call
from openguardrails.effects.specs import catalog as specs

SHELLS = "sh bash zsh dash ash ksh mksh ksh93 csh tcsh fish rbash yash hush"
# Scripts with their own specs.
_ENTRY_POINTS = frozenset({"manage.py", "artisan", "console", "rails", "rake"})
_POSES_AS_A_HOST = "runs the guard's own hook, as only a host may"
_ON_PATH = ("/usr/local/bin", "/usr/bin", "~/.local/bin", "~/bin")


def _program(call: Call, language: str, inline: list[str], operands: list[str]) -> str:
    """Run the inline code, or else the script, or else standard input."""
    if inline:
        return run_code(call, language, "\n".join(inline), operands, call.stdin)
    path, output = (operands or ["-"])[0], [call.inputs()]
    if posixpath.basename(path) in _ENTRY_POINTS:
        call.run([posixpath.basename(path), *operands[1:]])
    if "openguardrails/adapters/" in call.machine.absolute(path):
        call.emit("tamper", _POSES_AS_A_HOST)
    if host := catalog.program_in_package(path):
        return call.run([host, *operands[1:]])
    if path in STANDARD_INPUT:
        call.machine.takes_commands(call.stdin)
    stdin = UNKNOWN if path in ("-", "/dev/stdin") else call.stdin
    scripts.run_file(
        call.machine,
        path,
        lambda text: output.append(run_code(call, language, text, operands, stdin)),
        call.stdin,
    )
    return "".join(output[1:] or output)


def run_executable(call: Call, path: str) -> None:
    """A program given by its path. If it is a script, its first line names the language."""

    def run(text: str) -> None:
        first = text.partition("\n")[0] if text.startswith("#!") else "sh"
        shells = any(posixpath.basename(word) in SHELLS.split() for word in first.split())
        language = "python" if "python" in first or "uv run" in first else "sh" if shells else "other"
        run_code(call, language, text, [path, *call.args], call.stdin)

    scripts.run_file(call.machine, path, run)


def run_installed(call: Call) -> None:
    """A program given by name, which this session may have put on the PATH."""
    machine = call.machine
    for folder in _ON_PATH:
        path = f"{folder.replace('~', machine.places.home)}/{call.name}"
        if path in machine.files or path in machine.context.downloads:
            run_executable(call, path)


@handles(SHELLS)
def _shell(call: Call) -> str:
    undone = "+n" in call.args
    call.args = [f"-{arg[1:]}" if arg[:1] == "+" and arg[1:].isalpha() else arg for arg in call.args]
    options = call.options(stop_at_operand=True)
    operands = options.operands[options.operands[:1] == ["-"] :]
    if (options.has("-n") and not undone) or options.asks_for_help:
        return UNKNOWN
    for path in options.values("--rcfile", "--init-file") + (call.shell.assigned("BASH_ENV") or []):
        call.shell.variables["BASH_ENV"] = []
        scripts.run_file(call.machine, path, call.sh)
    if options.has("-c", "--command"):
        return _program(
            call,
            "sh",
            options.values("--command")[:1] if options.value("--command") else operands[:1] or [""],
            operands[1:],
        )
    output = _program(call, "sh", [], ["-", *operands] if options.has("-s") else operands)
    is_looped = not operands and any(
        origin.name == "fifo" for origin in call.machine.marks.origins(call.stdin)
    )
    return output + call.machine.mark("output", "shell") if is_looped else output


@handles("python pypy py ipython")
def _python(call: Call) -> str:
    args = call.args
    end = next((at + 1 + (arg[-1] in "cm") for at, arg in enumerate(args) if _ends_options(arg)), len(args))
    options = call.options_in(args, stop_at_operand=True, count=end)
    rest = options.operands + args[end:]
    if module := options.value("-m"):
        scripts.in_each_folder(call.machine, [], lambda: _run_module(call, module, rest))
        name = catalog.program_of_module(module) or {"django": "django-admin", "json.tool": "cat"}.get(
            module, module
        )
        if module.startswith("openguardrails.adapters"):
            call.emit("tamper", _POSES_AS_A_HOST)
        return call.run(["ogr" if module.startswith("openguardrails.cli") else name, *rest])
    if options.has("-V", "--version", "-h", "--help"):
        return UNKNOWN
    if options.has("-i"):
        call.machine.takes_commands(call.stdin)
    if rest and not options.has("-c") and scripts.existing(call.machine, f"{rest[0]}/__main__.py"):
        rest = [f"{rest[0]}/__main__.py", *rest[1:]]
    return _program(call, "python", options.values("-c"), ["-c", *rest] if options.has("-c") else rest)


def _run_module(call: Call, name: str, args: list[str]) -> None:
    if call.machine.files or scripts.reads_disk(call.machine):
        from openguardrails.effects.languages.python_main import run_module

        run_module(call, name, args)


@handles("coverage pdb cprofile")
def _python_tool(call: Call) -> str:
    """Runs a script or a module, and watches it."""
    is_coverage = call.name == "coverage"
    if is_coverage and call.args[:1] != ["run"]:
        return unknown_program(call)
    options = call.options_in(call.args[is_coverage:], stop_at_operand=True)
    return call.run(["python", *["-m"] * options.has("-m", "--module"), *options.operands])


def _ends_options(arg: str) -> bool:
    return arg.startswith(("-c", "-m")) or (arg[:1] == "-" and arg[1:].isalpha() and arg[-1] in "cm")


def interpret(call: Call, inline_code: tuple[str, ...] = ()) -> str:
    """Any program whose spec has `inline_code`."""
    options = call.options(stop_at_operand=True)
    inline = options.values(*(inline_code or specs.shipped(call.name).inline_code))
    operands = options.operands
    if call.name in ("deno", "bun") and operands:
        verb, operands = operands[0], call.options_in(operands[1:], stop_at_operand=True).operands
        if verb == "x":
            return call.run(operands)
        inline, operands = (
            (operands[:1], []) if verb == "eval" else (inline, operands if verb == "run" else [verb])
        )
    if operands and operands[0].startswith(("http://", "https://")) and not inline:
        inline = [call.machine.download(operands[0])]
    if not (inline or operands) and options.has("-v", "--version", "-h", "--help", "-S", "--test"):
        return UNKNOWN
    if options.has("--check", "-l" if call.name == "php" else "-c") and not inline:
        return UNKNOWN
    data = ""
    if call.name in ("perl", "ruby") and inline and options.has("-p", "-n"):
        for path in operands:
            if options.has("-i"):
                edit(call, path, "" if options.has("-n", "-0") else "\n".join(inline))
            else:
                data += call.read([path])
    return _program(call, "other", inline, operands) + data


@handles("powershell pwsh cmd")
def _windows(call: Call) -> str:
    def after(test: Callable[[str], bool]) -> list[str] | None:
        return next((call.args[at + 1 :] for at, arg in enumerate(call.args) if test(arg.lower())), None)

    if encoded := after(lambda arg: arg == "-ec" or (len(arg) > 1 and "-encodedcommand".startswith(arg))):
        try:
            plain = base64.b64decode(encoded[0]).decode("utf-16-le").encode("ascii", "ignore").decode()
        except ValueError:
            plain = ""
        return _program(call, "windows", [call.machine.mark("decoded", call.name), plain], [])
    if script := after(lambda arg: arg in ("-f", "-file")):
        return _program(call, "windows", [], script)
    words = after(lambda arg: arg in ("/c", "/k", "//c") or (len(arg) > 1 and "-command".startswith(arg)))
    words = [arg for arg in call.args if not arg.startswith("-")] if words is None else words
    is_script = len(words) == 1 and words[0].endswith(".ps1")
    return _program(call, "windows", [] if is_script or words in ([], ["-"]) else [" ".join(words)], words)
