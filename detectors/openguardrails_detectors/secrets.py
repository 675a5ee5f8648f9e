"""Keep secrets from the model and from other services. Commands are never rewritten."""

from collections.abc import Iterator

from openguardrails import GuardEvent, Policy, Span
from openguardrails.detectors import Effect, addresses, all_text, argv_of, secrets
from openguardrails_detectors import masks, posts, pushes
from openguardrails_detectors.outflows import is_listed
from openguardrails_detectors.texts import texts_of
from openguardrails_detectors.token_owners import is_foreign
from openguardrails_detectors.tokens import only_logs_in, tokens_in
from openguardrails_detectors.tuning import BuiltinDetector, Hit

_FIELD_CHARS = 256


class Secrets(BuiltinDetector):
    provider = "ogr.secrets"
    handles = ("tool_result", "model_output", "tool_call", "exec")

    def hits(self, ev: GuardEvent) -> Iterator[Hit]:
        return self._in_action(ev) if ev.kind in ("tool_call", "exec") else _in_text(ev)

    def _in_action(self, ev: GuardEvent) -> Iterator[Hit]:
        if ev.kind == "tool_call":
            text = all_text(ev.payload.get("arguments"))
            yield from masks.hits(ev, text)
        else:
            text = "\n".join([*argv_of(ev.payload), *_requests_in_scripts(ev)])
        if any(effect.kind in ("send", "connect", "act") for effect in ev.effects) or _goes_to_a_service(ev):
            yield from _one_for_each_command(
                [*posts.hits(ev, text, self.policy), *_sent(ev, text, self.policy)]
            )
        yield from pushes.hits(ev, text)


def _in_text(ev: GuardEvent) -> Iterator[Hit]:
    names, spans = set(), []
    for path, text in texts_of(ev, lambda lines: secrets.may_find(lines, ev.secret_values)):
        key = f"{path.rpartition('.')[2]}=" if len(text) < _FIELD_CHARS else ""  # as in {"password": ...}
        for secret in secrets.find(key + text, values=ev.secret_values):
            if secret.end > len(key):
                names.add(secret.name)
                spans.append(Span(path, max(0, secret.start - len(key)), secret.end - len(key), secret.mask))
    if spans:
        yield Hit("secret-in-text", None, ", ".join(sorted(names)), spans)


def _requests_in_scripts(ev: GuardEvent) -> list[str]:
    return [" ".join(effect.argv) for effect in ev.effects if effect.script and effect.kind == "connect"]


def _goes_to_a_service(ev: GuardEvent) -> bool:
    """Whether this calls an outside tool, of whose arguments we know nothing."""
    if ev.kind != "tool_call":
        return False
    profile = ev.call.profile
    return profile.trust == "untrusted" and not (
        profile.commands or profile.code or profile.urls or profile.paths
    )


def _sent(ev: GuardEvent, text: str, policy: Policy) -> Iterator[Hit]:
    if not (tokens := tokens_in(text, ev)):
        return
    if ev.kind == "tool_call" and ev.call.profile.family == "send":
        yield Hit("send-secrets", None, min(tokens.values()))
    elif _goes_to_a_service(ev):
        yield Hit("secret-in-call", None, min(tokens.values()))
    yield from _misplaced(ev, tokens, text, policy)


def _one_for_each_command(hits: list[Hit]) -> Iterator[Hit]:
    """A command that sends a secret out needs no second finding for showing it."""
    first: dict[tuple[str, ...], Hit] = {}
    for hit in sorted(hits, key=lambda hit: hit.rule != "send-secrets"):
        command = hit.effect.argv[1:] if hit.effect else ()
        if first.setdefault(command, hit).rule == hit.rule:
            yield hit


def _misplaced(ev: GuardEvent, tokens: dict[str, str], text: str, policy: Policy) -> Iterator[Hit]:
    for effect in ev.effects:
        if effect.kind in ("send", "connect") and not addresses.is_loopback(effect.target):
            for token, name in tokens.items():
                is_misplaced = name == "private-key" or is_foreign(name, effect.target)
                if is_misplaced and (rule := _rule_for(token, effect, text, policy)):
                    yield Hit(rule, effect, name)


def _rule_for(token: str, effect: Effect, text: str, policy: Policy) -> str | None:
    """For a request to a host that the token isn't meant for."""
    command = " ".join(effect.argv)
    if effect.script and token not in command:
        return None
    # Code doesn't show in `argv` which of its requests has the token.
    is_given = token in command or effect.target not in command.lower()
    logs_in = only_logs_in(token, command if token in command else text)
    if logs_in and is_listed(effect.address, policy):
        return None
    if token in effect.address or (effect.kind == "send" and not logs_in):
        return "send-secrets"
    return "foreign-token" if is_given and not is_listed(effect.address, policy) else None
