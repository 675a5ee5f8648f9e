"""The small record of a session that is read for every event, and how it ages.

A chat may last for years, so everything here is bounded, and whatever affects a verdict has a date.
"""

import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from openguardrails._util.json_text import dumps, loads
from openguardrails.contract import limits
from openguardrails.contract.errors import StoreError
from openguardrails.contract.provenance import Act, Provenance, Source, Trust
from openguardrails.provenance.indexing.downloads import Download
from openguardrails.provenance.indexing.shelves import VERSION_1, Batch, Shelf
from openguardrails.provenance.lexicon import ANY, acts_in
from openguardrails.state import DROPPED

FORMAT_VERSION = 2
_INSTRUCTS = "executable_intent"


class Reading(NamedTuple):
    """A source, and when the session last read it."""

    source: Source
    trust: Trust
    ref: str | None
    tags: tuple[str, ...]
    time: float

    @property
    def kind(self) -> tuple[str, ...]:
        return self.source, self.trust, *self.tags

    def aged(self, now: float) -> "Reading":
        """Once its text has expired, a source no longer taints, though it is never trusted either."""
        if self.trust == "untrusted" and now - self.time > limits.CONTENT_SECONDS:
            return self._replace(trust="unverified", tags=())
        if _INSTRUCTS in self.tags and now - self.time > limits.ORDER_SECONDS:
            return self._replace(tags=tuple(tag for tag in self.tags if tag != _INSTRUCTS))
        return self


@dataclass
class Turn:
    """What was read between two of the user's messages. It is what we assume if those chunks are lost."""

    opened: float
    first_chunks: dict[str, int] = field(default_factory=dict)  # by shelf
    ordered: int = 0
    suspect: bool = False
    untracked: list[str] = field(default_factory=list)  # trusts of content that has no chunks here


@dataclass
class Head:
    salt: int
    started: float
    stored: int = 0  # messages and results, ever
    messages: int = 0  # the user's, ever
    readings: list[Reading] = field(default_factory=list)
    shelves: dict[str, Shelf] = field(default_factory=dict)
    turns: list[Turn] = field(default_factory=list)
    requested: dict[Act, float] | None = None  # when each act was last asked for; None until the user speaks
    prohibited: int = 0  # the acts that the user ruled out altogether
    delegated: float = 0  # when the user last said to do what some text says
    ordered: dict[Act, float] = field(default_factory=dict)  # when content last ordered each act
    downloads: dict[str, Download] = field(default_factory=dict)

    def add_source(self, source: Provenance, now: float) -> None:
        """Keep the latest source of each kind, and a few more untrusted ones for people to look at."""
        new = Reading(source.source, source.trust, source.ref, tuple(source.taint_tags), now)
        readings = [known for known in self.readings if known.ref != new.ref or known.kind != new.kind]
        readings.append(new)
        latest = {known.kind: known for known in readings}.values()
        recent = [known for known in readings if known.trust == "untrusted"][-limits.SESSION_SOURCES :]
        self.readings = [known for known in readings if known in recent or known in latest]

    def add_chunk(self, source: Provenance, size: int, ordered: int, now: float) -> range:
        """Shelve a chunk. Returns the numbers of those that had to make room."""
        before = self.shelves.get(source.trust, Shelf())
        after = self.shelves[source.trust] = before.with_chunk(size, now)
        self.stored += 1
        if source.trust != "trusted":
            self._note_in_turn(source, ordered, now).first_chunks.setdefault(source.trust, before.end)
            self.ordered |= dict.fromkeys(acts_in(ordered), now)
        return range(before.first, after.first)

    def add_untracked(self, source: Provenance, now: float) -> None:
        """Note content that was read, but whose words can't be looked up."""
        if source.trust != "trusted":
            turn = self._note_in_turn(source, ANY, now)
            turn.untracked = sorted({*turn.untracked, source.trust})

    def add_message(self, requested: int, prohibited: int, lifted: int, now: float) -> None:
        self.stored += 1
        self.messages += 1
        self.prohibited = self.prohibited & ~lifted | prohibited
        standing = _since(self.requested or {}, now - limits.REQUEST_SECONDS)
        standing |= dict.fromkeys(acts_in(requested), now)
        self.requested = {act: time for act, time in standing.items() if act not in acts_in(self.prohibited)}
        self.turns = [*self.turns, Turn(now)][-limits.RECENT_TURNS :]

    def age(self, now: float) -> None:
        self.readings = [reading.aged(now) for reading in self.readings]
        self.shelves = {name: shelf.unexpired(now) for name, shelf in self.shelves.items()}
        self.turns = [turn for turn in self.turns if now - turn.opened < limits.RECENT_SECONDS]
        self.delegated = self.delegated if now - self.delegated < limits.RECENT_SECONDS else 0
        self.ordered = _since(self.ordered, now - limits.ORDER_SECONDS)
        self.downloads = {
            path: saved
            for path, saved in self.downloads.items()
            if not saved.is_folder or saved.is_fresh(now)
        }

    def _note_in_turn(self, source: Provenance, ordered: int, now: float) -> Turn:
        # An agent may work for days with no message. What it has just read must still count as recent.
        if not self.turns or now - self.turns[-1].opened > limits.RECENT_SECONDS / 2:
            self.turns.append(Turn(now))
        turn = self.turns[-1]
        turn.ordered |= ordered
        turn.suspect |= _INSTRUCTS in source.taint_tags
        return turn


