"""What is stored of a session's files: those that it made, and those that the user asked to delete.

Losing either entry only means that more is asked about.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import TypeVar

from openguardrails.contract import limits
from openguardrails.contract.losses import Authorship, Made, MadeFolder
from openguardrails.provenance.intent import deletions
from openguardrails.state import Store, entries

FORMAT_VERSION = 1
_MOST_DELETIONS = 200

T = TypeVar("T")


class SessionFiles:
    def __init__(self, store: Store, salt: int) -> None:
        self._store, self._salt = store, salt
        self.keys = self._made_key, self._deletions_key = f"made:{salt:x}", f"deletions:{salt:x}"

    def made(self) -> Made:
        return _decode(self._store.get(self._made_key))

    def add(self, new: Made) -> None:
        def change(stored: bytes | None) -> bytes:
            old = _decode(stored)
            files = _latest({**old.files, **new.files}, limits.MADE_FILES)
            folders = _latest({**old.folders, **new.folders}, limits.MADE_FOLDERS)
            return entries.encode({"files": files, "folders": folders}, FORMAT_VERSION)

        self._store.update(self._made_key, change, limits.CONTENT_SECONDS)

    def user_said(self, text: str, message: int, *, is_consent: bool) -> None:
        """A request holds until the user's next message, unless that is a plain yes."""
        prints = deletions.prints_of(deletions.asked_for(text), self._salt)[:_MOST_DELETIONS]
        if prints := prints or (self._deletions(message - 1) if is_consent else []):
            entry = entries.encode({"message": message, "paths": prints}, FORMAT_VERSION)
            self._store.put(self._deletions_key, entry, limits.RECENT_SECONDS)

    def asked_to_delete(self, spellings: Iterable[str], message: int) -> bool:
        asked = set(self._deletions(message))
        return bool(asked) and not asked.isdisjoint(deletions.prints_of(spellings, self._salt))

    def _deletions(self, message: int) -> list[int]:
        fields = entries.decode(self._store.get(self._deletions_key), FORMAT_VERSION)
        return fields["paths"] if fields.get("message") == message else []


@lru_cache(maxsize=4)  # most calls find it as the previous one did
def _decode(stored: bytes | None) -> Made:
    fields = entries.decode(stored, FORMAT_VERSION)
    return Made(
        {
            version: Authorship(sure, tuple(bases), content)
            for version, (sure, bases, content) in fields.get("files", {}).items()
        },
        {path: MadeFolder(*folder) for path, folder in fields.get("folders", {}).items()},
    )


def _latest(items: dict[str, T], most: int) -> dict[str, T]:
    return dict(islice(items.items(), max(0, len(items) - most), None))
