"""Allow a stopped action for good, with the narrowest entries that cover it."""

from typing import NamedTuple

from openguardrails._util.display import printable
from openguardrails.agent import people, questions, wording
from openguardrails.agent.deployment import Deployment
from openguardrails.agent.holds import Hold
from openguardrails.audit import read_records
from openguardrails.contract import environment
from openguardrails.contract.errors import OGRError
from openguardrails.contract.verdicts import MACHINE
from openguardrails.oversight import gate, releasing, suggesting
from openguardrails.oversight.logged_actions import LoggedAction, actions_in
from openguardrails.oversight.trying import Trial
from openguardrails.oversight.waivers import Waiver
from openguardrails.policy import editing, machine
from openguardrails.policy.editing import Source

_ACTION_CHARS = 300


class Proposal(NamedTuple):
    action: LoggedAction
    entries: list[Waiver]  # none if the policy allows it already
    others: list[LoggedAction]  # the other logged stops that they would let through
    covered_holds: list[str]
    before: Trial
    hold: Hold | None  # if that is what the person named

    def lines(self) -> list[str]:
        """What a person must see before they agree."""
        action = wording.one_line(self.action.summary(), _ACTION_CHARS)
        lines = [f"{action}  ({', '.join(self.action.rules)})"]
        if self.entries and self.action.decision == "block":
            lines.append("This was blocked outright, as something that nobody should approve.")
        for waiver in self.entries:
            path = editing.preview(waiver.keys, waiver.entry, self.before.source).path
            lines += [f"Add to {'.'.join(waiver.keys)} in {path}:", f"  {waiver.text()}"]
            lines += filter(None, [waiver.reach()])
        lines += suggesting.what_else(self.others) if self.entries else ["The policy allows this already."]
        return list(map(printable, lines))


def logged_stops(guard: Deployment) -> list[LoggedAction]:
    records = read_records(guard.audit.path) if guard.audit else ()
    return [action for action in actions_in(records) if action.stops and not action.is_probe]


def propose(guard: Deployment, name: str, source: Source = None) -> Proposal:
    """`name` is the id of a hold, a question, a logged stop or a suggestion. Raises OGRError if no entry works."""
    name, stops, as_it_is = name.strip().lower(), logged_stops(guard), Trial(source)
    if action := _find(guard, name, stops):
        entries = as_it_is.needed(action)
    elif suggestion := next((s for s in suggesting.suggest(stops, as_it_is) if s.id == name), None):
        action, entries = suggestion.approved[-1], suggestion.entries
    else:
        raise OGRError(f"no hold, stop or suggestion has the id {name!r}; see `ogr held` or `ogr audit`")
    _refuse_if_futile(entries)
    trial = as_it_is.plus(entries)
    if left := trial.needed(action):
        raise OGRError(
            f"the entry would not work, since {_names(left)} would still stop this; nothing was changed"
        )
    passing = suggesting.let_through(stops, entries, trial)
    others = [other for other in passing if other is not action and not as_it_is.lets_through(other)]
    attempts = {other.first["guard_id"] for other in (action, *passing)}
    covered = [hold.id for hold in guard.holds.listed() if hold.guard_id in attempts]
    return Proposal(action, entries, others, covered, as_it_is, guard.holds.get(name))


def accept(guard: Deployment, proposal: Proposal, how_to_rerun: releasing.HowToRerun) -> list[str]:
    """Add the entries, and drop the holds that they cover. Only a person may. Returns what to tell them."""
    environment.require_person()
    additions = [
        editing.add_entry(waiver.keys, waiver.entry, proposal.before.source) for waiver in proposal.entries
    ]
    lines = []
    if additions:
        path, entries = additions[0].path, [waiver.entry for waiver in proposal.entries]
        guard.note("policy", "allowed", action=proposal.action.summary(), entries=entries, by=people.person())
        if left := Trial(path, base=proposal.before).needed(proposal.action):
            raise OGRError(f"the entry was added to {path}, but {_names(left)} still stops the action")
        lines.append(f"Added to {path}, and checked: the action now passes.")
        if step := additions[0].next_step():
            return [*lines, printable(step)]  # until then, the holds are still needed
    for hold_id in filter(guard.holds.get, proposal.covered_holds):
        lines.append(f"Dropped the hold {guard.holds.drop(hold_id).id}, which needs nobody now.")
    if proposal.hold and not guard.holds.get(proposal.hold.id):
        lines.append(releasing.next_step(proposal.hold, how_to_rerun))
    return list(map(printable, lines))


def _find(guard: Deployment, name: str, stops: list[LoggedAction]) -> LoggedAction | None:
    asked = guard.holds.get(name) or questions.recall(guard.store, name)
    for action in reversed(stops):
        if name in (action.id, action.first["guard_id"].lower(), *action.hold_ids):
            return action
        if asked and asked.guard_id == action.first["guard_id"]:
            return action
    if hold := guard.holds.get(name):
        if hold.session_id == gate.SESSION:
            raise OGRError(
                "the gate holds this; to let a destination pass, add it to `gate.internal` in the policy"
            )
        raise OGRError(f"the audit trail no longer has {name}; let the agent try it again first")
    return None


def _refuse_if_futile(entries: list[Waiver]) -> None:
    if fixed := [waiver for waiver in entries if waiver.layer == MACHINE]:
        wanted = "".join(f" They could add {waiver.text()}." for waiver in fixed if waiver.entry)
        raise OGRError(
            printable(
                f"the machine's policy sets {_names(fixed)}, and yours can't loosen it, so nothing was changed. "
                f"Ask whoever keeps {machine.FILE}.{wanted}"
            )
        )
    if stuck := [waiver for waiver in entries if waiver.entry is None]:
        raise OGRError(
            f"no `allow` entry can lift {_names(stuck)} for this action alone, so nothing was changed. "
            "Change a rule of your own in the policy, and tune a built-in one under `builtin_rules`"
        )


def _names(waivers: list[Waiver]) -> str:
    names = (f"the rule {waiver.rule}" if waiver.rule else "a detector's own verdict" for waiver in waivers)
    return " and ".join(dict.fromkeys(names))