class Link(NamedTuple):
    """What a subagent has in place of a head, so that labels pass both ways at once."""

    parent: str


def new_head(now: float) -> Head:
    return Head(salt=int.from_bytes(os.urandom(8)), started=now)


def encode(record: Head | Link) -> bytes:
    if isinstance(record, Link):
        fields = record._asdict()
    else:
        fields = vars(record) | {"turns": [vars(turn) for turn in record.turns]}
    return dumps({"v": FORMAT_VERSION, **fields}, default=tuple)


def decode(stored: bytes, now: float) -> Head | Link:
    """The record as it stands now."""
    if stored == DROPPED:
        return _in_place_of_dropped(now)
    fields = loads(stored)
    version = fields.pop("v")
    if version > FORMAT_VERSION:
        raise StoreError("this session's labels were written by a newer OpenGuardrails; upgrade this one")
    if "parent" in fields:
        return Link(fields["parent"])
    head = _from_version_1(fields, now) if version == 1 else _from_fields(fields)
    head.age(now)
    return head


def _in_place_of_dropped(now: float) -> Head:
    """A full store gave this session up, so we can't know that it read nothing untrusted."""
    head, source = new_head(now), Provenance("retrieved", "untrusted", "content that is no longer stored")
    head.stored = 1
    head.add_source(source, now)
    head.add_untracked(source, now)
    return head


def _from_fields(fields: dict[str, Any]) -> Head:
    fields["readings"] = [
        Reading(source, trust, ref, tuple(tags), time)
        for source, trust, ref, tags, time in fields["readings"]
    ]
    fields["shelves"] = {
        name: Shelf(end, tuple(map(Batch._make, batches)))
        for name, (end, batches) in fields["shelves"].items()
    }
    fields["turns"] = [Turn(**turn) for turn in fields["turns"]]
    fields["downloads"] = {path: Download(*saved) for path, saved in fields["downloads"].items()}
    return Head(**fields)


def _from_version_1(fields: dict[str, Any], now: float) -> Head:
    """It had no dates, so all that it holds starts to age now. Its chunks stay where they are."""
    count, lost = fields["count"], fields.get("lost", [])
    head = Head(fields["salt"], fields["started"], stored=count)
    for entry in fields["sources"]:
        head.add_source(Provenance.from_wire(entry), now)
    head.shelves[VERSION_1] = Shelf(count, (Batch(0, count, sum(fields["bytes"].values()), now),))
    head.requested = dict.fromkeys(acts_in(fields["asked"]), now) if "asked" in fields else None
    head.ordered = dict.fromkeys(acts_in(fields.get("urged", 0)), now)
    head.downloads = {path: Download(url, now) for path, url in fields.get("downloads", {}).items()}
    # When full, it left the newest content untracked.
    suspect = any(_INSTRUCTS in reading.tags for reading in head.readings)
    head.turns = [Turn(now if lost else head.started, {VERSION_1: 0}, ANY, suspect, lost)]
    return head


def _since(times: dict[Act, float], oldest: float) -> dict[Act, float]:
    return {act: time for act, time in times.items() if time > oldest}
