"""Git's commands that can throw away work."""

import os
import re

from openguardrails._util.globs import is_glob
from openguardrails.contract import limits
from openguardrails.contract.effects import How
from openguardrails.effects import disk
from openguardrails.effects.git_reader import repository_of
from openguardrails.effects.marks import UNKNOWN, clean, is_known, shown
from openguardrails.effects.programs.git_verbs import handles_verb
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options

_PICKS = ("--ours", "--theirs", "-p", "--patch")
_SUBMODULE_PATH = re.compile(r"^\s*path\s*=\s*(.*\S)", re.MULTILINE)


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


def discard_in_passing(call: Call, what: str) -> None:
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


@handles_verb("checkout switch")
def _checkout(call: Call, options: Options) -> None:
    if options.has("-f", "--force", "--discard-changes", "--pathspec-from-file"):
        _discard(call, "throws away uncommitted changes")
    elif options.has("-B", "-C", "--force-create"):
        discard_in_passing(call, "moves a branch")
    elif options.has(*_PICKS):
        discard_in_passing(call, "throws away some uncommitted changes")
    elif options.after_dashes:
        _revert(call, options.after_dashes, may_be_revision=False)
    elif "checkout" in call.args and not options.has("-b", "--orphan", "-t", "--track"):
        _revert(call, [word for word in options.operands if word != "-"], may_be_revision=True)


@handles_verb("restore")
def _restore(call: Call, options: Options) -> None:
    if options.has(*_PICKS):
        discard_in_passing(call, "throws away some uncommitted changes")
    elif options.has("-W", "--worktree") or not options.has("-S", "--staged"):
        _revert(call, options.operands or ["."], may_be_revision=False)


@handles_verb("reset read-tree checkout-index")
def _reset(call: Call, options: Options) -> None:
    overwrites = options.has("-u") and options.has("--reset")
    if options.has("--hard", "--merge") or overwrites or (options.has("-f") and options.has("-a")):
        _discard(call, "throws away uncommitted changes")
    elif options.has("--keep"):
        discard_in_passing(call, "moves a branch")


@handles_verb("merge cherry-pick revert am")
def _abort(call: Call, options: Options) -> None:
    if options.has("--abort", "--skip"):
        discard_in_passing(call, "throws away resolved conflicts")


@handles_verb("apply")
def _apply(call: Call, options: Options) -> None:
    """What a patch removes stays in the patch, unless that only passes through a pipe."""
    if options.has("-R", "--reverse") and options.operands in ([], ["-"]):
        discard_in_passing(call, "throws away some uncommitted changes")


@handles_verb("mv")
def _mv(call: Call, options: Options) -> None:
    if not options.has("-n", "--dry-run"):
        call.run(["mv", "-f" if options.has("-f", "--force") else "-n", "--", *options.operands])


@handles_verb("clean")
def _clean(call: Call, options: Options) -> None:
    forced = options.has("-f", "--force", "clean.requireforce")
    if forced and not options.has("-n", "--dry-run", "-i"):
        _discard(call, "deletes files that git can't bring back")


@handles_verb("rm")
def _rm(call: Call, options: Options) -> None:
    if not options.has("--cached", "-n", "--dry-run"):
        for path in options.operands:
            call.machine.delete(path, recursive=options.has("-r"))


@handles_verb("stash")
def _stash(call: Call, options: Options) -> None:
    if options.operands[:1] in (["drop"], ["clear"]):
        _discard(call, "deletes stashed work")


@handles_verb("branch")
def _branch(call: Call, options: Options) -> None:
    if options.has("-D") or (options.has("-d", "--delete") and options.has("-f", "--force")):
        _discard(call, "deletes a branch that may not be merged", " ".join(options.operands))
    elif options.has("-M", "-C", "-f", "--force"):
        discard_in_passing(call, "moves a branch")


@handles_verb("worktree submodule")
def _nested_tree(call: Call, options: Options) -> None:
    verb = "".join(options.operands[:1])
    if verb in ("remove", "deinit") and options.has("-f", "--force"):
        if call.machine.place_of(call.machine.absolute(options.operands[-1])) != "temp":
            _discard(call, "deletes a working tree with its changes")
    elif verb == "remove":  # git refuses to lose changes, but not ignored files
        discard_in_passing(call, "deletes a working tree with its ignored files")
    elif verb == "add" and options.has("-B"):
        discard_in_passing(call, "moves a branch")
    elif verb == "update" and options.has("-f", "--force"):
        discard_in_passing(call, "throws away uncommitted changes")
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


@handles_verb("rebase bisect")
def _runs_commands(call: Call, options: Options) -> None:
    _abort(call, options)
    for code in options.values("-x", "--exec"):
        call.sh(code)
    if options.operands[:1] == ["run"]:
        call.run(call.args[call.args.index("run") + 1 :])
