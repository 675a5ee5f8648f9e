"""Carry a session's shell from one call to the next, in the store and with its secrets left out.

What may not have lasted is carried beside an unknown value, so that a later command is judged with both.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from openguardrails import secrets
from openguardrails.contract import limits
from openguardrails.contract.calls import Kept
from openguardrails.contract.effects import Origin
from openguardrails.contract.shell import ShellState, Text, Value
from openguardrails.secrets.variables import in_variable
from openguardrails.state import Store, entries

FORMAT_VERSION = 1
_POSSIBLE_VALUES = 6


class Turn(NamedTuple):
    """One command's use of the shell. A later altitude knows it by its action, or else by its text."""

    guard_id: str = ""
    command: str = ""
    keeps: tuple[Kept, ...] = ("folder", "exports")


class Carried(NamedTuple):
    now: ShellState = ShellState()
    before: ShellState = ShellState()  # the last command that changed anything
    last: Turn = Turn()

    def is_repeated_by(self, guard_id: str, command: str) -> bool:
        """Whether this is the last command again, at a later altitude, and so starts where that one did."""
        return guard_id == self.last.guard_id or (bool(command) and _digest(command) == self.last.command)


def carried(store: Store, session_id: str) -> Carried:
    return _decode(store.get(f"shell:{session_id}"))


def carry(
    store: Store, session_id: str, turn: Turn, before: ShellState, after: ShellState, *, sure: bool
) -> None:
    """Remember how a command leaves the shell. Unless it is `sure` to run, the earlier values stay possible."""
    now = _without_secrets(_lasting(before, after, turn.keeps, sure=sure))
    turn = turn._replace(command=turn.command and _digest(turn.command))
    fields = {"now": _as_data(now), "before": _as_data(_without_secrets(before)), "last": turn}
    store.update(
        f"shell:{session_id}", lambda _: entries.encode(fields, FORMAT_VERSION), limits.SESSION_SECONDS
    )


def take_back(store: Store, session_id: str, guard_id: str) -> None:
    """The action never ran, so the shell is as it was before."""

    def undo(stored: bytes | None) -> bytes | None:
        fields = entries.decode(stored, FORMAT_VERSION)
        is_last = _decode(stored).last.guard_id == guard_id
        return entries.encode(fields | {"now": fields["before"]}, FORMAT_VERSION) if is_last else stored

    if carried(store, session_id).last.guard_id == guard_id:
        store.update(f"shell:{session_id}", undo, limits.SESSION_SECONDS)


def hand_down(store: Store, parent_id: str, child_id: str) -> None:
    if stored := store.get(f"shell:{parent_id}"):
        store.update(f"shell:{child_id}", lambda own: own or stored, limits.SESSION_SECONDS)


class RealValues(Mapping[str, tuple[Value, ...]]):
    """Carried variables, of which the host has the real values. Where one was a download or a secret, it still is."""

    def __init__(self, carried: Mapping[str, tuple[Value, ...]], environment: Mapping[str, str]) -> None:
        self._carried, self._environment = carried, environment

    def __getitem__(self, name: str) -> tuple[Value, ...]:
        values = self._carried[name]
        if (real := self._environment.get(name)) is not None:
            return (*filter(_has_notable_origin, values), ((real,),))
        return _distinct([_unknown(name), *values])

    def __iter__(self) -> Iterator[str]:
        return iter(self._carried)

    def __len__(self) -> int:
        return len(self._carried)


def _has_notable_origin(value: Value) -> bool:
    origins = (piece for text in value for piece in text if isinstance(piece, Origin))
    return any(
        origin.kind not in ("output", "variable") or secrets.is_secret_variable(origin.name)
        for origin in origins
    )


def _unknown(name: str) -> Value:
    return ((Origin("variable", name),),)


def _distinct(values: Iterable[Value]) -> tuple[Value, ...]:
    """Each value at its last place. With too many, an unknown one stands for the oldest."""
    distinct = list(dict.fromkeys(reversed(list(values))))[::-1]
    if len(distinct) > _POSSIBLE_VALUES:
        return (((Origin("output"),),), *distinct[1 - _POSSIBLE_VALUES :])
    return tuple(distinct)


def _lasting(before: ShellState, after: ShellState, keeps: tuple[Kept, ...], *, sure: bool) -> ShellState:
    variables = {}
    for name, values in list(after.variables.items())[-limits.SHELL_NAMES :]:
        is_kept = "variables" in keeps or ("exports" in keeps and name in after.exported)
        earlier = () if sure else before.variables.get(name, (_unknown(name),))
        variables[name] = _distinct([*([] if is_kept else [_unknown(name)]), *earlier, *values])
    folders = (*(() if sure else before.folders), *after.folders) if "folder" in keeps else ()
    return ShellState(
        variables,
        after.exported.intersection(variables),
        _latest({**({} if sure else before.functions), **after.functions}),
        _latest({**({} if sure else before.aliases), **after.aliases}),
        folders[-_POSSIBLE_VALUES:],
    )


def _latest(definitions: Mapping[str, str]) -> dict[str, str]:
    fitting = [(name, code) for name, code in definitions.items() if len(code) <= limits.SHELL_FUNCTION_CHARS]
    return dict(fitting[-limits.SHELL_NAMES :])


def _without_secrets(state: ShellState) -> ShellState:
    return state._replace(
        variables={
            name: tuple(tuple(_public_text(name, text) for text in value) for value in values)
            for name, values in state.variables.items()
        },
        functions={name: secrets.mask(code) for name, code in state.functions.items()},
        aliases={name: secrets.mask(code) for name, code in state.aliases.items()},
    )


def _public_text(name: str, text: Text) -> Text:
    """Each secret becomes an unknown piece. A token is named after its service, so it can't go to another."""
    pieces: list[str | Origin] = []
    for piece in text:
        if isinstance(piece, Origin):
            pieces.append(piece._replace(name=secrets.mask(piece.name)))
            continue
        done = 0
        for secret in in_variable(name, piece):
            label = secret.name.upper().replace("-", "_") if secret.name.endswith("-token") else name
            pieces += piece[done : secret.start], Origin("variable", label)
            done = secret.end
        pieces.append(piece[done:])
    return tuple(filter(None, pieces))


def _digest(command: str) -> str:
    return xxh3_64_hexdigest(command.encode(errors="replace"))


def _as_data(state: ShellState) -> dict[str, Any]:
    return state._asdict() | {"exported": sorted(state.exported)}


def _from_data(data: dict[str, Any]) -> ShellState:
    def text(pieces: list[Any]) -> Text:
        return tuple(piece if isinstance(piece, str) else Origin(*piece) for piece in pieces)

    variables = {
        name: tuple(tuple(map(text, value)) for value in values) for name, values in data["variables"].items()
    }
    exported, folders = frozenset(data["exported"]), tuple(data["folders"])
    return ShellState(variables, exported, data["functions"], data["aliases"], folders)


@lru_cache(maxsize=64)
def _decode(stored: bytes | None) -> Carried:
    if not (fields := entries.decode(stored, FORMAT_VERSION)):
        return Carried()
    guard_id, command, keeps = fields["last"]
    return Carried(
        _from_data(fields["now"]), _from_data(fields["before"]), Turn(guard_id, command, tuple(keeps))
    )
