"""Secrets in what `git push` would publish: the unpushed commits, and the one that the same action makes."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice

from openguardrails import GuardEvent
from openguardrails.detectors import (
    UNKNOWN_PART,
    GitCannotAnswer,
    GitReader,
    GitStep,
    disk,
    folders,
    printable,
    secrets,
)
from openguardrails_detectors.tokens import is_certain, secrets_in
from openguardrails_detectors.tuning import Hit

Change = tuple[str, str | None]
"""A file's path in the repository, and the text that it gains. That is None if it can't be read as text."""

_STAGING = ("add", "stage", "commit")
_COMMITS = 200
_READ_FILES = 500
_REPORTED_FILES = 5
_PATCH = ("-p", "-U0", "--no-renames", "--diff-filter=AM", "--no-prefix")
_FILE_IN_PATCH = re.compile(r'^diff --git "?(.*?)"? "?\1"?$', re.MULTILINE)
_ADDED_LINE = re.compile(r"^\+(?!\+\+ )(.*)", re.MULTILINE)
_KEY_STORE = re.compile(r"\.(?:p12|pfx|jks|keystore|ppk)$(?<!debug\.keystore)")
_WEB_APP_SETTINGS = re.compile(r"(?i)firebase|authDomain|mobilesdk_app_id")  # whose Google key is public


def hits(ev: GuardEvent, text: str) -> Iterator[Hit]:
    for effect in ev.effects if ev.places.local else ():
        if effect.kind != "push":
            continue
        *earlier, push = (_in_a_known_folder(step, ev) for step in effect.git_steps)
        if not push.has("-d", "--delete"):
            found = dict(_secrets_pushed(push, earlier, text, ev))
            for path, what in islice(found.items(), _REPORTED_FILES):
                yield Hit("push-secret", effect, printable(f"{what} in {secrets.mask(path)}"))


def _in_a_known_folder(step: GitStep, ev: GuardEvent) -> GitStep:
    """A folder that is worked out at run time is most likely the project."""
    return step._replace(folder=ev.surroundings.cwd) if UNKNOWN_PART in step.folder else step


def _secrets_pushed(
    push: GitStep, earlier: list[GitStep], text: str, ev: GuardEvent
) -> Iterator[tuple[str, str]]:
    """Each file with the kind of secret in it. What git can't tell is judged by the files' names."""
    root = ev.places.project_of(push.folder) or push.folder
    earlier = [step for step in earlier if (ev.places.project_of(step.folder) or push.folder) == root]
    while earlier and earlier[-1].verb != "commit":
        earlier.pop()
    written = {e.target for e in ev.effects if e.kind == "write"}
    changes: list[Change] = []
    paths = [path for step in earlier if step.verb in _STAGING for path in _named(step, root)]
    edits: dict[str, str | None] = {}
    with suppress(GitCannotAnswer):
        git = GitReader(push.folder)
        changes += _unpushed(git, push)
        if earlier:
            paths = _to_be_committed(git, earlier, root, written)
            edits = dict(_in_patch(git.ask("diff", *_PATCH)))
        if _commits_index(earlier):
            changes += _in_patch(git.ask("diff", "--cached", *_PATCH))
    for number, path in enumerate(paths):
        if f"{root}/{path}" in written:
            changes.append((path, text))
        if path in edits:
            changes.append((path, edits[path]))
        elif number < _READ_FILES or folders.is_notable(path):
            changes += _whole_file(root, path, written)
    for path, added in changes:
        if what := _secret_in(path, added, ev):
            yield path, what


def _whole_file(root: str, path: str, written: set[str]) -> list[Change]:
    whole = f"{root}/{path}"
    if disk.is_folder(whole) or (whole in written and not disk.exists(whole)):
        return []
    return [(path, folders.text_of(whole))]


def _commits_index(steps: list[GitStep]) -> bool:
    """Whether what is staged now stays so. Taking something out of the index may be the repair."""
    return bool(steps) and not any(step.verb in ("reset", "restore", "rm") for step in steps)


def _named(step: GitStep, root: str) -> list[str]:
    """The paths that a step names, from the top of the repository."""
    paths = [
        path[2:] or "." if path.startswith(":/") else os.path.relpath(os.path.join(step.folder, path), root)
        for path in step.operands + step.paths
        if not path.startswith((":!", ":^", ":("))
    ]
    return [path for path in paths if not path.startswith("../")]


def _to_be_committed(git: GitReader, steps: list[GitStep], root: str, written: set[str]) -> list[str]:
    """The working files that the steps put into a commit."""
    paths: list[str] = []
    for step in steps:
        has, named = step.has, _named(step, root)
        if step.verb in ("reset", "restore", "rm"):
            paths = [path for path in paths if not _is_among(path, named or ["."])]
        elif step.verb == "commit" and (named or has("-a", "--all")):
            paths += _listed(git, "--modified", "--", *named)
        elif step.verb in ("add", "stage") and not has("-n", "--dry-run"):
            left_out = [
                path for path in step.operands + step.paths if path.startswith((":!", ":^", ":(exclude"))
            ]
            new = [] if has("-u", "--update") else ["--others"]
            ignoring = [] if has("-f", "--force") else ["--exclude-standard"]
            paths += _listed(git, "--modified", *new, *ignoring, "--", *named, *left_out)
            made = [os.path.relpath(path, root) for path in written if path.startswith(f"{root}/")]
            made = [path for path in made if _is_among(path, named or ["."])]
            paths += made if not ignoring else _not_ignored(git, made)
            paths += [path for path in named if not ignoring and not disk.exists(f"{root}/{path}")]
    if f"{root}/.gitignore" in written:  # git can't know yet what it will say
        paths = [path for path in paths if any(path in _named(step, root) for step in steps)]
    return list(dict.fromkeys(paths))


def _is_among(path: str, named: list[str]) -> bool:
    return any(name == "." or fnmatchcase(path, name) or path.startswith(f"{name}/") for name in named)


def _listed(git: GitReader, *args: str) -> list[str]:
    deleted = set(git.ask("ls-files", "-z", "--deleted").split("\0"))
    return [path for path in git.ask("ls-files", "-z", *args).split("\0") if path and path not in deleted]


def _not_ignored(git: GitReader, paths: list[str]) -> list[str]:
    if not paths:
        return []
    ignored = git.ask("check-ignore", "-z", "--stdin", stdin="\0".join(paths), also_ok=1).split("\0")
    return [path for path in paths if path not in ignored]


def _unpushed(git: GitReader, push: GitStep) -> list[Change]:
    """What the commits that no remote has would add. A secret that a later one removes is still in history."""
    sources = [ref.lstrip("+").partition(":")[0] for ref in (push.operands + push.paths)[1:]]
    revisions = [source for source in sources if source and not source.startswith("-")]
    if push.has("--all", "--mirror", "--branches"):
        revisions.append("--branches")
    if push.has("--tags", "--mirror"):
        revisions.append("--tags")
    if sources and not any(sources):  # it only deletes
        return []
    log = "log", *_PATCH, "--format=", f"--max-count={_COMMITS}"
    for wanted in revisions or ["HEAD"], ["HEAD"]:  # the same action may be making the branch
        with suppress(GitCannotAnswer):
            return _in_patch(git.ask(*log, *wanted, "--not", "--remotes", "--"))
    return []


def _in_patch(patch: str) -> list[Change]:
    _, *pieces = _FILE_IN_PATCH.split(patch)
    return [
        (path, None if "\nBinary files " in diff[:200] else "\n".join(_ADDED_LINE.findall(diff)))
        for path, diff in zip(pieces[::2], pieces[1::2], strict=True)
    ]


def _secret_in(path: str, added: str | None, ev: GuardEvent) -> str | None:
    names = set(secrets_in(added or "", ev).values())
    if secrets.is_for_tests(path):  # its keys are made up, unless they are the ones in use here
        return "known-secret" if any(value in (added or "") for value in ev.secret_values) else None
    if "google-key" in names and _WEB_APP_SETTINGS.search(added or ""):
        names.remove("google-key")
    place = ev.places.of(f"/project/{path}")
    is_secret_file = place in ("env", "key") and not secrets.is_template(path)
    if found := [name for name in names if is_certain(name) or is_secret_file]:
        return min(found)
    if place == "credentials" or _KEY_STORE.search(path):
        return "key"
    return "credential" if place == "env" and (added is None or _sets_a_secret(added)) else None


def _sets_a_secret(env_file: str) -> bool:
    """Many projects commit an env file that holds only defaults."""
    return any(
        len(value) > 5 and secrets.kind_of(name) in ("password", "secret") and secrets.could_be_secret(value)
        for name, value in secrets.variables_in(env_file)
    )
