"""The narrowest `allow` entry that would waive a finding, for `ogr allow`."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any

from openguardrails import GuardEvent
from openguardrails.detectors import UNKNOWN_PART, Allowance, Effect, addresses, normal_arguments, secrets
from openguardrails_detectors import aims
from openguardrails_detectors.allowances import running_folder, waives

_NEVER_WAIVED = ("tamper-guard", "over-limit")
_LONGEST_VALUE = 500


def waiver_for(ev: GuardEvent, rule: str, effect: Effect | None) -> str:
    """The entry as JSON. It is empty if any entry would also let through much else."""
    for fields in () if rule in _NEVER_WAIVED else _candidates(ev, effect or Effect("exec")):
        entry: dict[str, Any] = fields | {"rules": [rule]}
        if waives(Allowance.model_construct(**entry), ev, rule, "block", effect):
            return json.dumps(entry)
    return ""


def host_entry(effect: Effect) -> str:
    """The entry for `egress_allowlist`, as JSON."""
    entry = addresses.entry_for(*addresses.split(effect.address))
    return entry and json.dumps(entry)


def _candidates(ev: GuardEvent, effect: Effect) -> Iterator[dict[str, str]]:
    target = _target(effect, ev)
    aimed = {"target": target} if target else {}
    tool = str(ev.payload.get("name", "")) if ev.kind == "tool_call" else ""
    if tool and effect.argv in ((), (tool,)) and not ev.call.profile.commands:
        profile = ev.call.profile
        if target or not (effect.target or profile.code or profile.sql):
            yield {"tool": _literal(tool)} | aimed
        return
    is_absolute = bool(target) and (bool(effect.place) or "://" in target)  # a bare name could be anything's
    command, where = _command(effect, ev), _where(effect, ev, is_absolute=is_absolute)
    if where is None:
        return
    if command and target:
        yield {"command": command} | aimed | where
    if command and _shows_all(effect):
        yield {"command": command} | where
    if is_absolute:
        yield aimed | where


def _where(effect: Effect, ev: GuardEvent, *, is_absolute: bool) -> dict[str, str] | None:
    """`terraform destroy` in one folder says nothing of another. None if that matters and isn't known."""
    if effect.host:
        return {"host": _literal(effect.host)}
    if is_absolute or not effect.argv or not normal_arguments(effect.argv).needs_folder:
        return {}
    folder = running_folder(effect, ev)
    return {"folder": _literal(_from_home(folder, ev))} if folder else None


def _target(effect: Effect, ev: GuardEvent) -> str:
    """A path or a URL keeps the wildcards that the action had."""
    target = effect.glob or effect.address or effect.target
    if effect.family == "credential" or UNKNOWN_PART in target or len(target) > _LONGEST_VALUE:
        return ""
    if "://" in target:
        return _without_secrets(re.sub(r"(?<=://)[^/?#]*@", "", target).replace("*", "%2A"))
    return _without_secrets(_from_home(target, ev) if effect.place else _literal(target))


def _command(effect: Effect, ev: GuardEvent) -> str:
    if sum(map(len, effect.argv)) > _LONGEST_VALUE:
        return ""
    globs = [other.glob or other.target for other in ev.effects if other.argv == effect.argv and other.place]

    def word(arg: str) -> str:
        is_expanded = any(glob.endswith(arg.lstrip("./")) for glob in globs)
        return _from_home(arg, ev) if is_expanded else arg if "://" in arg else _literal(arg)

    settings = [aims.as_entry(secrets.mask(aim)) for aim in aims.live(effect, ev)]
    words = [*settings, *secrets.mask_data(list(effect.argv), "argv")]
    return shlex.join("**".join(map(word, secrets.MASK.split(arg))) for arg in words)


def _shows_all(effect: Effect) -> bool:
    """Whether the command's words say what it does, and its input doesn't."""
    takes_input = effect.origins or (effect.statement and effect.statement not in " ".join(effect.argv))
    return len(effect.argv) > 1 and not takes_input


def _literal(text: str) -> str:
    """A glob has no way to escape a wildcard, and `?` is the nearest to it."""
    return re.sub(r"[*\[]", "?", text)


def _without_secrets(text: str) -> str:
    return secrets.MASK.sub("*", secrets.mask(text))


def _from_home(path: str, ev: GuardEvent) -> str:
    home = ev.places.home
    return f"~{path[len(home) :]}" if path.startswith(f"{home}/") else path
