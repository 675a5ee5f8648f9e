"""Read what a real shell printed for `export -p`."""

from collections.abc import Mapping
from functools import lru_cache

from openguardrails.effects.marks import clean
from openguardrails.effects.shell.parser import parse
from openguardrails.effects.shell.syntax import Command


@lru_cache(maxsize=16)
def exported_in(listing: str) -> Mapping[str, str]:
    """Each variable with a plain value. Raises LimitError for a listing that is too long."""
    commands = (step.stages[0] for step in parse(clean(listing)))
    return {
        name: value
        for command in commands
        if isinstance(command, Command) and command.words[:1] in (["declare"], ["export"])
        for word in command.words[1:]
        if isinstance(word, str) and "=" in word
        for name, value in [word.split("=", 1)]
    }
