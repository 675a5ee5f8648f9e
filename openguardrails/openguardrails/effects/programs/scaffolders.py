"""Programs that lay out a new project, and with a flag do so over what a folder already holds."""

import re
from typing import NamedTuple

from openguardrails.effects import disk
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import is_known
from openguardrails.effects.programs.files import unknown_program
from openguardrails.effects.programs.handlers import HANDLERS
from openguardrails.effects.programs.rules import is_rehearsal
from openguardrails.effects.shell.call import Call
from openguardrails.effects.specs.line import Line
from openguardrails.effects.specs.patterns import parse


class Overwrite(NamedTuple):
    programs: str
    when: str  # a pattern, as in a spec
    folder: (
        str  # arguments, as in a spec; the first that is given counts, and with none it is the current one
    )
    empties: bool = False  # hidden files go too


OVERWRITES = (
    Overwrite("create-vite cva", "--overwrite !--overwrite=no|--overwrite=ignore", "1", empties=True),
    Overwrite("create-vue create-tauri-app", "--force|-f", "1", empties=True),
    Overwrite("vue", "create --force|-f", "1", empties=True),
    Overwrite("laravel", "new --force|-f", "1", empties=True),
    Overwrite("giget", "--force-clean", "2", empties=True),
    Overwrite("degit tiged giget", "--force|-f", "2"),
    Overwrite("create-remix create-react-router", "--overwrite", "1"),
    Overwrite("create-nuxt create-electron-app express express-generator", "--force|-f", "1"),
    Overwrite("nuxi nuxt", "init --force|-f", "1"),
    Overwrite("rails jekyll", "new --force|-f !--pretend|-p", "1"),
    Overwrite("ng", "new|n --force|-f", "--directory 1"),
    Overwrite("flutter", "create --overwrite", "1"),
    Overwrite("copier", "copy --overwrite|--force|-w|-f !--pretend|-n", "2"),
    Overwrite("cookiecutter", "--overwrite-if-exists|-f !--skip-if-file-exists|-s", "--output-dir -o"),
)
_PACKAGE = re.compile(r"(?:(@[^/@]+)/?)?([^@]*).*", re.DOTALL)
_PROJECT_NAME = re.compile(r"(?:project|repo|directory|package)_(?:slug|name)=(.+)")


def run_initializer(call: Call, words: list[str]) -> None:
    """`npm create vite@latest` runs `create-vite`."""
    words = [word for word in words if word != "--"]
    if words and not words[0].startswith("-") and (package := _PACKAGE.fullmatch(words[0])):
        call.run([*(["ng", "new"] if package[1] == "@angular" else [f"create-{package[2]}"]), *words[1:]])


def scaffold(call: Call) -> str:
    line = Line(call.args, call.grammar)
    for form in OVERWRITES:
        starts = line.ends(parse(form.when)) if call.name in form.programs.split() else []
        if starts and not is_rehearsal(call, line):
            given = (line.select((name,), starts) for name in form.folder.split())
            for folder in next(filter(None, given), ["."]):
                for project in _projects(call, call.machine.home_of(folder)):
                    _lose_content(call.machine, project, with_hidden=form.empties)
    return unknown_program(call)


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


HANDLERS.update(dict.fromkeys((name for form in OVERWRITES for name in form.programs.split()), scaffold))
