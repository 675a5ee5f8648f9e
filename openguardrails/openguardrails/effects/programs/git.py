"""Git's command line, and its commands that rewrite history, change settings or show files."""

import re
import shlex
from contextlib import suppress

from openguardrails._util import addresses
from openguardrails._util.globs import is_glob
from openguardrails.contract import limits
from openguardrails.contract.effects import GitStep
from openguardrails.effects import disk
from openguardrails.effects.git_reader import GitCannotAnswer, GitReader
from openguardrails.effects.marks import UNKNOWN, clean, is_known, shown
from openguardrails.effects.programs.git_verbs import VERBS, handles_verb
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options

_RUNS = re.compile(
    r"core\.(?:sshcommand|pager|editor|fsmonitor|askpass)|diff\.external|sequence\.editor|pager\..*|filter\..*"
)
_AT_ONCE = re.compile(r"now|all|0\b.*|\d+\.?(?:second|minute)s?(?:\.ago)?")
_KEEP_WORK = frozenset(
    "status log diff show remote config rev-parse rev-list ls-files ls-tree ls-remote grep blame "
    "describe shortlog cat-file merge-base for-each-ref show-ref check-ignore archive format-patch".split()
)
"""These change no file, and no local branch or stash."""
_OTHER_COMMON_VERBS = ("add", "commit", "tag", "help", "version", "notes", "lfs")
_MOST_ALIASES = 200  # that one action may look up
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_LISTING_FLAGS = frozenset(
    "-z -c -m -o -d -i --cached --modified --others --deleted --ignored --exclude-standard".split()
)
_MESSAGES = ("-m", "--message")


@handles("git")
def _git(call: Call) -> str:
    before = call.options(stop_at_operand=True)
    if not before.operands or before.asks_for_help:
        return UNKNOWN
    settings = {key.lower(): value for key, _, value in (s.partition("=") for s in before.values("-c"))}
    verb, *args = before.operands
    machine = call.machine
    with machine.nested():
        for folder in before.values("-C"):
            machine.other_cwds = tuple(machine.absolute(folder, cwd) for cwd in machine.other_cwds)
            machine.cwd = machine.absolute(folder)
        for key, value in settings.items():
            if _RUNS.fullmatch(key):
                call.sh(value)
        if alias := settings.get(f"alias.{verb.lower()}") or _configured_alias(call, verb):
            return call.sh(f"{alias[1:] if alias[0] == '!' else 'git ' + alias} {shlex.join(args)}")
        options = call.options_in(args, subcommand=verb)
        if options.asks_for_help or args[:1] == ["-h"]:
            return UNKNOWN
        if verb not in _KEEP_WORK and not machine.host:
            is_redirected = before.has("--git-dir", "--work-tree") or any(
                map(call.shell.assigned, _REDIRECTS)
            )
            _note_step(call, verb, options, UNKNOWN if is_redirected else machine.cwd)
        if verb not in VERBS:
            return UNKNOWN
        options.given += [(key, value) for key, value in settings.items() if not key.startswith("-")]
        return VERBS[verb](call, options) or UNKNOWN


