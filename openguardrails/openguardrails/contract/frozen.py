"""Read-only copies of JSON data, so that a detector can change neither an event nor its source."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn, Self, TypeVar

from openguardrails.contract import limits
from openguardrails.contract.errors import LimitError

T = TypeVar("T")


def _refuse(*_args: object, **_kwargs: object) -> NoReturn:
    raise TypeError("a GuardEvent is read-only")


class FrozenDict(dict[str, Any]):
    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type[dict[str, Any]], tuple[dict[str, Any]]]:
        return dict, (dict(self),)  # a copy is the caller's own to change


class FrozenList(list[T]):
    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self: Self) -> tuple[type[list[T]], tuple[list[T]]]:
        return list, (list(self),)


_KEPT = frozenset({str, int, float, bool, type(None), FrozenDict})


def freeze(value: Any, depth: int = 0) -> Any:
    """A deep, read-only copy. Whatever JSON can't hold becomes text."""
    kind = type(value)
    if kind in _KEPT:
        return value
    if depth > limits.ARGUMENT_DEPTH:
        raise LimitError(f"the data is nested more than {limits.ARGUMENT_DEPTH} levels deep")
    if kind is dict or isinstance(value, Mapping):
        copy = {}
        for key, item in value.items():
            copy[str(key)] = item if type(item) is str else freeze(item, depth + 1)
        return FrozenDict(copy)
    if isinstance(value, list | tuple | set | frozenset):
        return FrozenList([freeze(item, depth + 1) for item in value])
    return value.decode(errors="replace") if isinstance(value, bytes | bytearray) else str(value)


def all_text(value: Any) -> str:
    """Every string in JSON data, a line each."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return "\n".join([item if type(item) is str else all_text(item) for item in items])
    return value if isinstance(value, str) else ""


def strings(value: Any, path: str = "payload") -> Iterator[tuple[str, str]]:
    """Each string in JSON data, with its dotted path."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings(item, f"{path}.{key}")
