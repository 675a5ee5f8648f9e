"""Record what each session reads. All of it is in the store, so every process judges alike.

A session has a head, a record of the user's words, the agent's last question, and a chunk for each result.
"""

import time
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from openguardrails._util.recent import Recent
from openguardrails.contract import environment, limits
from openguardrails.contract.provenance import Provenance
from openguardrails.provenance.files import SessionFiles
from openguardrails.provenance.indexing import chunks, typed
from openguardrails.provenance.indexing.chunks import Label
from openguardrails.provenance.indexing.downloads import Download, within_limit
from openguardrails.provenance.indexing.head import Head, Link, decode, encode, new_head
from openguardrails.provenance.indexing.index import Index
from openguardrails.provenance.indexing.shelves import VERSION_1, chunk_key
from openguardrails.provenance.intent import messages, questions
from openguardrails.provenance.labels import Labels
from openguardrails.provenance.overlay import overlay_session
from openguardrails.provenance.segmenting.reading import labelled_words
from openguardrails.provenance.words import words
from openguardrails.state import DROPPED, Store

_AGEING_SECONDS = 60  # how often a head that hasn't changed is aged again
_CHUNK_OVERHEAD_BYTES = 64
_URL_CHARS = 300
_USER = Provenance("user", "trusted")


class _Parsed(NamedTuple):
    stored: bytes | None
    time: float
    record: Head | Link | None
    labels: Labels


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._parsed: Recent[str, _Parsed] = Recent(limits.SESSIONS_IN_MEMORY)
        # Each session's parent, and when that link was renewed.
        self._links: Recent[str, tuple[str, float]] = Recent(limits.SESSIONS_IN_MEMORY)
        self._indexes: Recent[int, Index] = Recent(limits.INDEXES_IN_MEMORY)

    def labels(self, session: str, hops: int = 8) -> Labels:
        """The labels as stored right now."""
        return self._load(session, hops).labels

    def sessions(self) -> list[Labels]:
        """The labels of every session, the oldest first."""
        now = time.time()
        records = {key: decode(stored, now) for key, stored in self._store.scan("session:").items()}
        starts = sorted((head.started, key) for key, head in records.items() if isinstance(head, Head))
        return [self.labels(key.removeprefix("session:")) for _, key in starts]

    def user_said(self, session: str, text: str) -> None:
        head, end = self._head(session), limits.MESSAGE_CHARS // 2
        if len(text) > limits.MESSAGE_CHARS:
            self._shelve(session, _USER, {Label("user"): words(text)})
            text = f"{text[:end]}\n{text[-end:]}"
        message = messages.understand(text, self._take_question(session, head.salt), head.salt)

        def add_words(stored: bytes | None) -> bytes:
            known = typed.decode(stored) or dict(earlier)
            typed.add(known, message.words)
            return typed.encode(known)

        def change(head: Head, now: float) -> None:
            head.add_source(_USER, now)
            head.add_message(message.requested, message.prohibited, message.named, now)
            head.delegated = now if message.delegates else head.delegated

        earlier = {} if head.messages else self._typed_in_version_1(head)
        self._store.update(typed.key(head.salt), add_words, limits.SESSION_SECONDS)
        self.files(session).user_said(text, head.messages + 1, is_consent=message.is_consent)
        self._change(session, change)  # last, since it tells readers to fetch the words again

    def agent_said(self, session: str, text: str) -> None:
        """Keep what a "yes" would agree to."""
        key = f"question:{session}"
        if text.strip():
            salt = self._head(session).salt
            self._store.put(
                key, questions.encode(questions.question_in(text, salt), salt), limits.QUESTION_SECONDS
            )
        elif self._store.get(key):
            self._delete([key])

    def read(
        self,
        session: str,
        source: Provenance,
        result: Any,
        arguments: Any = None,
        *,
        is_pointed_at: Callable[[], bool] = lambda: False,
    ) -> None:
        """Label a result. `is_pointed_at` tells whether the user named its page or file, if that matters."""
        self._shelve(session, source, labelled_words(source, result, arguments, is_pointed_at=is_pointed_at))

    def vouch(self, session: str, values: Iterable[str]) -> None:
        """A person approved these, so they count as the user's own."""
        self._shelve(session, _USER, {Label("user"): words(" ".join(values))})

    def files(self, session: str) -> SessionFiles:
        return SessionFiles(self._store, self._head(session).salt)

    def downloaded(self, session: str, files: Mapping[str, str]) -> None:
        """Remember the URL that each path was saved from."""

        def change(head: Head, now: float) -> None:
            head.downloads = within_limit(head.downloads | _downloads(files, now), now)

        self._change(session, change)

    def trust_downloads(self, session: str, urls: set[str]) -> None:
        def change(head: Head, now: float) -> None:
            head.downloads = {path: saved for path, saved in head.downloads.items() if saved.url not in urls}

        self._change(session, change)

    def link(self, child: str, parent: str) -> None:
        """Make two sessions share their labels from now on."""
        own, root = self._load(child), self.labels(parent).session
        if own.labels.session == root:
            return

        def adopt(head: Head, now: float) -> None:
            for source in own.labels.provenance:
                head.add_source(source, now)
                head.add_untracked(source, now)
            if isinstance(own.record, Head):
                head.downloads = within_limit(own.record.downloads | head.downloads, now)

        self._change(root, adopt)
        link = encode(Link(root))
        self._store.update(f"session:{own.labels.session}", lambda _: link, limits.SESSION_SECONDS)

    def taint(self, session: str, sources: Iterable[Provenance], downloads: Mapping[str, str]) -> None:
        """Count these as read and downloaded, though their text is unknown."""
        listed = list(sources)  # a change may run more than once

        def change(head: Head, now: float) -> None:
            for source in listed:
                head.add_source(source, now)
            head.downloads = within_limit(_downloads(downloads, now) | head.downloads, now)

        self._change(session, change)

    def clear(self, session: str) -> bool:
        """Forget all that a session has read. Returns whether there was anything to forget."""
        environment.require_person()
        _, _, head, labels = self._load(session)
        if not isinstance(head, Head):
            return False
        self.clear(overlay_session(labels))
        self._delete([f"session:{labels.session}", f"question:{session}", typed.key(head.salt)])
        self._delete(SessionFiles(self._store, head.salt).keys)
        for name, shelf in head.shelves.items():
            self._delete(chunk_key(head.salt, name, number) for number in range(shelf.first, shelf.end))
        return True

    def _linked(self, session: str) -> str:
        """A link never changes, so for a while after it was renewed it needn't be read or written again."""
        parent, renewed = self._links.get(session) or (session, 0)
        return parent if abs(time.time() - renewed) <= _AGEING_SECONDS else session

    def _load(self, session: str, hops: int = 8) -> _Parsed:
        session = self._linked(session)
        stored, now = self._store.get(f"session:{session}"), time.time()
        if stored == DROPPED:
            self._change(session, lambda head, now: None)
            return self._load(session, hops)
        parsed = self._parsed.get(session)
        if parsed is None or parsed.stored != stored or abs(now - parsed.time) > _AGEING_SECONDS:
            parsed = self._remember(session, stored, decode(stored, now) if stored else None, now)
        if isinstance(parsed.record, Link) and hops:
            return self._load(parsed.record.parent, hops - 1)
        return parsed

    def _remember(
        self, session: str, stored: bytes | None, record: Head | Link | None, now: float
    ) -> _Parsed:
        labels = Labels(session, record if isinstance(record, Head) else None, self._index, self._store, now)
        parsed = _Parsed(stored, now, record, labels)
        self._parsed.put(session, parsed)
        return parsed

    def _head(self, session: str) -> Head:
        """The session's head, which is made if there is none. It is only for reading."""
        record = self._load(session).record
        return record if isinstance(record, Head) else self._change(session, lambda head, now: None)

    def _change(self, session: str, change: Callable[[Head, float], None]) -> Head:
        session, now = self._linked(session), time.time()
        record: Head | Link = Link(session)

        def apply(stored: bytes | None) -> bytes:
            nonlocal record
            record = new_head(now) if stored is None else decode(stored, now)
            if isinstance(record, Head):
                change(record, now)
            return encode(record)

        stored = self._store.update(f"session:{session}", apply, limits.SESSION_SECONDS)
        self._remember(session, stored, record, now)
        if isinstance(record, Head):
            return record
        self._links.put(session, (record.parent, now))
        return self._change(record.parent, change)

    def _shelve(self, session: str, source: Provenance, groups: dict[Label, set[bytes]]) -> None:
        size = _CHUNK_OVERHEAD_BYTES + chunks.FINGERPRINT_BYTES * sum(map(len, groups.values()))
        ordered = reduce(or_, (label.ordered for label in groups))
        forgotten = range(0)

        def change(head: Head, now: float) -> None:
            nonlocal forgotten
            head.add_source(source, now)
            forgotten = head.add_chunk(source, size, ordered, now)

        head = self._change(session, change)
        key = chunk_key(head.salt, source.trust, head.shelves[source.trust].end - 1)
        self._store.put(
            key, chunks.pack(source.ref or source.source, groups, head.salt), limits.CONTENT_SECONDS
        )
        self._delete(chunk_key(head.salt, source.trust, number) for number in forgotten)

    def _take_question(self, session: str, salt: int) -> questions.Question:
        """A question is answered once."""
        key = f"question:{session}"
        if stored := self._store.get(key):
            self._delete([key])
        return questions.decode(stored, salt)

    def _typed_in_version_1(self, head: Head) -> typed.Typed:
        """That format kept the user's words in chunks, which expire."""
        shelf = head.shelves.get(VERSION_1)
        keys = [chunk_key(head.salt, VERSION_1, n) for n in range(shelf.first, shelf.end)] if shelf else []
        found = map(chunks.unpack, filter(None, self._store.get_many(keys) if keys else ()))
        groups = (group for chunk in found if chunk.source == _USER.source for group in chunk.groups)
        return {word: typed.GIVEN for _, prints in groups for word in memoryview(prints).cast("Q")}

    def _index(self, head: Head) -> Index:
        """The session's index, up to date. Those used longest ago make room for it."""
        index = self._indexes.get(head.salt) or Index(self._store, head.salt)
        self._indexes.put(head.salt, index)
        index.catch_up(head)
        size = 0
        for salt, kept in reversed(self._indexes.items()):
            size += kept.size
            if size > limits.INDEXED_WORDS and kept is not index:
                self._indexes.pop(salt)
        return index

    def _delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._store.update(key, lambda _: None, 0)


def _downloads(files: Mapping[str, str], now: float) -> dict[str, Download]:
    return {path: Download(url[:_URL_CHARS], now) for path, url in files.items()}
