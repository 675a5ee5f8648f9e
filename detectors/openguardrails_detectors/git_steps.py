"""The `git add`, `git commit` and `git push` commands of an action, each with the folder where it runs."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from openguardrails import GuardEvent
from openguardrails.detectors import Effect, Options

_BEFORE_THE_VERB = "-C -c --git-dir --work-tree --namespace --config-env"
_VALUED = {
    "add": "--chmod --pathspec-from-file",
    "stage": "--chmod --pathspec-from-file",
    "commit": "-m -F -C -c -t --message --file --author --date --fixup --squash --trailer --cleanup --template",
    "push": "-o --repo --push-option --receive-pack --exec",
    "reset": "",
    "restore": "-s --source",
    "rm": "",
}
_CHANGE_OF_FOLDER = re.compile(r"""(?:^|[;&|(\n]) *(?:cd|pushd) +(?:"([^"]+)"|'([^']+)'|([^\s;&|)]+))""")


class GitStep(NamedTuple):
    verb: str
    options: Options
    folder: str
    effect: Effect


def steps_of(ev: GuardEvent, text: str) -> Iterator[GitStep]:
    """An effect doesn't say where it runs, so the `cd` commands before it are taken from the action's text."""
    folder, done = _starting_folder(ev), 0
    for effect in ev.effects:
        if effect.kind != "exec" or effect.target != "git" or effect.host:
            continue
        before = Options(list(effect.argv[1:]), _BEFORE_THE_VERB, stop_at_operand=True)
        verb, *args = before.operands or [""]
        if verb not in _VALUED:
            continue
        if (position := text.find(f" {verb}", done)) >= 0:
            for change in _CHANGE_OF_FOLDER.finditer(text[done:position]):
                folder = _entered(folder, change[change.lastindex or 0], ev)
            done = position + 1
        own_folder = folder
        for path in before.values("-C"):
            own_folder = _entered(own_folder, path, ev)
        yield GitStep(verb, Options(args, _VALUED[verb]), own_folder, effect)


def _starting_folder(ev: GuardEvent) -> str:
    context = ev.surroundings
    folder = context.shell.folders[-1] if context.shell.folders else context.cwd
    asked = ev.call.workdir() if ev.kind == "tool_call" else ev.payload.get("cwd")
    return _entered(folder, asked, ev) if isinstance(asked, str) and asked != context.cwd else folder


def _entered(folder: str, path: str, ev: GuardEvent) -> str:
    path = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: ev.places.home, path)
    if "$" in path or path == "-":
        return ev.places.project_of(folder) or folder
    return os.path.normpath(os.path.join(folder, path))
