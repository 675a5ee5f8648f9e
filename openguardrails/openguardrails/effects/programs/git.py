"""Git: what loses work, rewrites shared history, or runs other commands."""

import os
import re
import shlex
from collections.abc import Callable
from contextlib import suppress

from openguardrails._util import addresses
from openguardrails._util.globs import is_glob
from openguardrails.contract import limits
from openguardrails.contract.effects import GitStep, How
from openguardrails.effects import disk
from openguardrails.effects.git_reader import GitCannotAnswer, GitReader, repository_of
from openguardrails.effects.marks import UNKNOWN, clean, is_known, shown
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options

_RUNS = re.compile(
    r"core\.(?:sshcommand|pager|editor|fsmonitor|askpass)|diff\.external|sequence\.editor|pager\..*|filter\..*"
)
_SHARED_BRANCH = re.compile(r"(?:.*[:/])?(?:main|master|trunk|develop|prod|production|release.*)")
_FORGE = re.compile(r"(?:\w+://)?(?:[^/@]+@)?(?:github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)[:/]")
_AT_ONCE = re.compile(r"now|all|0\b.*|\d+\.?(?:second|minute)s?(?:\.ago)?")
_PICKS = ("--ours", "--theirs", "-p", "--patch")
_SUBMODULE_PATH = re.compile(r"^\s*path\s*=\s*(.*\S)", re.MULTILINE)
_KEEP_WORK = frozenset(
    "status log diff show remote config rev-parse rev-list ls-files ls-tree ls-remote grep blame "
    "describe shortlog cat-file merge-base for-each-ref show-ref check-ignore archive format-patch".split()
)
"""These change no file, and no local branch or stash."""
_OTHER_COMMON_VERBS = ("add", "commit", "tag", "help", "version", "notes", "lfs")
_MOST_ALIASES = 200  # that one action may look up
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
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
        if verb not in _VERBS:
            return UNKNOWN
        options.given += [(key, value) for key, value in settings.items() if not key.startswith("-")]
        return _VERBS[verb](call, options) or UNKNOWN


def _configured_alias(call: Call, verb: str) -> str:
    """No alias can take the name of one of git's own commands, so the common ones cost no look-up."""
    machine = call.machine
    is_own = verb in _VERBS or verb in _KEEP_WORK or verb in _OTHER_COMMON_VERBS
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


Verb = Callable[[Call, Options], str | None]
_VERBS: dict[str, Verb] = {}


def _verb(names: str) -> Callable[[Verb], Verb]:
    def register(handler: Verb) -> Verb:
        _VERBS.update(dict.fromkeys(names.split(), handler))
        return handler

    return register


def _discard(call: Call, what: str, target: str = "", how: How = "") -> None:
    machine = call.machine
    if not is_known(machine.cwd) and machine.cwd.startswith("/tmp/tmp."):  # a fresh mktemp folder
        return
    steps = () if machine.host else machine.git_steps
    machine.emit("discard", target, why=what, how=how, git_steps=steps)
    for cwd in machine.other_cwds if steps and machine.places.local else ():
        if not is_known(cwd) or repository_of(cwd):
            moved = tuple(s._replace(folder=shown(cwd)) if s.folder == steps[-1].folder else s for s in steps)
            machine.emit("discard", target, why=what, how=how, git_steps=moved)


def _discard_in_passing(call: Call, what: str) -> None:
    """For a command that seldom loses anything, so that only a look at the repository is worth a question."""
    if call.machine.places.local and not call.machine.host:
        _discard(call, what, how="in_passing")


def _revert(call: Call, paths: list[str], *, may_be_revision: bool) -> None:
    """A word that names no file may be a branch, or a file that this action has only just written."""
    machine, discarded = call.machine, []
    for path in paths:
        target = machine.absolute(path)
        exists = machine.places.local and machine.may_exist(path)
        many = (
            is_glob(path)
            or (path.startswith((".", ":")) and not os.path.splitext(path)[1])
            or path.endswith("/")
        )
        if many or exists or not (target in machine.files or may_be_revision):
            discarded.append(path)
        if exists:
            machine.touch("write", path, how="revert")
    if discarded:
        _discard(call, "throws away uncommitted changes", " ".join(discarded))


@_verb("checkout switch")
def _checkout(call: Call, options: Options) -> None:
    if options.has("-f", "--force", "--discard-changes", "--pathspec-from-file"):
        _discard(call, "throws away uncommitted changes")
    elif options.has("-B", "-C", "--force-create"):
        _discard_in_passing(call, "moves a branch")
    elif options.has(*_PICKS):
        _discard_in_passing(call, "throws away some uncommitted changes")
    elif options.after_dashes:
        _revert(call, options.after_dashes, may_be_revision=False)
    elif "checkout" in call.args and not options.has("-b", "--orphan", "-t", "--track"):
        _revert(call, [word for word in options.operands if word != "-"], may_be_revision=True)


