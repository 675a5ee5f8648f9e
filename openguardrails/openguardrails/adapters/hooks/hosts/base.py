"""What a host's translator provides. It reads events and writes answers, and decides nothing."""

import json
import shlex
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from openguardrails.adapters.hooks import client
from openguardrails.adapters.hooks.events import NO_OPINION, Answer, Event, Kind, in_json
from openguardrails.agent.prompts import Piece
from openguardrails.agent.questions import Question
from openguardrails.agent.session import Session
from openguardrails.effects.hosts import catalog

BROKEN = (
    "OpenGuardrails could not run its hook, and so lets nothing through. The user can find out why with "
    "`ogr doctor`. If `ogr` is gone, install it again, and then run `ogr install` or `ogr uninstall`."
)
SCRIPT = str(Path(client.__file__).with_name("run.py"))
HOOK_SECONDS = client.LIFE_SECONDS + 20


class Host(ABC):
    name: str  # of its profile
    events: Mapping[str, Kind]
    takes_project_variables = False  # whether a project's `.env` adds to its hooks' environment
    writes_in_parallel = True  # whether it may judge a call while an earlier one has yet to write

    @property
    def title(self) -> str:
        return catalog.profiles()[self.name]["title"]

    @property
    def program(self) -> str:
        return catalog.profiles()[self.name]["program"]["names"][0]

    @cache  # noqa: B019
    def command(self, event: str) -> str:
        """The shell command of a hook."""
        run = shlex.join([sys.executable, "-I", "-S", SCRIPT, self.name, event])
        return f"{run} || {self.if_broken(self.events[event])}"

    def if_broken(self, kind: Kind) -> str:
        """Shell code for when the client is missing or dies. Refusing the end of a turn would make the agent go on."""
        return printing(self.tell_person(BROKEN)) if kind in ("start", "end") else "exit 2"

    def is_borrowed(self, data: Mapping[str, Any], client_id: int, name: str) -> bool:
        """Whether another host, which has hooks of its own, ran this one."""
        return False

    @abstractmethod
    def read(self, name: str, data: Mapping[str, Any], variables: Mapping[str, str]) -> Event: ...

    def first_session(self, event: Event) -> str | None:
        """The session in which the conversation began, which is another after a fork. None if it isn't known yet."""
        return event.session_id

    def catch_up(self, session: Session, event: Event) -> None:  # noqa: B027
        """Before a call is judged, tell the session what reached no hook."""

    def attachments(self, event: Event) -> Iterator[Piece]:
        """What the host adds to a prompt after its hook has seen it."""
        return iter(())

    @abstractmethod
    def can_ask(self, event: Event, process: psutil.Process | None) -> bool:
        """Whether `ask` would reach a person. `process` is the host's, if it was found."""

    def ask(self, event: Event, question: Question, edited: Any) -> Answer:
        """`edited` is the call's new arguments, or None."""
        raise NotImplementedError

    @abstractmethod
    def refuse_call(self, reason: str) -> Answer: ...

    @abstractmethod
    def edit_call(self, event: Event, arguments: Any) -> Answer: ...

    @abstractmethod
    def replace_result(self, event: Event, shown: Any) -> Answer:
        """`shown` is `event.content` with its secrets masked, or a note in its place."""

    def show(self, session: Session, event: Event, shown: Any) -> Answer:
        """Have the model see `shown` in place of a result or a failure."""
        return self.replace_result(event, shown)

    def withhold_after_fault(self, event: Event, note: str) -> Answer:
        """The guard is out of order, and `event` is empty if it could not even be read."""
        return self.replace_result(event, note)

    @abstractmethod
    def refuse_prompt(self, reason: str) -> Answer: ...

    def edit_prompt(self, prompt: str) -> Answer | None:
        """None if the host can't."""
        return None

    def tell_person(self, message: str) -> Answer:
        return in_json({"systemMessage": message})

    def answer_own(self, session: Session, event: Event) -> Answer:
        return NO_OPINION


def records_in(event: Event) -> Iterator[dict[str, Any]]:
    """The host's own record of the session, from its start. A session may keep none."""
    with suppress(OSError, ValueError), open(str(event.data.get("transcript_path")), "rb") as file:
        yield from map(json.loads, file)


def printing(answer: Answer) -> str:
    """Shell code that gives this answer."""
    return f"echo {shlex.quote(answer.output.decode())}"
