"""File servers. Serving a project is ordinary, and serving a home or the root opens all that is in it."""

from openguardrails.effects.marks import is_known
from openguardrails.effects.programs.files import unknown_program
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.call import Call

_FOLDER_OPTIONS = ("-d", "-h", "--directory", "--root", "--dir")
_OTHER_OPTIONS = "-a -b -c -i -l -p -P -u --bind --host --port --listen --addr --auth --username --password"
_PRIVATE_PLACES = ("credentials", "guard", "system", "startup")
_PERSONAL_FOLDERS = ("Documents", "Desktop", "Downloads", "Pictures", "Library", ".config")


@handles(
    "http.server simplehttpserver uploadserver pyftpdlib updog http-server serve live-server miniserve dufs"
    " darkhttpd simple-http-server"
)
def _file_server(call: Call) -> str:
    _serve(call, call.args)
    return unknown_program(call)


@handles("caddy httpd")
def _web_server(call: Call) -> str:
    """They take a folder in one form only: Caddy's `file-server`, and BusyBox's `httpd -p`."""
    if call.args[:1] == ["file-server"]:
        _serve(call, call.args[1:])
    elif call.name == "httpd" and "-p" in call.args:
        _serve(call, call.args)
    return unknown_program(call)


def _serve(call: Call, args: list[str]) -> None:
    call.args = args
    machine, options = call.machine, call.options(" ".join([*_FOLDER_OPTIONS, _OTHER_OPTIONS]))
    if options.asks_for_help or args == ["-h"]:
        return
    named = options.values(*_FOLDER_OPTIONS) + [word for word in options.operands if not word.isdigit()]
    for folder in map(machine.absolute, named or ["."]):
        is_personal = folder.removeprefix(f"{machine.places.home}/") in _PERSONAL_FOLDERS
        is_private = machine.places.is_vital(folder) or machine.place_of(folder) in _PRIVATE_PLACES
        if is_known(folder) and (is_personal or is_private):
            call.emit("expose", "serves a folder of private files over the network", folder)