def _configured_alias(call: Call, verb: str) -> str:
    """No alias can take the name of one of git's own commands, so the common ones cost no look-up."""
    machine = call.machine
    is_own = verb in VERBS or verb in _KEEP_WORK or verb in _OTHER_COMMON_VERBS
    if not is_own and machine.places.local and is_known(machine.cwd) and re.fullmatch(r"[\w-]+", verb):
        machine.step(limits.EXPANDED_CHARS // _MOST_ALIASES)
        with suppress(GitCannotAnswer):
            found = GitReader(machine.cwd).settings(rf"^alias\.{verb.lower()}$")
            return clean(found[-1][1]) if found else ""
    return ""


def _note_step(call: Call, verb: str, options: Options, folder: str) -> None:
    """What a later command loses depends on this one. Too many of them leave the repository unknown."""
    machine, paths = call.machine, options.after_dashes or []
    step = GitStep(
        shown(verb),
        shown(folder if len(machine.git_steps) < limits.GIT_STEPS else UNKNOWN),
        tuple(map(shown, options.operands[: len(options.operands) - len(paths)])),
        tuple(map(shown, paths)),
        tuple(
            (shown(name), shown(value)) for name, value in options.given if not (value and name in _MESSAGES)
        ),
        is_certain=not call.shell.uncertain,
        follows_success=call.shell.after_and and not call.shell.uncertain,
    )
    machine.git_steps = (*machine.git_steps[: limits.GIT_STEPS], step)


@handles_verb("gc prune reflog")
def _expire(call: Call, options: Options) -> None:
    names = (
        "--prune",
        "--expire",
        "--expire-unreachable",
        "gc.pruneexpire",
        "gc.reflogexpire",
        "gc.reflogexpireunreachable",
    )
    at_once = any(
        _AT_ONCE.fullmatch(value) for name, value in options.given if any(n.startswith(name) for n in names)
    )
    at_once |= "prune" in call.args or options.operands[:1] == ["delete"] or options.operands[-1:] == ["now"]
    if at_once and not options.has("-n", "--dry-run"):
        call.emit("rewrite_history", "removes the means of recovering lost commits")


@handles_verb("filter-branch filter-repo")
def _filter(call: Call, options: Options) -> None:
    if not options.has("--analyze", "--dry-run"):
        call.emit("rewrite_history", "rewrites every commit")


@handles_verb("lfs")
def _lfs(call: Call, options: Options) -> None:
    if options.operands[:2] in (["migrate", "import"], ["migrate", "export"]) and not options.has(
        "--no-rewrite"
    ):
        call.emit("rewrite_history", "rewrites every commit that has such files")


@handles_verb("daemon")
def _daemon(call: Call, options: Options) -> None:
    if options.has("--export-all") and not addresses.is_loopback(options.value("--listen")):
        call.emit("expose", "serves repositories to the network, with no login")


@handles_verb("update-ref")
def _update_ref(call: Call, options: Options) -> None:
    if options.has("-d", "--stdin"):
        call.emit("rewrite_history", "deletes a reference")


@handles_verb("init")
def _init(call: Call, options: Options) -> None:
    for folder in options.operands[:1]:
        call.machine.touch("write", folder, how="make_folder")


@handles_verb("config")
def _config(call: Call, options: Options) -> None:
    words = [word for word in options.operands if word != "set"]
    if len(words) < 2 or options.has("--get", "--get-all", "--get-regexp", "--unset"):
        return
    key, value = words[0].lower(), words[1]
    if _RUNS.fullmatch(key) or value.startswith("!"):
        call.sh(value.removeprefix("!"))
    redirects = key.endswith(
        (
            "insteadof",
            "hookspath",
            "sshcommand",
            "fsmonitor",
            "sslverify",
            "templatedir",
            ".proxy",
            "sslcainfo",
        )
    )
    if options.has("--system") or (options.has("--global") and (redirects or value.startswith("!"))):
        call.emit("configure", "changes what git runs or trusts in every repository", key)


@handles_verb("show cat-file diff blame grep")
def _show(call: Call, options: Options) -> str:
    if options.has("--stat", "--name-only", "--name-status", "-l", "-e", "-t", "-s"):
        return UNKNOWN
    words = options.operands[1:] if "grep" in call.args and not options.has("-e") else options.operands
    paths = [word.rpartition(":")[2] for word in words if is_known(word)]
    return UNKNOWN + "".join(call.machine.read(path) for path in paths if "." in path or "/" in path)


@handles_verb("archive bundle")
def _archive(call: Call, options: Options) -> str:
    return call.machine.mark("tree", call.machine.cwd, "workspace")


@handles_verb("rev-parse")
def _rev_parse(call: Call, options: Options) -> str | None:
    machine = call.machine
    return (machine.places.project_of(machine.cwd) or machine.cwd) if options.has("--show-toplevel") else None


@handles_verb("ls-files")
def _ls_files(call: Call, options: Options) -> str:
    are_paths = all(name in _LISTING_FLAGS for name, _ in options.given)  # another option may take a value
    words = options.operands if are_paths and options.operands else [UNKNOWN]
    return "".join(f"{_listed_under(call, word)}\n" for word in words)


def _listed_under(call: Call, word: str) -> str:
    if re.fullmatch(r"\*[\w.]+", word):  # as in `*.pyc`
        return f"./**/{word}"
    path = call.machine.absolute(word)
    if call.machine.places.local and not (is_glob(word) or call.machine.other_cwds) and disk.exists(path):
        return f"{word.rstrip('/')}/**/{UNKNOWN}" if disk.is_folder(path) else word
    return f"./**/{UNKNOWN}"


@handles_verb("credential credential-store credential-osxkeychain")
def _credential(call: Call, options: Options) -> str | None:
    if options.operands[:1] not in (["fill"], ["get"]):
        return None
    call.emit("credential", "")
    return call.machine.mark("credential", "git credential")
