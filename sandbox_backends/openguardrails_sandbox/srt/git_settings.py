"""Which changes to a repository's settings can't make git run a program, once the user runs it outside."""

import os
import re
from collections.abc import Callable
from functools import lru_cache
from urllib.parse import unquote

from openguardrails._util.globs import within
from openguardrails.effects.git_reader import GitReader

Setting = tuple[str, str]
_SECONDS = 20

# Keys that only hold data. One that isn't listed may name a program, for git or for a tool that extends it.
_DATA = re.compile(
    r"""(?:advice|color|column|i18n|index|pack|pretty|rerere|status|versionsort)\..+
    | (?:user|author|committer)\.(?:name|email|useconfigonly)
    | branch\.(?:autosetupmerge|autosetuprebase|sort|.+\.(?!(?:remote|pushremote|mergeoptions)$)[^.]+)
    | remote\..+\.(?:fetch|tagopt|prune|prunetags|promisor|partialclonefilter|skipdefaultupdate
        |skipfetchall|followremotehead|gh-resolved)
    | submodule\.(?:active|fetchjobs|recurse|.+\.(?:active|branch|ignore|shallow|fetchrecursesubmodules))
    | core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|symlinks|ignorecase|precomposeunicode
        |autocrlf|eol|safecrlf|quotepath|whitespace|abbrev|commentchar|compression|longpaths|preloadindex
        |untrackedcache|sparsecheckout|sparsecheckoutcone|commitgraph|multipackindex)
    | extensions\.(?:objectformat|refstorage|partialclone|relativeworktrees)
    | (?:commit|tag)\.(?:gpgsign|verbose|cleanup|sort) | init\.defaultbranch | checkout\.(?:defaultremote|guess)
    | pull\.(?:rebase|ff|autostash) | push\.(?:default|autosetupremote|followtags|useforceifincludes)
    | fetch\.(?:prune|prunetags|parallel|all|writecommitgraph) | merge\.(?:ff|conflictstyle|autostash|log|renames)
    | rebase\.(?:autosquash|autostash|updaterefs|stat|abbreviatecommands|missingcommitscheck)
    | diff\.(?:algorithm|renames|renamelimit|context|colormoved|mnemonicprefix|noprefix|submodule)
    | log\.(?:date|decorate|follow|abbrevcommit) | format\.(?:pretty|signoff) | blame\.(?:date|ignorerevsfile)
    | gc\.(?:auto|autodetach) | maintenance\.auto | http\.(?:postbuffer|version) | lfs\.repositoryformatversion
    """,
    re.VERBOSE,
)
_PROGRAM = re.compile(r"core\.(?:editor|pager)|sequence\.editor|pager\..+")
_IDLE_PROGRAMS = "", ":", "true", "false", "cat"
_SET_BY_GIT = "core.worktree", "extensions.worktreeconfig"  # safe only in some repositories
_ADDRESS = re.compile(r"remote\..+\.(?:push)?url|submodule\..+\.url")
# A remote's name, or else an address.
_REMOTE = re.compile(r"branch\..+\.(?:push)?remote|remote\.pushdefault")
_ON_A_HOST = re.compile(
    r"https?://[^\s/]+(?:/\S*)?|(?:ssh|git)://\w[\w.@:\[\]-]*/\S*|\w[\w.@-]*:(?!:|//|-)\S+", re.ASCII
)


@lru_cache(maxsize=8)
def parse(repository: str, content: bytes) -> tuple[Setting, ...]:
    """As git itself reads it. Raises GitCannotAnswer."""
    return tuple(GitReader(repository, _SECONDS).settings_in(os.fsdecode(content)))


def objection(old: tuple[Setting, ...], new: tuple[Setting, ...], is_safe: Callable[[str, str], bool]) -> str:
    """Why `new` can't replace `old`, or an empty string. `is_safe` rules on what depends on the repository."""
    before, after = ([entry for entry in entries if not _is_plain(*entry)] for entries in (old, new))
    after = [entry for entry in after if entry in before or not (entry[0] in _SET_BY_GIT and is_safe(*entry))]
    if before != after:  # order counts, since the last value wins
        changed = [entry for entry in (*after, *before) if (entry in before) != (entry in after)]
        return f"{(changed or after or before)[0][0]} could make git run a program outside the sandbox"
    known = {value for key, value in old if _ADDRESS.fullmatch(key)}
    for key, value in new:
        is_address = _ADDRESS.fullmatch(key) or (_REMOTE.fullmatch(key) and value not in {*remotes(new), "."})
        if is_address and value not in known and (key, value) not in old and not _ON_A_HOST.fullmatch(value):
            path = unquote(value[7:]) if value.startswith("file:///") else value
            if not path or re.match(r"[^/]*:|-", path) or not is_safe(key, os.path.expanduser(path)):
                return f"{key} names a place whose hooks or helper would run outside the sandbox"
    return ""


def remotes(settings: tuple[Setting, ...]) -> set[str]:
    return {match[1] for key, _ in settings if (match := re.fullmatch(r"remote\.(.+)\.url", key))}


def lost_remote(old: tuple[Setting, ...], new: tuple[Setting, ...], own: set[str]) -> str:
    """Git takes a name that is no remote's for a folder in the project, and a push would run its hooks.

    So a remote may go only if it is one of the sandbox's `own`, and no branch still uses it.
    """
    used = {value for key, value in new if _REMOTE.fullmatch(key)}
    lost = sorted(name for name in remotes(old) - remotes(new) if name in used or name not in own)
    return (
        f"without the remote {lost[0]}, a push to that name could run a hook outside the sandbox"
        if lost
        else ""
    )


def _is_plain(key: str, value: str) -> bool:
    if _PROGRAM.fullmatch(key):
        return value in _IDLE_PROGRAMS
    if key.startswith("alias."):  # an option or an argument can name a program
        return bool(re.fullmatch(r"[a-z][a-z-]*", value))
    return bool(_DATA.fullmatch(key) or _ADDRESS.fullmatch(key) or _REMOTE.fullmatch(key))


def is_out_of_reach(path: str, repository: str, writable: tuple[str, ...]) -> bool:
    """Whether no sandboxed command can decide what a local remote leads to, now or later."""
    reached, steps = (
        ("/" if path.startswith("/") else repository),
        [s for s in path.split("/") if s not in ("", ".")],
    )
    closed = *writable, "/proc", "/dev"
    for index, step in enumerate(steps):
        above, reached = reached, os.path.realpath(os.path.join(reached, step))
        is_leaving = set(steps[: index + 1]) == {".."}
        if not is_leaving and any(
            within(form, root) for form in (f"{above}/{step}", reached) for root in closed
        ):
            return False
        if not os.path.exists(reached) and above != "/tmp" and above in map(os.path.dirname, writable):
            return False  # a worktree could be made there
    return not any(within(form, root) for form in (reached, f"{reached}.git") for root in closed)
