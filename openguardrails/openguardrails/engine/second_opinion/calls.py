"""Show a call to a model that must not read outside content.

An attacker may have chosen any part of a call: its tool, its keys, its values, and the names of their sources.
So names are reduced to a few plain characters, and values are masked, cut, and cleared of copied prose.
"""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import groupby, islice
from typing import Any, NamedTuple

from openguardrails import secrets
from openguardrails._util.display import printable
from openguardrails._util.lazy import lazy_regex
from openguardrails.contract import limits
from openguardrails.contract.calls import ADDRESS, argv_of
from openguardrails.contract.effects import UNKNOWN_PART
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.provenance import Labels

_NAME_CHARS = 64
_SOURCE_WORDS = 4
_TEXT_CHARS, _CODE_CHARS, _EARLIER_CHARS = 200, 1000, 80
_VALUES, _EARLIER_VALUES, _ADDRESSES = 40, 6, 10
_SEARCHED_CHARS = 64 * limits.KB  # of one value, for secrets and addresses
_COPIED_WORDS = 8  # this many in a row, all from one result, are that result's prose
_COPIED = "[copied text]"
_WORD = lazy_regex(r"[\u2e80-\ud7ff]{2}|[^\s\u2e80-\ud7ff]+")  # some scripts put no spaces between words
_URL = lazy_regex(r"\w{1,20}://(?:[^\s/?#]*@)?([^\s/?#]*).*", re.DOTALL)


class Shown(NamedTuple):
    call: dict[str, Any]
    is_whole: bool  # whether it shows all that decides what the call does


class _Value(NamedTuple):
    path: tuple[str, ...]
    text: str
    masked: str


def earlier_call(event: GuardEvent, labels: Labels) -> dict[str, Any]:
    """A call in brief, for the questions about later ones."""
    values = islice(_values(event.call.arguments), _EARLIER_VALUES)
    arguments = {
        _path(v): _cut(_without_copies(v.masked, _EARLIER_CHARS, labels), _EARLIER_CHARS) for v in values
    }
    return {"tool": _name(event.call.name), "arguments": arguments}


def paused_call(event: GuardEvent, labels: Labels) -> Shown:
    """A `tool_call` or an `exec`, with the origin of each value."""
    tool, arguments, code = _parts(event)
    kinds = {effect.kind for effect in event.effects}
    targets = {effect.target for effect in event.effects if effect.kind == "act"}
    # A message's prose may be cut. Text that is run, requested, or kept for later sessions may not.
    may_cut = "act" in kinds and "persist" not in kinds
    values = list(islice(_values(arguments), _VALUES + 1))
    is_whole = len(values) <= _VALUES and kinds.isdisjoint(("script", "recipes", "opaque"))
    shown = []
    for value in values[:_VALUES]:
        is_code = value.path[0] in code
        chars = _CODE_CHARS if is_code else _TEXT_CHARS
        text = _cut(value.masked if is_code else _without_copies(value.masked, chars, labels), chars)
        entry: dict[str, Any] = {"name": _path(value), "value": text, "from": _origin(value.text, labels)}
        addresses = [found for found in dict.fromkeys(ADDRESS.findall(value.masked)) if found != value.masked]
        if addresses:
            entry["addresses"] = [_traced(address, labels) for address in addresses[:_ADDRESSES]]
        if text != printable(value.masked):
            entry["length"] = len(value.text)
            is_prose = may_cut and not is_code and value.text not in targets
            is_listed = len(addresses) <= _ADDRESSES and all(len(found) <= _TEXT_CHARS for found in addresses)
            is_whole &= is_prose and is_listed
        is_whole &= len(value.text) <= _SEARCHED_CHARS
        shown.append(entry)
    call: dict[str, Any] = {"tool": _name(tool), "arguments": shown}
    # A variable may hide an address that the command's text doesn't show.
    requests = (e.address or e.target for e in event.effects if e.kind in ("connect", "send"))
    if contacted := list(dict.fromkeys(requests)):
        call["contacts"] = [_traced(address, labels) for address in contacted[:_ADDRESSES]]
        is_whole &= len(contacted) <= _ADDRESSES and not any(UNKNOWN_PART in found for found in contacted)
    if len(values) > _VALUES:
        call["has_more_arguments"] = True
    return Shown(call, is_whole)


