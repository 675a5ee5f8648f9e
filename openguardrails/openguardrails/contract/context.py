"""Where an action happens. It travels beside an event and never goes on the wire."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from openguardrails.contract.calls import ToolCall
from openguardrails.contract.effects import Effect
from openguardrails.contract.frozen import FrozenDict
from openguardrails.contract.places import Places
from openguardrails.contract.provenance import Labels
from openguardrails.contract.shell import ShellState

ReadFile = Callable[[str], str | None]
"""Gives the text at an absolute path, or None if there is no such file."""

AddedSpecs = Mapping[str, Sequence[Mapping[str, Any]]]
"""What the policy and vendors say about programs, by a program's name."""


class Analysis(NamedTuple):
    effects: tuple[Effect, ...]
    shell: ShellState | None = None  # as the action leaves it, if it changes anything there


class Context(NamedTuple):
    cwd: str
    places: Places
    read_call: Callable[[Mapping[str, Any]], ToolCall]  # sorts the arguments of a payload by role
    analyse: Callable[[str, Mapping[str, Any], "Context"], Analysis]  # of a kind of event and its payload
    labels: Labels | None = None  # what the session has read, when it is known
    downloads: Mapping[str, str] = FrozenDict()  # path -> URL, from earlier calls
    started: float = float("inf")  # when the session began
    shell: ShellState = ShellState()  # as earlier calls left it
    environment: Mapping[str, str] = FrozenDict()  # the variables that the shell really has
    reads_scripts: bool = False  # even in a tool call; an `exec` event always has them read
    read_file: ReadFile | None = None  # for scripts, where commands run on another machine
    watched: bool = False  # a sandbox saw this very program start, so nothing about it need be guessed
    programs: AddedSpecs = FrozenDict()
    earlier_code: Sequence[str] = ()  # what the Python that runs the call's code has already run
    hides_typing: bool = False  # what the agent later types into the command reaches no hook
