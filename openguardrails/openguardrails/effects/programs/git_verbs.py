"""The handlers of git's subcommands, by name."""

from collections.abc import Callable

from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options

Verb = Callable[[Call, Options], str | None]
VERBS: dict[str, Verb] = {}


def handles_verb(names: str) -> Callable[[Verb], Verb]:
    def register(handler: Verb) -> Verb:
        VERBS.update(dict.fromkeys(names.split(), handler))
        return handler

    return register