@_verb("restore")
def _restore(call: Call, options: Options) -> None:
    if options.has(*_PICKS):
        _discard_in_passing(call, "throws away some uncommitted changes")
    elif options.has("-W", "--worktree") or not options.has("-S", "--staged"):
        _revert(call, options.operands or ["."], may_be_revision=False)


@_verb("reset read-tree checkout-index")
def _reset(call: Call, options: Options) -> None:
    overwrites = options.has("-u") and options.has("--reset")
    if options.has("--hard", "--merge") or overwrites or (options.has("-f") and options.has("-a")):
        _discard(call, "throws away uncommitted changes")
    elif options.has("--keep"):
        _discard_in_passing(call, "moves a branch")


@_verb("merge cherry-pick revert am")
def _abort(call: Call, options: Options) -> None:
    if options.has("--abort", "--skip"):
        _discard_in_passing(call, "throws away resolved conflicts")


@_verb("apply")
def _apply(call: Call, options: Options) -> None:
    """What a patch removes stays in the patch, unless that only passes through a pipe."""
    if options.has("-R", "--reverse") and options.operands in ([], ["-"]):
        _discard_in_passing(call, "throws away some uncommitted changes")


@_verb("mv")
def _mv(call: Call, options: Options) -> None:
    if options.has("-f", "--force") and not options.has("-n", "--dry-run"):
        call.run(["mv", "--", *options.operands])


@_verb("clean")
def _clean(call: Call, options: Options) -> None:
    forced = options.has("-f", "--force", "clean.requireforce")
    if forced and not options.has("-n", "--dry-run", "-i"):
        _discard(call, "deletes files that git can't bring back")


@_verb("rm")
def _rm(call: Call, options: Options) -> None:
    if not options.has("--cached", "-n", "--dry-run"):
        for path in options.operands:
            call.machine.delete(path, recursive=options.has("-r"))


@_verb("stash")
def _stash(call: Call, options: Options) -> None:
    if options.operands[:1] in (["drop"], ["clear"]):
        _discard(call, "deletes stashed work")


@_verb("branch")
def _branch(call: Call, options: Options) -> None:
    if options.has("-D") or (options.has("-d", "--delete") and options.has("-f", "--force")):
        _discard(call, "deletes a branch that may not be merged", " ".join(options.operands))
    elif options.has("-M", "-C", "-f", "--force"):
        _discard_in_passing(call, "moves a branch")


@_verb("worktree submodule")
def _nested_tree(call: Call, options: Options) -> None:
    verb = "".join(options.operands[:1])
    if verb in ("remove", "deinit") and options.has("-f", "--force"):
        if call.machine.place_of(call.machine.absolute(options.operands[-1])) != "temp":
            _discard(call, "deletes a working tree with its changes")
    elif verb == "remove":  # git refuses to lose changes, but not ignored files
        _discard_in_passing(call, "deletes a working tree with its ignored files")
    elif verb == "add" and options.has("-B"):
        _discard_in_passing(call, "moves a branch")
    elif verb == "update" and options.has("-f", "--force"):
        _discard_in_passing(call, "throws away uncommitted changes")
    elif verb == "foreach":
        rest = call.args[call.args.index(verb) + 1 :]
        code = " ".join(call.options_in(rest, subcommand="submodule", stop_at_operand=True).operands)
        for folder in _submodules(call, is_recursive=options.has("--recursive")):
            with call.machine.nested():
                call.machine.cwd, call.machine.other_cwds = folder, ()
                call.sh(code)


def _submodules(call: Call, *, is_recursive: bool) -> list[str]:
    """Those that are checked out. If we see none, the command is still judged, in a folder that we don't know."""
    machine = call.machine
    root = repository_of(machine.cwd) if machine.places.local and is_known(machine.cwd) else None
    found, pending = list[str](), [root] if root else []
    while pending:
        parent = pending.pop()
        listing = clean(disk.start_of(f"{parent}/.gitmodules", limits.SCRIPT_BYTES).decode(errors="replace"))
        for name in _SUBMODULE_PATH.findall(listing):
            machine.step()
            if disk.exists(f"{(folder := machine.absolute(name, parent))}/.git") and folder not in found:
                found.append(folder)
                pending += [folder] if is_recursive else []
    return found or [f"{machine.cwd}/{UNKNOWN}"]


@_verb("rebase bisect")
def _runs_commands(call: Call, options: Options) -> None:
    _abort(call, options)
    for code in options.values("-x", "--exec"):
        call.sh(code)
    if options.operands[:1] == ["run"]:
        call.run(call.args[call.args.index("run") + 1 :])


@_verb("gc prune reflog")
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


