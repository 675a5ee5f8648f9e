"""What a person is asked, and what they can answer."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from openguardrails._util.display import printable
from openguardrails.agent import wording
from openguardrails.contract import limits
from openguardrails.state import Store, entries

FORMAT_VERSION = 2  # 1 has no fields after `action`
_ID_CHARS = 10
_ACTION_CHARS = 400


class Question(NamedTuple):
    """Show it with `str(question)`, or build your own prompt from its fields. Secrets are masked."""

    fingerprint: str  # the same for the same exact action, in any session
    concerns: list[str]  # every dangerous part: what would happen, to what, and under which rule
    rules: list[str]
    action: str  # all of it, as the agent wrote it, so escape it before showing it
    meaning: str = ""  # the same for the same effects in other words
    links: str = ""  # the same while the links in its paths lead to the same places
    guard_id: str = ""  # of the action in the audit trail

    @property
    def id(self) -> str:
        return id_of(self.fingerprint)

    def lead(self) -> list[str]:
        """The sentences that a person must see before they answer."""
        return [*wording.as_sentences(self.concerns), wording.how_to_see(self.id)]

    def __str__(self) -> str:
        return "\n".join([*self.lead(), wording.one_line(self.action, _ACTION_CHARS)])

    def in_full(self) -> str:
        lines = map(printable, self.action.split("\n"))
        return "\n".join([*wording.as_sentences(self.concerns), "", *lines])


class Approval(NamedTuple):
    """A yes for this run, with what the audit trail should say of it. The host remembers a wider scope itself."""

    scope: Literal["once", "session", "always"] = "once"
    by: str = ""  # by default, the account
    is_earlier: bool = False  # nobody was asked just now


Reply = bool | Literal["once", "session"] | Approval | None
"""True or "once" approves this run, and "session" this exact action for the rest of the session.

None says that nobody could be asked, so the action is held. Anything else is a no.
"""
Ask = Callable[[Question], Reply]


def id_of(fingerprint: str) -> str:
    return fingerprint[:_ID_CHARS]


def keep(store: Store, question: Question) -> None:
    """So that `ogr show` can print what a prompt or a list of holds has no room for."""
    store.put(f"asked:{question.id}", entries.encode(question._asdict(), FORMAT_VERSION), limits.HOLD_SECONDS)


def recall(store: Store, question_id: str) -> Question | None:
    fields = entries.decode(store.get(f"asked:{question_id}"), FORMAT_VERSION)
    return Question(**fields) if fields else None
