"""Record what each session reads.

A session has a small head, which is read for every event, and one chunk of fingerprints for each
message or result. A subagent's head only points at its parent's, so labels pass both ways at once.
"""

import json
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from operator import or_
from typing import Any

from openguardrails._util.recent import Recent
from openguardrails.contract import environment, limits
from openguardrails.contract.errors import StoreError
from openguardrails.contract.provenance import Provenance
from openguardrails.provenance import intent, labels
from openguardrails.provenance.labels import Index, Labels
from openguardrails.provenance.lexicon import ANY, BITS, SOMETHING
from openguardrails.provenance.orders import orders
from openguardrails.provenance.passages import scalars
from openguardrails.provenance.words import words
from openguardrails.state import Store

FORMAT_VERSION = 1
Head = dict[str, Any]
_FIELD_WORDS = 5
# A record that a tool prints as plain text, such as `owner: ann@example.com | ...`
_LABELLED_ADDRESS = re.compile(
    r"(?m)(?:^|[|;\t*] ?)\w{1,20} ?[:=] ?([\w.+-]{1,64}@[\w.-]{1,100}) *(?=$|[|;\t])"
)
_SHORT_CHARS = 4 * limits.KB


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._parsed: Recent[str, tuple[bytes | None, Labels | str]] = Recent(limits.SESSIONS_IN_MEMORY)
        self._indexes: Recent[int, Index] = Recent(limits.INDEXES_IN_MEMORY)
        self._proposals: Recent[str, str] = Recent(limits.SESSIONS_IN_MEMORY)

    def labels(self, session: str, hops: int = 8) -> Labels:
        """The labels as stored right now."""
        stored = self._store.get(f"session:{session}")
        parsed = self._parsed.get(session)
        if parsed is None or parsed[0] != stored:
            head = _decode(stored)
            parsed = (
                stored,
                head["parent"] if "parent" in head and hops else Labels(session, head, self._index),
            )
            self._parsed.put(session, parsed)
        return self.labels(parsed[1], hops - 1) if isinstance(parsed[1], str) else parsed[1]

    def sessions(self) -> list[Labels]:
        heads = self._store.scan("session:")
        names = (key.removeprefix("session:") for key, head in heads.items() if "parent" not in _decode(head))
        return [self.labels(name) for name in names]

    def user_said(self, session: str, text: str) -> None:
        found = words(text)
        asked = intent.requested(text, found)
        proposal = self._proposals.pop(session) or ""
        if intent.agrees(text, proposal):  # to what the agent asked, and not to all that it quoted
            found |= words(intent.asked_in(proposal))
            asked = intent.requested(proposal, found | words(proposal)) | SOMETHING
        self._record(session, Provenance("user", "trusted"), {labels.USER: found}, asked)

    def agent_said(self, session: str, text: str) -> None:
        self._proposals.put(session, text[-4 * limits.KB :])

    def read(self, session: str, source: Provenance, result: Any, arguments: Any = None) -> None:
        """Label a result. An echo of the call's own arguments vouches for nothing."""
        structured = source.source in ("mcp", "tool_result") and source.trust != "trusted"
        free = {"trusted": labels.USER, "unverified": labels.LOCAL, "untrusted": labels.PROSE}[source.trust]
        if "executable_intent" in source.taint_tags and source.trust != "trusted":
            free = labels.PROSE | labels.SUSPECT
        texts = set(scalars(result, structured=structured))
        short = {text for text in texts if structured and text.count(" ") < _FIELD_WORDS and "\n" not in text}
        fields = {text for text in short if text.count(" ") < 2 or not any(orders(text))}
        prose = "\n\n".join(texts - fields)
        fields.update(_LABELLED_ADDRESS.findall(prose) if structured and len(texts) == 1 else ())
        whole = words(prose, every_script=len(prose) < _SHORT_CHARS)
        passages: dict[int, list[str]] = {}
        for text in (texts - fields if structured else [prose]) if free != labels.USER else ():
            for acts, passage in orders(text):
                acts &= ANY if structured else ~BITS["visit"]  # the web is full of links to follow
                passages.setdefault(acts, []).append(passage)
        groups = {labels.FIELD: words(" ".join(fields)), free: whole}
        for acts, ordering in passages.items():
            text = "\n".join(ordering)
            is_short = min(map(len, ordering)) < _SHORT_CHARS
            groups[free | acts << labels.URGED_SHIFT] = (
                whole if text is prose else words(text, every_script=is_short)
            )
        echo = words(" ".join(scalars(arguments, structured=False))[: 64 * limits.KB])
        if prose and any(found == whole for flags, found in groups.items() if flags > free):
            del groups[free]
        kept = {flags: found if flags & labels.PROSE else found - echo for flags, found in groups.items()}
        self._record(session, source, kept, urged=reduce(or_, passages, 0))

    def downloaded(self, session: str, files: Mapping[str, str]) -> None:
        """Remember the URL that each path was saved from. When too many, their folders stand for them."""

        def change(head: Head) -> None:
            known = head.get("downloads", {}) | {path: url[:300] for path, url in files.items()}
            while len(known) > limits.SESSION_DOWNLOADS:
                deepest = max(path.count("/") for path in known)
                known = {
                    os.path.dirname(p) if p.count("/") == deepest else p: url for p, url in known.items()
                }
            head["downloads"] = known

        self._change(session, change)

    def trust_downloads(self, session: str, urls: set[str]) -> None:
        def change(head: Head) -> None:
            head["downloads"] = {
                path: url for path, url in head.get("downloads", {}).items() if url not in urls
            }

        self._change(session, change)

    def link(self, child: str, parent: str) -> None:
        """Make two sessions share their labels from now on."""
        own, root = self.labels(child), self.labels(parent).session
        if own.session == root:
            return

        def adopt(head: Head) -> None:
            for source in own.provenance:
                _add_source(head, source)
                head["lost"] = sorted({*head.get("lost", ()), source.trust} - {"trusted"})
            head["downloads"] = own.downloads | head.get("downloads", {})

        self._change(root, adopt)
        pointer = json.dumps({"v": FORMAT_VERSION, "parent": root}).encode()
        self._store.update(f"session:{own.session}", lambda _: pointer, limits.SESSION_SECONDS)

    def taint(self, session: str, sources: Iterable[Provenance], downloads: Mapping[str, str]) -> None:
        """Count these as read and downloaded, though their text is unknown."""

        def change(head: Head) -> None:
            for source in sources:
                _add_source(head, source)
            head["downloads"] = {**downloads, **head.get("downloads", {})}

        self._change(session, change)

    def clear(self, session: str) -> bool:
        """Forget all that a session has read. Returns whether there was anything to forget."""
        environment.require_person()
        key = f"session:{self.labels(session).session}"
        head = _decode(self._store.get(key))
        self._store.update(key, lambda _: None, 0)
        for number in range(head.get("count", 0)):
            self._store.update(labels.chunk_key(head["salt"], number), lambda _: None, 0)
        return bool(head)

    def _index(self, salt: int) -> Index:
        index = self._indexes.get(salt) or Index(self._store, salt)
        self._indexes.put(salt, index)
        size = 0
        for other, kept in reversed(self._indexes.items()):
            size += kept.size
            if size > limits.INDEXED_WORDS and kept is not index:
                self._indexes.pop(other)
        return index

    def _record(
        self,
        session: str,
        source: Provenance,
        groups: dict[int, set[bytes]],
        asked: int | None = None,
        urged: int = 0,
    ) -> None:
        size = 64 + 8 * sum(map(len, groups.values()))
        number: int | None = None

        def change(head: Head) -> None:
            nonlocal number
            _add_source(head, source)
            head["urged"] = head.get("urged", 0) | urged
            if asked is not None:
                head["asked"] = head.get("asked", 0) | asked
            used = head["bytes"].get(source.trust, 0) + size
            number = head["count"] if used <= limits.CONTENT_BYTES_PER_TRUST else None
            if number is None:
                head["lost"] = sorted({*head.get("lost", ()), source.trust} - {"trusted"})
                head["count"] = head["count"] or 1
            else:
                head["bytes"][source.trust], head["count"] = used, number + 1

        salt = self._change(session, change)["salt"]
        if number is not None:
            chunk = labels.pack(source.ref or source.source, groups, salt)
            self._store.put(labels.chunk_key(salt, number), chunk, limits.CONTENT_SECONDS)

    def _change(self, session: str, change: Callable[[Head], None]) -> Head:
        head: Head = {}

        def apply(stored: bytes | None) -> bytes:
            nonlocal head
            head = _decode(stored) or _new_head()
            if "parent" not in head:
                change(head)
            return json.dumps(head).encode()

        self._store.update(f"session:{session}", apply, limits.SESSION_SECONDS)
        return self._change(head["parent"], change) if "parent" in head else head


def _new_head() -> Head:
    salt = int.from_bytes(os.urandom(8))
    return {"v": FORMAT_VERSION, "salt": salt, "started": time.time(), "count": 0, "bytes": {}, "sources": []}


def _decode(stored: bytes | None) -> Head:
    head: Head = json.loads(stored) if stored else {}
    if head.get("v", FORMAT_VERSION) > FORMAT_VERSION:
        raise StoreError("this session's labels were written by a newer OpenGuardrails; upgrade this one")
    return head


def _add_source(head: Head, source: Provenance) -> None:
    """Keep the latest source of each kind, and a few more untrusted ones for people to look at."""
    entry = {**vars(source), "taint_tags": list(source.taint_tags)}
    sources = [known for known in head["sources"] if known != entry] + [entry]
    latest = {_kind(known): known for known in sources}.values()
    recent = [known for known in sources if known["trust"] == "untrusted"][-limits.SESSION_SOURCES :]
    head["sources"] = [known for known in sources if known in latest or known in recent]


def _kind(entry: Mapping[str, Any]) -> tuple[str, ...]:
    tags: Iterable[str] = entry["taint_tags"]
    return entry["source"], entry["trust"], *tags
