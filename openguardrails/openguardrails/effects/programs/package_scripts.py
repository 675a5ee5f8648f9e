"""The scripts in a package.json that npm, pnpm, yarn and bun run."""

import json
import posixpath
import shlex
from typing import NamedTuple

from openguardrails.effects import scripts
from openguardrails.effects.marks import is_known, without_marks
from openguardrails.effects.programs import interpreters, wrappers  # noqa: F401  (their handlers are wrapped here)
from openguardrails.effects.programs.handlers import HANDLERS, Handler
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options

_FOLDER_OPTIONS = ("-C", "--prefix", "--cwd", "--dir")
_VALUED = (
    " ".join(_FOLDER_OPTIONS) + " -w -F --workspace --filter --loglevel --reporter --registry --omit --cache"
)
_ALIASES = {
    alias: command
    for command, aliases in {
        "run": "run run-script rum urn",
        "test": "test t tst",
        "install": "install i in ins inst insta instal isnt isnta isntal isntall add",
        "ci": "ci clean-install ic install-clean isntall-clean",
        "install-test": "install-test it install-ci-test cit clean-install-test sit",
        "rebuild": "rebuild rb",
        "version": "version verison",
        "start": "start",
        "stop": "stop",
        "restart": "restart",
        "pack": "pack",
        "publish": "publish",
    }.items()
    for alias in aliases.split()
}
_INSTALL = "pnpm:devPreinstall preinstall install postinstall prepublish preprepare prepare postprepare"
_LIFECYCLES = {
    "install": _INSTALL,
    "ci": _INSTALL,
    "install-test": f"{_INSTALL} pretest test posttest",
    "rebuild": "preinstall install postinstall prepare",
    "pack": "prepack prepare postpack",
    "publish": "prepublishOnly prepublish prepack prepare postpack publish postpublish",
}
_OWN_COMMANDS = frozenset(
    "audit cache config create dlx exec help info init list ls outdated view why x".split()
)  # which no script of the same name replaces


class Request(NamedTuple):
    """What a command asks of package.json."""

    names: list[str]  # the scripts, in order
    main: str = ""  # the one that gets the arguments
    args: tuple[str, ...] = ()


def _words(program: str, options: Options) -> list[str]:
    """The command and its operands."""
    words = options.operands
    if program != "npm":
        return words or ["install"] * (program == "yarn")
    # npm runs no script by its bare name, so an unknown word after an option is that option's value.
    for at, word in enumerate(words[: len(options.given) + 1]):
        if word in _ALIASES or word in _OWN_COMMANDS:
            return words[at:]
    return []


def _request(program: str, options: Options) -> Request:
    words = _words(program, options)
    if not words or words[0] in _OWN_COMMANDS:
        return Request([])
    command, rest = _ALIASES.get(words[0], words[0]), words[1:]
    has_hooks = not any(name == "--ignore-scripts" and value != "false" for name, value in options.given)
    if command in _LIFECYCLES:
        adds_package = program == "npm" and command == "install" and rest and not options.given
        return Request(_LIFECYCLES[command].split() if has_hooks and not adds_package else [])
    if command == "run" and not rest:
        return Request([])
    name, *args = rest if command == "run" else [command, *rest]
    names = [f"pre{name}", name, f"post{name}"] if has_hooks else [name]
    return Request(names, name, tuple(args))


def _scripts_in(text: str) -> dict[str, str] | None:
    """The scripts by name, or None if the text is not JSON."""
    try:
        package = json.loads(text.removeprefix("\ufeff").strip() or "{}")
    except (ValueError, RecursionError):
        return None
    named = package.get("scripts") if isinstance(package, dict) else None
    if not isinstance(named, dict):
        return {}
    return {name: code for name, code in named.items() if isinstance(code, str)}


def _run_scripts(call: Call, request: Request, path: str, text: str) -> None:
    if not is_known(text) and not without_marks(text).strip():  # a copy of another file, or a download
        scripts.run_unknown(
            call.machine, text, lambda source: _run_named(call, request, _scripts_in(source) or {}), goal=""
        )
    elif (named := _scripts_in(text)) is not None:
        _run_named(call, request, named)
    elif is_known(text):
        call.emit("opaque", "runs scripts from a file that is not valid JSON", path)


def _run_named(call: Call, request: Request, named: dict[str, str]) -> None:
    names = request.names
    if request.main == "restart" and "restart" not in named:
        names = [*names, "prestop", "stop", "poststop", "prestart", "start", "poststart"]
    if "start" in names and "start" not in named and scripts.existing(call.machine, "server.js"):
        named = named | {"start": "node server.js"}
    for name in names:
        if name in named:
            call.sh(f"{named[name]} {shlex.join(request.args)}" if name == request.main else named[name])


def _run_nearest(call: Call, request: Request) -> None:
    machine = call.machine
    if path := scripts.nearest(machine, "package.json"):
        machine.cwd = posixpath.dirname(path)
        scripts.run_file(
            machine, path, lambda text: _run_scripts(call, request, path, text), goal=str(request)
        )


def _with_scripts(runner: Handler) -> Handler:
    def handler(call: Call) -> str | None:
        options = call.options(_VALUED)
        request = _request(call.name, options)
        only_informs = not options.operands and options.has("-v", "-h", "--version", "--help")
        if request.names and not only_informs:
            moves = options.values(*_FOLDER_OPTIONS)[-1:]
            scripts.in_each_folder(call.machine, moves, lambda: _run_nearest(call, request))
        return runner(call)

    return handler


def _with_run_option(runner: Handler) -> Handler:
    """`node --run` runs one script, without its hooks."""

    def handler(call: Call) -> str | None:
        options = call.options("--run", stop_at_operand=True)
        if not (name := options.value("--run")):
            return runner(call)
        request = Request([name], name, tuple(options.operands))
        scripts.in_each_folder(call.machine, [], lambda: _run_nearest(call, request))
        return None

    return handler


HANDLERS["node"] = _with_run_option(HANDLERS["node"])
for _name in ("npm", "pnpm", "yarn", "bun"):
    HANDLERS[_name] = _with_scripts(HANDLERS[_name])
