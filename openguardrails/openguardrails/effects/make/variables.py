"""The variables of one run of make.

Where we can't tell which branch of a conditional is taken, a variable keeps a definition from each.
"""

from collections import ChainMap
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from openguardrails.effects.shell.call import Call

_BUILT_IN = {"MAKE": "make", "RM": "rm -f", "CC": "cc", "CXX": "g++", "CPP": "cc -E", "AR": "ar", "AS": "as"}


@dataclass(frozen=True)
class Definition:
    pieces: list[str]  # `+=` adds one
    is_expanded: bool = True  # as by `:=`
    origin: str = "file"
    is_guess: bool = False  # it rests on a program's output

    @property
    def text(self) -> str:
        return " ".join(filter(None, self.pieces))

    def copy(self) -> "Definition":
        return replace(self, pieces=list(self.pieces))


Scope = dict[str, list[Definition]]


class Automatic(Scope):
    """A scope of variables that make sets by itself."""


class Variables:
    def __init__(self, call: Call) -> None:
        self._shell = call.shell
        self.defined: ChainMap[str, list[Definition]] = ChainMap()
        self.exported: set[str] = set()
        self.exports_all = False
        self.is_incomplete = False  # whether a variable that looks unset may be set where we can't see

    def get(self, name: str) -> list[Definition]:
        """Each definition that the variable may have, the latest first."""
        if found := self.defined.get(name):
            return found
        if name.isidentifier() and (inherited := self._shell.lookup(name)):
            values = [inherited, *filter(None, self._shell.alternatives.get(name, ()))]
            return [Definition([" ".join(value)], origin="environment") for value in values]
        return [Definition([_BUILT_IN[name]], origin="default")] if name in _BUILT_IN else []

    def define(self, name: str, text: str, origin: str = "file") -> None:
        self.defined[name] = [Definition([text], origin=origin)]

    def lasting(self) -> MutableMapping[str, list[Definition]]:
        """Where an assignment lands: past the scopes of `call` and `foreach`, which soon end."""
        return next(scope for scope in self.defined.maps if not isinstance(scope, Automatic))

    def own(self, name: str) -> list[Definition]:
        """The definitions, to be changed without touching an outer scope."""
        scope = self.lasting()
        if name not in scope:
            scope[name] = [definition.copy() for definition in self.get(name)]
        return scope[name]

    @contextmanager
    def scope(self, defined: Scope) -> Iterator[None]:
        self.defined.maps.insert(0, defined)
        try:
            yield
        finally:
            del self.defined.maps[0]


def automatic(values: dict[str, str]) -> Scope:
    return Automatic({name: [Definition([text], origin="automatic")] for name, text in values.items()})
