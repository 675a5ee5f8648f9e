"""Git's commands that reach another repository."""

import re

from openguardrails.effects.programs.git_discards import discard_in_passing
from openguardrails.effects.programs.git_verbs import handles_verb
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options

_SHARED_BRANCH = re.compile(r"(?:.*[:/])?(?:main|master|trunk|develop|prod|production|release.*)")
_FORGE = re.compile(r"(?:\w+://)?(?:[^/@]+@)?(?:github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)[:/]")


@handles_verb("push send-pack")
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


@handles_verb("clone fetch pull ls-remote remote")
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
        discard_in_passing(call, "moves a branch")
    for code in options.values("-u", "--upload-pack") + [
        w[5:] for w in options.operands if w.startswith("ext::")
    ]:
        call.sh(code)
