"""Keep the layers' views of an action apart, where the user's policy declares tools or programs of its own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from openguardrails.contract.calls import Profile
from openguardrails.contract.context import AddedSpecs
from openguardrails.contract.events import GuardEvent
from openguardrails.effects.hosts import tools as host_tools
from openguardrails.effects.toolbox import Toolbox
from openguardrails.engine.runtime import Runtime
from openguardrails.provenance import Labels, Ledger
from openguardrails.provenance.overlay import Overlay, overlay_session


def differ(machine: Runtime, user: Runtime) -> bool:
    ours, theirs = machine.policy, user.policy
    return list(ours.tools.items()) != list(theirs.tools.items()) or ours.programs != theirs.programs


class Views:
    """`tools` and `programs` hold all that either layer knows, for reading scripts and keeping copies."""

    def __init__(self, machine: Runtime, user: Runtime, ledger: Ledger) -> None:
        self._machine, self._user, self._ledger = machine, user, ledger
        self.tools = _BothToolboxes(machine.tools, user.tools)
        self.programs = _both_specs(machine.programs, user.programs)

    def of(self, event: GuardEvent) -> tuple[GuardEvent, GuardEvent]:
        """The event as the machine's layer alone would see it, and as the user's would."""
        machines, users = (
            event.surroundings._replace(read_call=runtime.tools.read_call, programs=runtime.programs)
            for runtime in (self._machine, self._user)
        )
        provenance, labels = event.provenance, self._ledger.labels(event.session_id or "")
        if (over := self._ledger.labels(overlay_session(labels))).stored:
            if users.labels and not users.labels.hears_user:
                labels, over = labels.without_user(), over.without_user()
            overlay = Overlay(labels, over)
            provenance = overlay.provenance(provenance)
            users = users._replace(labels=overlay) if isinstance(users.labels, Labels) else users
        return replace(event, context=machines), replace(event, context=users, provenance=provenance)


class _BothToolboxes(Toolbox):
    def __init__(self, machines: Toolbox, users: Toolbox) -> None:
        super().__init__()
        self._machines, self._users = machines, users

    def profile(self, name: str, arguments: Mapping[str, Any]) -> Profile:
        machines, users = self._machines.profile(name, arguments), self._users.profile(name, arguments)
        if machines == users:
            return machines
        both = host_tools.joined([machines, users])
        # What only the user calls a command may not run in the shell, so its exports are judged both ways.
        return both._replace(shell_keeps=machines.shell_keeps if both.commands == machines.commands else ())


def _both_specs(machines: AddedSpecs, users: AddedSpecs) -> AddedSpecs:
    specs = dict(machines)
    for name, parts in users.items():
        known = specs.get(name, ())
        specs[name] = [*known, *(part for part in parts if part not in known)]
    return specs
