"""A prompt event is not always the person."""

from collections.abc import Iterator

from openguardrails.adapters.hooks import callers
from openguardrails.adapters.hooks.callers import Caller
from openguardrails.adapters.hooks.events import NO_OPINION, Answer, Event
from openguardrails.adapters.hooks.hosts import Host
from openguardrails.agent import prompts, wording
from openguardrails.agent.actions import Action
from openguardrails.agent.approvals import digest
from openguardrails.agent.prompts import Piece
from openguardrails.agent.session import Session, screened
from openguardrails.contract import environment, limits


def note_scheduled(action: Action) -> None:
    """An agent may schedule a prompt for itself, which later arrives as if it were typed."""
    prompt = action.arguments.get("prompt") if isinstance(action.arguments, dict) else None
    if isinstance(prompt, str) and any(effect.kind == "persist" for effect in action.effects):
        action.session.guard.store.update(_key(prompt), lambda _: b"1", limits.CONTENT_SECONDS)


def answer(host: Host, session: Session, event: Event, caller: Caller) -> Answer:
    prompt = edited = str(event.content)
    is_delegated = event.parent_id or environment.AGENT_MARK in event.variables
    is_models = is_delegated or session.guard.store.get(_key(prompt))
    for text, trust, ref in _pieces(host, event, caller):
        is_typed = trust == "trusted"
        if is_typed and is_models:
            continue  # it was judged as the tool call that wrote it
        verdict = session.user_input(text) if is_typed else session.content(text, ref, trust=trust)
        if verdict.decision == "allow":
            continue
        if not verdict.stops:
            edited = edited.replace(
                text, screened(verdict, "text" if is_typed else "result", text, "message")
            )
        if verdict.stops or text not in prompt or not host.edit_prompt(edited):
            return host.refuse_prompt(wording.message_stopped(verdict, host.title, ref))
    return (edited != prompt and host.edit_prompt(edited)) or NO_OPINION


def _pieces(host: Host, event: Event, caller: Caller) -> Iterator[Piece]:
    for piece in prompts.split(host.name, str(event.content)):
        yield from _apart_from_input(piece, caller) if piece.trust == "trusted" else [piece]
    yield from host.attachments(event)


def _apart_from_input(piece: Piece, caller: Caller) -> list[Piece]:
    """In `cat page | claude -p Summarise`, the host joins what was piped in to what was typed."""
    words = (
        (word.removeprefix("--prompt=").strip() for word in caller.process.cmdline())
        if caller.process
        else ()
    )
    for typed in sorted(filter(None, words), key=len, reverse=True):
        if typed == piece.text:
            break
        piped = piece.text.removeprefix(f"{typed}\n").removesuffix(f"\n{typed}")
        if piped != piece.text and not callers.is_interactive(caller.process):
            return [Piece(piped.strip(), "untrusted", "piped input"), Piece(typed, "trusted")]
    return [piece]


def _key(prompt: str) -> str:
    return f"scheduled-prompt:{digest(prompt.strip())}"