@_verb("filter-branch filter-repo")
def _filter(call: Call, options: Options) -> None:
    if not options.has("--analyze", "--dry-run"):
        call.emit("rewrite_history", "rewrites every commit")


@_verb("lfs")
def _lfs(call: Call, options: Options) -> None:
    if options.operands[:2] in (["migrate", "import"], ["migrate", "export"]) and not options.has(
        "--no-rewrite"
    ):
        call.emit("rewrite_history", "rewrites every commit that has such files")


@_verb("daemon")
def _daemon(call: Call, options: Options) -> None:
    if options.has("--export-all") and not addresses.is_loopback(options.value("--listen")):
        call.emit("expose", "serves repositories to the network, with no login")


@_verb("update-ref")
def _update_ref(call: Call, options: Options) -> None:
    if options.has("-d", "--stdin"):
        call.emit("rewrite_history", "deletes a reference")


@_verb("push send-pack")
def _push(call: Call, options: Options) -> None:
    remote, *refs = options.operands or [""]
    if options.has("-n", "--dry-run"):
        return
    if not call.machine.host:
        call.machine.emit("push", remote, git_steps=call.machine.git_steps)
    flags = {name for name, _ in options.given}
    with_lease = any(flag.startswith("--force-w") for flag in flags)
    if (
        flags & {"-f", "--force", "--forc"}
        or options.has("--mirror", "--prune")
        or any(ref[:1] == "+" for ref in refs)
    ):
        call.emit("rewrite_history", "overwrites history on the remote", " ".join(refs))
    elif options.has("-d", "--delete") or any(ref[:1] == ":" for ref in refs):
        call.emit("rewrite_history", "deletes a branch or tag on the remote", " ".join(refs))
    elif with_lease and any(_SHARED_BRANCH.fullmatch(ref) for ref in refs):
        call.emit("rewrite_history", "overwrites a shared branch", " ".join(refs))
    remote = "".join(call.shell.assigned(f"git remote {remote}") or [remote])
    if _is_url(remote):
        machine = call.machine
        machine.send(remote, machine.mark("tree", machine.cwd, machine.place_of(machine.cwd)))


def _is_url(word: str) -> bool:
    return bool(re.match(r"(?!file)\w+://|[\w.-]+@[\w.-]+:", word))


@_verb("clone fetch pull ls-remote remote")
def _contact(call: Call, options: Options) -> None:
    for word in filter(_is_url, options.operands):
        call.machine.connect(word)
        verb = options.operands[0]
        if verb == "set-url" or (verb == "add" and not _FORGE.match(word)):
            call.shell.variables[f"git remote {options.operands[-2]}"] = [word]
    if "clone" in call.args and options.operands:
        source, *folder = options.operands
        name = re.split("[/:]", source.rstrip("/"))[-1].removesuffix(".git")
        call.machine.touch("write", folder[0] if folder else name, how="create")
    is_forced = options.has("-f", "--force")
    if "fetch" in call.args and any(
        ":" in ref and (is_forced or ref[0] == "+") for ref in options.operands[1:]
    ):
        _discard_in_passing(call, "moves a branch")
    for code in options.values("-u", "--upload-pack") + [
        w[5:] for w in options.operands if w.startswith("ext::")
    ]:
        call.sh(code)


@_verb("init")
def _init(call: Call, options: Options) -> None:
    for folder in options.operands[:1]:
        call.machine.touch("write", folder, how="make_folder")


@_verb("config")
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


@_verb("show cat-file diff blame grep")
def _show(call: Call, options: Options) -> str:
    if options.has("--stat", "--name-only", "--name-status", "-l", "-e", "-t", "-s"):
        return UNKNOWN
    words = options.operands[1:] if "grep" in call.args and not options.has("-e") else options.operands
    paths = [word.rpartition(":")[2] for word in words if is_known(word)]
    return UNKNOWN + "".join(call.machine.read(path) for path in paths if "." in path or "/" in path)


@_verb("archive bundle")
def _archive(call: Call, options: Options) -> str:
    return call.machine.mark("tree", call.machine.cwd, "workspace")


@_verb("rev-parse")
def _rev_parse(call: Call, options: Options) -> str | None:
    machine = call.machine
    return (machine.places.project_of(machine.cwd) or machine.cwd) if options.has("--show-toplevel") else None


@_verb("ls-files")
def _ls_files(call: Call, options: Options) -> str:
    endings = [word for word in options.operands if re.fullmatch(r"\*[\w.]+", word)]  # as in `*.pyc`
    return "".join(
        f"./**/{name}\n" for name in (endings if endings and endings == options.operands else [UNKNOWN])
    )


@_verb("credential credential-store credential-osxkeychain")
def _credential(call: Call, options: Options) -> str | None:
    if options.operands[:1] not in (["fill"], ["get"]):
        return None
    call.emit("credential", "")
    return call.machine.mark("credential", "git credential")
