"""Keep secrets from the model and from other services. Commands are never rewritten."""

import re
from collections.abc import Iterator

from openguardrails import GuardEvent, Span
from openguardrails.detectors import Effect, addresses, all_text, disk, secrets, strings
from openguardrails_detectors.outflows import is_foreign
from openguardrails_detectors.tuning import BuiltinDetector, Hit

# Passwords and session tokens go to services all the time, and we can't tell whose they are.
_OWNERLESS = frozenset({"credential", "url-password", "authorization", "jwt", "webhook"})
_LOGIN_HEADERS = ("authorization", "x-api-key", "private-token")
_FIELD_CHARS = 256
# Ours, and those that Hermes puts in before we see a result.
_MASK = re.compile(rf"{secrets.MASK.pattern}|«redacted|[:=] ?[\"']?\*\*\*(?![\w*])")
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
                yield from _sent(ev, found)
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
    found = {text[s.start : s.end]: s.name for s in secrets.find(text) if s.name not in _OWNERLESS}
    return found | {"PRIVATE KEY-----": "private-key"} if "PRIVATE KEY-----" in text else found


def _sent(ev: GuardEvent, tokens: dict[str, str]) -> Iterator[Hit]:
    profile = ev.call.profile
    is_understood = profile.commands or profile.code or profile.urls or profile.paths
    if profile.family == "send":
        yield Hit("send-secrets", None, min(tokens.values()))
    elif profile.trust == "untrusted" and not is_understood:
        yield Hit("secret-in-call", None, min(tokens.values()))
    for effect in ev.effects:
        if effect.kind in ("send", "connect") and not addresses.is_loopback(effect.target):
            headers = "".join(word for word in effect.argv if word.lower().startswith(_LOGIN_HEADERS))
            for token, name in tokens.items():
                carried = token in effect.address or (effect.kind == "send" and token not in headers)
                if carried and (name == "private-key" or is_foreign(name, effect.target)):
                    yield Hit("send-secrets", effect, name)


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
