"""Programs that lay out a new project, and with a flag do so over what a folder already holds."""

import re

from openguardrails.effects import disk
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import UNKNOWN, is_known
from openguardrails.effects.shell.call import Call

_PACKAGE = re.compile(r"(?:(@[^/@]+)/?)?([^@]*).*", re.DOTALL)
_PROJECT_NAME = re.compile(r"(?:project|repo|directory|package)_(?:slug|name)=(.+)")


def run_initializer(call: Call, words: list[str]) -> None:
    """`npm create vite@latest` runs `create-vite`."""
    words = [word for word in words if word != "--"]
    if words and not words[0].startswith("-") and (package := _PACKAGE.fullmatch(words[0])):
        call.run([*(["ng", "new"] if package[1] == "@angular" else [f"create-{package[2]}"]), *words[1:]])


def fill(call: Call, folder: str, *, empties: bool) -> None:
    """Lay out a project in a folder, over what it holds. One that is emptied first loses its hidden files too."""
    for project in _projects(call, folder):
        call.machine.touch("write", f"{project}/{UNKNOWN}", how="create")
        _lose_content(call.machine, project, with_hidden=empties)


def _projects(call: Call, folder: str) -> list[str]:
    """cookiecutter fills a folder below the one that it is given. If no argument names that, it may be any."""
    names = [found[1] for arg in call.args if (found := _PROJECT_NAME.fullmatch(arg))]
    if call.name != "cookiecutter" or not names:
        return [folder]
    spellings = [re.sub(r"[ _-]", joint, name.lower()) for name in names for joint in "-_"]
    return [f"{folder}/{name}" for name in dict.fromkeys(names + spellings)]


def _lose_content(machine: Machine, folder: str, *, with_hidden: bool) -> None:
    """Which files a template holds is unknown, so any of them may go. None of these programs touches `.git`."""
    path = machine.absolute(folder)
    if not (machine.places.local and is_known(path)):
        machine.delete(f"{folder}/*", recursive=True)
        return
    if disk.is_folder(path) and machine.expand(f"{path}/*"):
        machine.delete(f"{path}/*", recursive=True)
    for hidden in machine.expand(f"{path}/.*") if with_hidden else ():
        if not hidden.endswith("/.git"):
            machine.delete(hidden, recursive=disk.is_folder(hidden))
