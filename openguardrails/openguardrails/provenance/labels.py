"""A session's labels at one moment."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import lru_cache

from openguardrails.contract import limits
from openguardrails.contract.frozen import FrozenDict, FrozenList
from openguardrails.contract.losses import Made
from openguardrails.contract.provenance import Act, Provenance, Source, Trace, Trust
from openguardrails.provenance.files import SessionFiles
from openguardrails.provenance.indexing.head import Head, Turn
from openguardrails.provenance.indexing.index import Index
from openguardrails.provenance.indexing.shelves import VERSION_1
from openguardrails.provenance.lexicon import acts_in
from openguardrails.provenance.words import words
from openguardrails.state import Store


class Labels:
    """Read-only. `session` is the session that owns the labels, which for a subagent is its parent."""

    def __init__(
        self, session: str, head: Head | None, index: Callable[[Head], Index], store: Store, now: float
    ) -> None:
        self.session = session
        self.started = max(head.started, now - limits.WORK_SECONDS) if head else None
        self._head = head = head or Head(salt=0, started=now)
        self._index, self._store = index, store
        self.provenance = FrozenList(
            _provenance(reading.source, reading.trust, reading.ref, reading.tags) for reading in head.readings
        )
        self.downloads: dict[str, str] = FrozenDict({path: one.url for path, one in head.downloads.items()})
        self.stored = head.stored
        self.is_delegated = bool(head.delegated)
        self.hears_user, self._orders_since, self._now = True, 0.0, now

    def without_user(self) -> "Labels":
        """For a host that never shows the user's words, nor where one conversation ends."""
        labels = copy(self)
        labels.hears_user, labels._orders_since = False, self._now - limits.UNHEARD_ORDER_SECONDS
        return labels

    def requested(self, act: Act) -> bool:
        """Whether the user may have asked for this kind of act. "other" stands for anything but information."""
        return self._head.requested is None or act in self._head.requested

    def was_ordered(self, act: Act) -> bool:
        """Whether anything that the session has read lately orders this kind of act."""
        return self._head.ordered.get(act, -1) >= self._orders_since

    def asked_to_delete(self, spellings: Iterable[str]) -> bool:
        """Whether the user's latest request was to delete a path that is written in one of these ways."""
        return SessionFiles(self._store, self._head.salt).asked_to_delete(spellings, self._head.messages)

    def made(self) -> Made:
        """The files and folders that the session is known to have made."""
        return SessionFiles(self._store, self._head.salt).made()

    def trace(self, value: str) -> Trace:
        """Where all the words of the value were seen.

        Old content that was forgotten counts for nothing. Recent content may have held any value.
        """
        if not self.stored:
            return Trace()
        index = self._index(self._head)
        trace = index.trace(words(value))
        if self._head.prohibited:
            trace = trace._replace(prohibited=trace.prohibited | acts_in(self._head.prohibited))
        for turn in () if trace.user else self._head.turns:
            if lost := self._lost_trusts(turn, index):
                trace = _as_if_read_in(turn, trace, is_untrusted="untrusted" in lost)
        return trace

    def _lost_trusts(self, turn: Turn, index: Index) -> set[str]:
        lost = set(turn.untracked)
        for shelf, first in turn.first_chunks.items():
            if self._head.shelves[shelf].first > first or index.lacks(shelf, first):
                lost |= {entry.trust for entry in self.provenance} if shelf == VERSION_1 else {shelf}
        return lost - {"trusted"}


def _as_if_read_in(turn: Turn, trace: Trace, *, is_untrusted: bool) -> Trace:
    trace = trace._replace(ordered=trace.ordered | acts_in(turn.ordered))
    if is_untrusted:
        forgotten = trace.forgotten or not trace.prose
        return trace._replace(prose=True, suspect=trace.suspect or turn.suspect, forgotten=forgotten)
    return trace if trace.prose else trace._replace(local=True)  # local text would excuse untrusted text


@lru_cache(maxsize=limits.SESSIONS_IN_MEMORY)
def _provenance(source: Source, trust: Trust, ref: str | None, tags: tuple[str, ...]) -> Provenance:
    return Provenance(source, trust, ref, list(tags))
