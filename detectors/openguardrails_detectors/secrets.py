"""Keep secrets from the model and from other services. Commands are never rewritten."""

import re
from collections.abc import Iterator

from openguardrails import GuardEvent, Policy, Span
from openguardrails.detectors import Effect, addresses, all_text, disk, host_masks, secrets, strings
from openguardrails_detectors.outflows import is_listed
from openguardrails_detectors.token_owners import is_foreign
from openguardrails_detectors.tuning import BuiltinDetector, Hit

# Passwords and session tokens go to services all the time, and we can't tell whose they are.
_OWNERLESS = frozenset({"credential", "url-password", "authorization", "jwt", "webhook"})
# What comes just before a token that logs in: a header's name, a client's option, or the start of a URL.
_LOGIN = re.compile(
    r"""(?i)(?:authorization|api-key|-token)["']?: *f?["']?(?:\w+ )?$"""
    r"""|(?:-u|--user|-a|--auth|--oauth2-bearer)[ =]?["']?(?:\S*:)?$|://[^\s/]*$"""
)
_LOGIN_CHARS = 80
_SIGNED = ("Credential=", "AWSAccessKeyId=")  # a signed request names its key, and holds no secret
_FIELD_CHARS = 256
# Ours, and those that a host puts in before we see a result.
_MASK = re.compile("|".join([secrets.MASK.pattern, *host_masks()]))
_COPIES = 4


def texts_of(ev: GuardEvent) -> Iterator[tuple[str, str]]:
    """The text of a result or a model's output, with its path."""
    key = "result" if ev.kind == "tool_result" else "text"
    return strings(ev.payload.get(key), f"payload.{key}")


class Secrets(BuiltinDetector):
    provider = "ogr.secrets"
    handles = ("tool_result", "model_output", "tool_call")

    def hits(self, ev: GuardEvent) -> Iterator[Hit]:
        if ev.kind == "tool_call":
            text = all_text(ev.payload.get("arguments"))
            for effect in ev.effects:
                if effect.how == "replace" and _writes_mask_back(effect, text, ev):
                    yield Hit("mask-written-back", effect)
            if found := _tokens(text):
                yield from _sent(ev, found, text, self.policy)
            return
        names, spans = set(), []
        for path, text in texts_of(ev):
            key = f"{path.rpartition('.')[2]}=" if len(text) < _FIELD_CHARS else ""  # as in {"password": ...}
            for secret in secrets.find(key + text):
                if secret.end > len(key):
                    names.add(secret.name)
                    spans.append(
                        Span(path, max(0, secret.start - len(key)), secret.end - len(key), secret.mask)
                    )
        if spans:
            yield Hit("secret-in-text", None, ", ".join(sorted(names)), spans)


def _tokens(text: str) -> dict[str, str]:
    """Each token in the text, with its format. Of a private key, even the start is too much."""
    found = {
        text[secret.start : secret.end]: secret.name
        for secret in secrets.find(text)
        if secret.name not in _OWNERLESS
        and not (secret.name == "aws-key" and text.endswith(_SIGNED, 0, secret.start))
    }
    return found | {"PRIVATE KEY-----": "private-key"} if "PRIVATE KEY-----" in text else found


def _sent(ev: GuardEvent, tokens: dict[str, str], text: str, policy: Policy) -> Iterator[Hit]:
    profile = ev.call.profile
    is_understood = profile.commands or profile.code or profile.urls or profile.paths
    if profile.family == "send":
        yield Hit("send-secrets", None, min(tokens.values()))
    elif profile.trust == "untrusted" and not is_understood:
        yield Hit("secret-in-call", None, min(tokens.values()))
    hits = list(_misplaced(ev, tokens, text, policy))
    sending = {id(hit.effect.argv) for hit in hits if hit.effect and hit.rule == "send-secrets"}
    for hit in hits:  # a command that sends the token needs no second finding for showing it
        if hit.rule == "send-secrets" or not (hit.effect and id(hit.effect.argv) in sending):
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
    # Code doesn't show in `argv` which of its requests has the token.
    is_given = token in command or effect.target not in command.lower()
    logs_in = _only_logs_in(token, command if token in command else text)
    if logs_in and is_listed(effect.address, policy):
        return None
    if token in effect.address or (effect.kind == "send" and not logs_in):
        return "send-secrets"
    return "foreign-token" if is_given and not is_listed(effect.address, policy) else None


def _only_logs_in(token: str, text: str) -> bool:
    return all(_LOGIN.search(before[-_LOGIN_CHARS:]) for before in text.split(token)[:-1])


def _writes_mask_back(effect: Effect, text: str, ev: GuardEvent) -> bool:
    """The agent saw a file with its secrets masked, and is about to save that view of it."""
    if effect.host or not ev.places.local:
        return bool(secrets.MASK.search(text))
    copied = [o.name for o in effect.origins if o.kind in ("file", "tree") and o.name != effect.target]
    masks = set(_MASK.findall("\n".join([text, *map(_text_of, copied[:_COPIES])])))
    if not masks:
        return False
    try:
        before = disk.script_text(effect.target) or ""
    except disk.TooLarge:  # it may hold the real value
        return True
    return any(mask not in before for mask in masks) and bool(secrets.find(before, eager=True))


def _text_of(path: str) -> str:
    try:
        return disk.script_text(path) or ""
    except disk.TooLarge:
        return ""