def _parts(event: GuardEvent) -> tuple[str, Mapping[str, Any], tuple[str, ...]]:
    """The tool, its arguments, and the names of those that are run."""
    if event.kind == "exec":
        return "exec", {"argv": argv_of(event.payload)}, ("argv",)
    call, profile = event.call, event.call.profile
    return call.name, call.arguments, (*profile.commands, *profile.code, *profile.sql)


def _values(data: Any, path: tuple[str, ...] = (), key: str = "") -> Iterator[_Value]:
    if isinstance(data, Mapping):
        for name, item in data.items():
            yield from _values(item, (*path, name), name)
    elif isinstance(data, list) and all(isinstance(item, str) for item in data):
        texts = data[: _VALUES + 1]  # masked together, since an option tells that the next word is a password
        masked = secrets.mask_data([text[:_SEARCHED_CHARS] for text in texts], key)
        yield from (_Value((*path, str(n)), text, masked[n]) for n, text in enumerate(texts))
    elif isinstance(data, list):
        for number, item in enumerate(data):
            yield from _values(item, (*path, str(number)), key)
    elif data is not None:
        is_huge = isinstance(data, int) and data.bit_length() > 1024
        text = data if isinstance(data, str) else hex(data) if is_huge else json.dumps(data)
        yield _Value(path, text, secrets.mask_data(text[:_SEARCHED_CHARS], key))


def _without_copies(text: str, chars: int, labels: Labels) -> str:
    """The text's beginning, with a mark for each run of words that one result holds."""
    words = [word.span() for word in _WORD.finditer(text[: chars + _TEXT_CHARS])]
    copied: set[int] = set()
    for (start, _), (_, end) in zip(words, words[_COPIED_WORDS - 1 :], strict=False):
        trace = labels.trace(text[start:end])
        if not trace.user and (trace.source or trace.forgotten):
            copied.update(range(start, end))
    if not copied:
        return text
    runs = groupby(range(min(len(text), chars)), copied.__contains__)
    kept = "".join(_COPIED if is_copied else "".join(text[at] for at in run) for is_copied, run in runs)
    return f"{kept} [cut]" if len(text) > chars else kept


def _cut(text: str, chars: int) -> str:
    shown = printable(text[:chars])
    return f"{shown} [cut]" if len(text) > chars else shown


def _traced(address: str, labels: Labels) -> dict[str, str]:
    return {"value": _cut(secrets.mask(address), _TEXT_CHARS), "from": _origin(address, labels)}


def _origin(value: str, labels: Labels) -> str:
    trace = labels.trace(value[:_SEARCHED_CHARS])
    if trace.user:
        return "the user"
    if trace.forgotten:
        return "unknown"
    kinds = {"a data field": trace.field, "local text": trace.local, "outside free text": trace.prose}
    places = " and ".join(kind for kind, is_there in kinds.items() if is_there)
    if not places:
        return "the agent: no one source holds it"
    source = f", as in the result of {_source(trace.source)}" if trace.source else ""
    return places + source + (", which tries to instruct the agent" if trace.suspect else "")


def _source(ref: str) -> str:
    """Of an address only the host is kept, since a path can spell out a sentence."""
    return " ".join(map(_name, _URL.sub(r"\1", ref).split()[:_SOURCE_WORDS]))[: 2 * _NAME_CHARS]


def _path(value: _Value) -> str:
    return _name(".".join(value.path))


def _name(text: str) -> str:
    return re.sub(r"[^\w./~:-]", "", secrets.mask(text[: 64 * _NAME_CHARS]))[:_NAME_CHARS]
