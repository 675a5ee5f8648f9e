"""Settle an action that a verdict stops: ask a person at most once, or hold it for one."""

from dataclasses import replace
from typing import NamedTuple

from openguardrails import Verdict
from openguardrails.effects.calls import ToolCall
from openguardrails.oversight.holds import fingerprint, shown
from openguardrails_instrumentation_hermes import actions, approvals
from openguardrails_instrumentation_hermes.actions import Action


class Question(NamedTuple):
    text: str
    key: str  # what "always" is remembered under


def settle(action: Action, verdict: Verdict) -> None:
    """Ask now, if there is anything new to ask. Afterwards `action.refusal` says whether to go on."""
    if not action.refusal and (asked := question(action, verdict)):
        record_answer(action, approved=approvals.ask(action.tool, *asked))


def question(action: Action, verdict: Verdict) -> Question | None:
    """What to ask the person. None if the action is cleared, or now has its `refusal`."""
    if verdict.decision == "block":
        action.refusal = actions.blocked(verdict)
        return None
    if not verdict.stops or action.asked.issuperset(verdict.reasons):
        return None
    deeper = look_ahead(action) if verdict is action.verdict else verdict
    if deeper.decision == "block":
        return question(action, deeper)
    verdict = replace(verdict, reasons=list(dict.fromkeys(verdict.reasons + deeper.reasons)))
    action.asked.update(verdict.reasons)

    session, holds = action.session, action.session.guard.holds
    digest = fingerprint(session, action.tool, action.args, action.cwd)
    key = f"ogr:{'+'.join(verdict.rules[:3]) or 'detector'}:{digest[:32]}"
    if approvals.is_remembered(key) or holds.redeem(digest, verdict.guard_id):
        record_answer(action, approved=True)
    elif approvals.can_ask():
        return Question(f"{shown(action.tool, action.args)}  —  OpenGuardrails: {verdict.explain()}", key)
    else:
        hold = holds.add(digest, shown(action.tool, action.args), verdict, session.id)
        action.refusal = (
            "Refused by OpenGuardrails: this needs a person's approval (require_approval), and nobody can be "
            f"asked now. It is held for the user as {hold.id}, so don't retry it. {verdict.explain()}"
        )
    return None


def record_answer(action: Action, *, approved: bool) -> None:
    session, verdict = action.session, action.verdict
    action.approved = approved
    if approved:
        session.approved(action.tool, action.args, cwd=action.cwd)
    else:
        action.refusal = f"Refused by OpenGuardrails: the user did not approve this. {verdict.explain()}"
    answer = "approved" if approved else "denied"
    session.guard.note("approval", answer, guard_id=verdict.guard_id, session_id=session.id)


def look_ahead(action: Action) -> Verdict:
    """The exec altitude's verdict: for a prompt, or for code that never passes `execute`."""
    session, verdict = action.session, action.verdict
    context = session.context(None)
    call = ToolCall.of({"name": action.tool, "arguments": action.args}, context)
    if call.profile.source == "file":
        code = [["python", "-c", text] for text in call.texts(*call.profile.code)]
        cwd = action.folder(action.args.get("workdir"))
        for command in filter(None, [*call.commands(), *code, call.job(context.places)]):
            verdict = session.exec(command, guard_id=verdict.guard_id, cwd=cwd)
    return verdict
