"""Add an entry to a list in the user's policy, and leave the rest of the file as they wrote it."""

import json
import os
import tempfile
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

from openguardrails._util import json_edit
from openguardrails._util.drafts import draft_for
from openguardrails._util.file_lock import FileLock
from openguardrails.contract import environment, limits
from openguardrails.contract.errors import OGRError, PolicyError
from openguardrails.policy.loader import load_policy, locate, read_json
from openguardrails.policy.machine import policy_in_force
from openguardrails.policy.model import FORMAT_VERSION, Policy
from openguardrails_policies import PRESETS

Source = str | os.PathLike[str] | None


class Addition(NamedTuple):
    """An entry and the file that it goes into."""

    path: Path
    policy: Policy  # as it is with the entry
    is_new: bool  # false if the policy had the entry already
    is_in_use: bool  # false if a preset was named, which can't be edited, so `path` extends it

    def next_step(self) -> str:
        """What a person must still do, if anything."""
        if self.is_in_use or not (self.is_new or self.path.exists()):
            return ""
        return f"A preset can't be edited. To use the entry, set OGR_POLICY={self.path}"


class _Plan(NamedTuple):
    addition: Addition
    items: list[Any]
    data: dict[str, Any]  # the file's content afterwards


def preview(keys: Sequence[str], entry: Any, source: Source = None) -> Addition:
    """What `add_entry` would do. Nothing is written."""
    return _plan(keys, entry, source).addition


def add_entry(keys: Sequence[str], entry: Any, source: Source = None) -> Addition:
    """Add to a list, as in `add_entry(["sandbox", "egress_allowlist"], "example.org")`. Only a person may.

    `source` is a path or a preset's name; by default, the policy in use. The file is replaced in one step, and
    only by a valid policy. Raises OGRError.
    """
    environment.require_person()
    addition = preview(keys, entry, source)
    if not addition.is_new:
        return addition
    file = Path(os.path.realpath(addition.path))
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(file.parent, limits.STORE_WAIT_SECONDS):
            plan = _plan(keys, entry, source)  # another edit may have come first
            if plan.addition.is_new:
                _replace(file, _edited(file, keys, plan), plan.data)
    except OSError as error:
        raise OGRError(f"{addition.path} can't be written: {error.strerror or error}") from None
    return plan.addition


def with_entries(entries: Sequence[tuple[Sequence[str], Any]], source: Source = None) -> Policy:
    """The policy as it would be with several entries, each given with its keys. Nothing is written."""
    policy, data = load_policy(source), None
    for keys, entry in entries:
        plan = _plan(keys, entry, source, data)
        policy, data = plan.addition.policy, plan.data
    return policy


def _plan(keys: Sequence[str], entry: Any, source: Source, data: Any = None) -> _Plan:
    path, preset, is_in_use = _file_for(source)
    if data is None and (os.path.lexists(path) or not preset):
        load_policy(path)  # a fault of its own is reported with its name
        data = read_json(path)
    data = {"version": FORMAT_VERSION, "extends": preset} if data is None else data
    before = _list_at(_load(data, path).to_json(), keys)

    def attempt(items: list[Any]) -> tuple[_Plan, list[Any]]:
        edited = _with_items(data, keys, items)
        policy = _load(edited, path)
        after = _list_at(policy.to_json(), keys)
        is_new = entry not in _list_at(data, keys) and not (before and all(item in before for item in after))
        return _Plan(Addition(path, policy, is_new, is_in_use), items, edited), after

    plan, after = attempt([entry])
    if lost := [item for item in before if item not in after]:  # this list replaces the one that it inherits
        plan, _ = attempt([*lost, entry])
    return plan


def _file_for(source: Source) -> tuple[Path, str, bool]:
    """The file to edit, the preset that it extends if it must be made, and whether the guard then uses it."""
    path = locate(source)
    preset = next((name for name, file in PRESETS.items() if file == path), "")
    if not preset:
        return path, "", True
    is_in_use = source is None and not environment.policy()
    return environment.home() / ("policy.json" if is_in_use else f"my-{preset}.json"), preset, is_in_use


def _load(data: dict[str, Any], path: Path) -> Policy:
    parent = data.get("extends", "default").strip()
    source = data if parent.lower() == "none" else data | {"extends": str(locate(parent, path.parent))}
    return policy_in_force(source).user  # what it inherits may come from the machine's policy


def _list_at(data: Any, keys: Sequence[str]) -> list[Any]:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, list) else []


def _with_items(data: dict[str, Any], keys: Sequence[str], items: list[Any]) -> dict[str, Any]:
    block = edited = deepcopy(data)
    for key in keys[:-1]:
        block[key] = block.get(key) or {}
        block = block[key]
    block[keys[-1]] = [*_list_at(data, keys), *items]
    return edited


def _edited(file: Path, keys: Sequence[str], plan: _Plan) -> bytes:
    if not file.exists():
        return f"{json.dumps(plan.data, indent=2, ensure_ascii=False)}\n".encode()
    if not os.access(file, os.W_OK):
        raise OGRError(f"{plan.addition.path} is read-only, and was left as it is")
    old = file.read_bytes()
    encoding = json_edit.encoding_of(old)
    return json_edit.append(old.decode(encoding), keys, plan.items).encode(encoding)


def _replace(file: Path, content: bytes, expected: dict[str, Any]) -> None:
    def write_and_check(draft: Path) -> None:
        draft.write_bytes(content)
        if read_json(draft) != expected:
            raise PolicyError(f"{file} changed while it was being edited, and was left as it is; try again")

    if not file.exists() or file.is_relative_to(environment.home().resolve()):
        with draft_for(file) as draft:
            write_and_check(draft)
        return
    with tempfile.TemporaryDirectory() as folder:
        write_and_check(Path(folder, file.name))
    with file.open("r+b") as out:  # a new file would shed the mount that guards this one in a running sandbox
        out.write(content)
        out.truncate()
