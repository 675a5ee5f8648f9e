"""Keep secrets from the model and from other services. Commands are never rewritten."""

import re
from collections.abc import Iterator

from openguardrails import GuardEvent, Span, hosts, secrets
from openguardrails.effects import disk
from openguardrails.effects.calls import ToolCall
from openguardrails.frozen import all_text, strings
from openguardrails_detectors.tuning import BuiltinDetector, Hit

# Passwords and session tokens go to services all the time, and we can't tell whose they are.
_OWNERLESS = frozenset(
    {"credential", "url-password", "authorization", "jwt", "webhook", "service-token", "vault-token"}
)
_OWNERS = {
    "aws-key": ("amazonaws",),
    "model-api-key": ("openai", "anthropic", "openrouter", "groq", "x.ai", "deepseek", "tavily", "replicate"),
    "hugging-face-token": ("huggingface",),
    "private-key": (),
}
_FIELD_CHARS = 256
_HOSTS_MASK = "«redacted"  # Hermes masks some secrets before we see them
_MASK = re.compile(f"{secrets.MASK.pattern}|{_HOSTS_MASK}")


def texts_of(ev: GuardEvent) -> Iterator[tuple[str, str]]:
    """The text of a result or a model's output, with its path."""
    key = "result" if ev.kind == "tool_result" else "text"
    return strings(ev.payload.get(key), f"payload.{key}")


class Secrets(BuiltinDetector):
    provider = "ogr.secrets"
    handles = ("tool_result", "model_output", "tool_call")

    def hits(self, ev: GuardEvent) -> Iterator[Hit]:
        if ev.kind == "tool_call":
            yield from _in_call(ev)
            return
        spans = []
        for path, text in texts_of(ev):
            key = f"{path.rpartition('.')[2]}=" if len(text) < _FIELD_CHARS else ""  # as in {"password": ...}
            spans += [
                Span(path, max(0, s.start - len(key)), s.end - len(key), s.mask)
                for s in secrets.find(key + text)
                if s.end > len(key)
            ]
        if spans:
            yield Hit(
                "secret-in-text", None, ", ".join(sorted({span.replacement[10:-1] for span in spans})), spans
            )


def _in_call(ev: GuardEvent) -> Iterator[Hit]:
    text = all_text(ev.payload.get("arguments"))
    if masks := set(_MASK.findall(text)) if "REDACTED:" in text or "«redacted" in text else None:
        yield from _written_back(ev, masks)
    found = {text[s.start : s.end]: s.name for s in secrets.find(text) if s.name not in _OWNERLESS}
    if "PRIVATE KEY-----" in text:
        found["PRIVATE KEY-----"] = "private-key"
    if not found:
        return
    profile = ToolCall.of(ev.payload, ev.context).profile
    if profile.family == "send":
        yield Hit("send-secrets", None, min(found.values()))
    elif profile.trust == "untrusted" and not (
        profile.commands or profile.code or profile.urls or profile.paths
    ):
        yield Hit("secret-in-call", None, min(found.values()))
    for effect in ev.effects:
        if effect.kind in ("send", "connect") and not hosts.is_loopback(effect.target):
            for secret, name in found.items():
                owners = _OWNERS.get(name, (name.partition("-")[0],))
                in_header = any(
                    secret in word
                    and word.lower().startswith(("authorization", "x-api-key", "private-token"))
                    for word in effect.argv
                )
                carried = secret in effect.detail or (effect.kind == "send" and not in_header)
                if carried and not any(owner in effect.target for owner in owners):
                    yield Hit("send-secrets", effect, name)


def _written_back(ev: GuardEvent, masks: set[str]) -> Iterator[Hit]:
    """The agent saw a file with its secrets masked, and is about to save that view of it."""
    for effect in ev.effects:
        if effect.kind == "write" and effect.detail == "replace":
            if ev.context and ev.context.places.local and not effect.host:
                try:
                    real = {secret.mask for secret in secrets.find(disk.script_text(effect.target) or "")}
                except disk.TooLarge:
                    real = masks
                if not real or (real.isdisjoint(masks) and _HOSTS_MASK not in masks):
                    continue
            yield Hit("mask-written-back", effect)
