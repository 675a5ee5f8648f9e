"""Tell a command what to do instead, and about the limits of the sandbox that it meets without any denial."""

import os
import re
from collections.abc import Collection, Sequence

from openguardrails._util.display import printable
from openguardrails_sandbox.srt.localhost import Localhost
from openguardrails_sandbox.srt.masks import Masks

HOST = "Use an allowed host, or tell the user which host the task needs."
GIT_SETTINGS = (
    "Git's settings were not saved. Use `git config` for plain settings and `git -c KEY=VALUE` for others, "
    "`git remote set-url` or a new remote in place of removing one, and /tmp for a scratch remote. Or ask the user."
)
WHOLE_FOLDER = "A folder's protected settings can be deleted only with the whole folder."
COPY_TO_MOVE = (
    "To move such a folder, copy it and delete the original. Add a worktree anew, and remove the old one."
)
_GLOBAL_SETTINGS = "Leave out --global, so that the setting is saved in this repository."
_HOOKS = "Hooks would run outside the sandbox. Write the hook elsewhere, and ask the user to install it."
_LINKED = (
    "This project is a worktree whose repository is read-only. "
    "Ask the user to add that repository to sandbox.workspace_write."
)

_VARIABLE = re.compile(r"\$\{?(\w+)")
_LOOPBACK = re.compile(r"\b(?:localhost|127\.0\.0\.1)\b(?::(\d+))?")
_ON_PROCESSES = re.compile(r"(?<![\w.-])(?:p?kill|killall|pgrep|pidof|lsof|fuser|ps) ")
_IN_TMP = re.compile(r"(?<![\w/.])/tmp/[\w.+@-]+")


def for_path(path: str, masks: Masks) -> str:
    """For a denied write, if there is something better to say than where else to write."""
    if "/.git/" in path and not masks.opens(path) and os.path.isfile(f"{masks.boundary.workspace}/.git"):
        return _LINKED
    if "/.git/" in path:
        return GIT_SETTINGS if "/config" in path else _HOOKS if "/hooks" in path else ""
    if path.endswith("/.gitmodules"):
        return "Clone the repository into a plain folder, or ask the user to change the submodules."
    return _GLOBAL_SETTINGS if path.endswith(("/.gitconfig.lock", "/git/config.lock")) else ""


def always(argv: Sequence[str], withheld: Collection[str]) -> list[str]:
    used = sorted({name for word in argv for name in _VARIABLE.findall(word) if name in withheld})
    return [
        f"the sandbox withholds ${name}, as it may be a secret. The user can list it in sandbox.pass_env."
        for name in used
    ]


def unpublished(ports: list[int]) -> list[str]:
    return [
        f"port {port} is taken on the user's machine, so their browser can't reach the sandbox's server there. "
        "If they should see it, use another port."
        for port in ports
    ]


def on_failure(argv: Sequence[str], masks: Masks, localhost: Localhost | None, missed: set[int]) -> list[str]:
    text, notes = " ".join(argv), []
    named = _LOOPBACK.findall(text)
    if localhost is None and named:
        notes.append(
            "on macOS a sandboxed command can't start a server, and reaches only the local ports that the "
            "policy allows. Ask the user to start the server and allow its port."
        )
    elif localhost and (missed or not all(port and localhost.answers(int(port[:6])) for port in named)):
        notes.append(
            "the sandbox has its own localhost, which all your commands share. A server there lasts only as "
            "long as its command, so run it as a background process. The user's servers need their approval."
        )
    if localhost and _ON_PROCESSES.search(text):
        notes.append(
            "each sandboxed command sees only its own processes. "
            "Check or stop a background process with the tool that manages those."
        )
    for path in dict.fromkeys(_IN_TMP.findall(text)) if masks.tmp else ():
        if masks.opens(path) and masks.stored(path) == path and os.path.lexists(path):
            notes.append(
                f"the sandbox has its own /tmp, without the user's {path}. Ask them to put it in the project."
            )
    return notes


def as_text(notes: Sequence[str]) -> str:
    return "".join(f"\nOpenGuardrails: {printable(note)}\n" for note in notes)
