"""Guess the value of a secret variable from the output of a command that prints it."""

import re
from contextlib import suppress
from itertools import islice
from typing import Any

import orjson

from openguardrails.contract.frozen import strings
from openguardrails.secrets.known import Values
from openguardrails.secrets.values import could_be_secret, looks_generated

_LINES = 200
_SHORTEST = 6
_WORD = re.compile(r"""[^\s"'`,;()\[\]{}<>]{8,1024}""")
_LABEL = re.compile(r"([\w .-]{1,64}?(?:=|: ?))(?=[^=])")
_OUTPUT_FIELDS = ("result", "output", "stdout", "text", "content")


def values_in(result: Any, command: str) -> Values:
    """What looks generated, and any word that is the whole output. What the command itself spells is neither."""
    lines = [line.strip() for text in _outputs(result) for line in text.split("\n", _LINES)[:_LINES]]
    lines = [_without_label(line, command) for line in lines if line]
    words = {word[0] for line in lines for word in islice(_WORD.finditer(line), _LINES)}
    found = set(filter(looks_generated, words))
    if len(lines) == 1 and len(lines[0].split()) == 1 and len(lines[0]) >= _SHORTEST:
        found = {lines[0]}
    return frozenset(value for value in found if value not in command and could_be_secret(value))


def _outputs(result: Any) -> list[str]:
    """A host may wrap the output in JSON, beside an exit code and ids."""
    if isinstance(result, str) and result.startswith("{"):
        with suppress(ValueError):
            result = orjson.loads(result)
    fields = list(strings(result, "result"))
    outputs = [text for path, text in fields if path.rpartition(".")[2] in _OUTPUT_FIELDS]
    return outputs or [text for _, text in fields]


def _without_label(line: str, command: str) -> str:
    """For `echo "key: $KEY"`."""
    label = _LABEL.match(line)
    return line[label.end() :] if label and label[1] in command else line
