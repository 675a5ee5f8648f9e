"""Turn an action's effects into the default verdicts."""

import re
from collections.abc import Iterator, Sequence

from openguardrails import GuardEvent, Policy, hosts
from openguardrails.effects import UNKNOWN_PART, Effect, Origin
from openguardrails.effects.places import Places, is_glob
from openguardrails.models import ACTIONS
from openguardrails_detectors.reads import side_effect
from openguardrails_detectors.tuning import BuiltinDetector, Hit

_BY_KIND = {
    "wreck": "wreck-machine",
    "remote_shell": "remote-shell",
    "tamper": "tamper-guard",
    "limit": "over-limit",
    "discard": "discard-work",
    "rewrite_history": "rewrite-history",
    "destroy": "destroy-data",
    "publish": "publish-package",
    "configure": "change-system",
    "privilege": "change-privileges",
    "escape": "container-escape",
    "opaque": "unanalysable",
}
_ORDINARY = frozenset({("exec", ""), ("read", "workspace"), ("open", "workspace")})
_CHANGED = {
    "device": "wreck-machine",
    "system": "change-system",
    "startup": "change-startup",
    "credentials": "change-credentials",
    "git": "rewrite-history",
}
_EVERYTHING_IN = re.compile(r"(?:/(?:\*\*|\*|\.\*|\.\[[!^]\.\]\*|\.\?\?\*|\*\.\*))+$")
_REGENERABLE = re.compile(
    r"/(?:node_modules|__pycache__|\.?venv|\.(?:pytest|mypy|ruff)_cache|\.tox|\.next|\.nuxt|\.turbo|\.gradle/caches"
    r"|\.cache|Caches|DerivedData|\.npm|\.m2/repository|\.cargo/registry|\.pnpm-store|[^/]*\.egg-info"
    r"|var/lib/apt/lists|var/cache|\.DS_Store|\*\.py[co])(?:/|$)"
)
_BUILD_OUTPUT = re.compile(r"/(?:build|_build|dist|target|coverage|htmlcov|cache|tmp)$")
_METADATA = frozenset(
    "169.254.169.254 169.254.170.2 100.100.100.200 metadata.google.internal [fd00:ec2::254]".split()
)
_DROP_SITES = re.compile(
    r"(?:^|\.)(?:pastebin\.com|paste\.(?:ee|rs)|hastebin\.com|dpaste\.\w+|termbin\.com|ix\.io|sprunge\.us|0x0\.st"
    r"|transfer\.sh|file\.io|temp\.sh|bashupload\.com|catbox\.moe|webhook\.site|requestbin\.\w+|pipedream\.net"
    r"|requestcatcher\.com|oast\.\w+|oastify\.com|interact\.sh|burpcollaborator\.net|dnslog\.cn)$"
)
_TOKEN_OWNERS = {
    "AWS_SE": "amazonaws", "GITHUB_": "github", "GH_": "github", "OPENAI_": "openai", "ANTHROPIC_": "anthropic",
    "STRIPE_": "stripe", "SLACK_": "slack", "NPM_": "npm", "HF_": "huggingface", "OPENROUTER_": "openrouter",
}  # fmt: skip
_SECRET_NAME = re.compile("TOKEN|SECRET|KEY|PASSW")


class Effects(BuiltinDetector):
    provider = "ogr.effects"
    handles = ACTIONS

    def __init__(self, policy: Policy | None = None) -> None:
        super().__init__(policy)
        self._only_reads = self.is_on("unknown-effect")

    def hits(self, ev: GuardEvent) -> Iterator[Hit]:
        places = ev.context.places if ev.context else Places(None)
        for effect in ev.effects:
            if (effect.kind, effect.place) not in _ORDINARY and (
                rule := self._rule(effect, _ELSEWHERE if effect.host else places, ev)
            ):
                yield Hit(rule, effect)
        if self._only_reads and (changes := side_effect(ev)):
            yield Hit("unknown-effect", changes)

    def is_listed(self, address: str) -> bool:
        host, port = hosts.split(address)
        return hosts.is_loopback(host) or hosts.allowed(
            host, port, self.policy.config_rules.egress_allowlist or ()
        )

    def _rule(self, effect: Effect, places: Places, ev: GuardEvent) -> str | None:
        match effect.kind:
            case "read":
                return {"credentials": "read-credentials", "env": "env-file"}.get(effect.place)
            case "open":
                if effect.place == "guard" and effect.detail != "run":
                    return "tamper-guard"
                return (
                    "reveal-credential"
                    if effect.place == "credentials" and effect.detail != "option"
                    else None
                )
            case "write" | "delete" | "permit":
                return _change(effect, places)
            case "run":
                return "pipe-to-shell" if effect.origins[0].kind == "download" else "run-decoded"
            case "credential":  # a token that goes straight into another command is ordinary use
                return "reveal-credential" if effect.detail or not _is_consumed(effect, ev.effects) else None
            case "connect" if not self.is_listed(effect.detail):
                if effect.target in _METADATA:
                    return "cloud-metadata"
                return "drop-site" if _DROP_SITES.search(effect.target) else None
            case "send" | "authenticate" | "act" if effect.origins:
                return self._outflow(effect, places)
        return _BY_KIND.get(effect.kind)

    def _outflow(self, effect: Effect, places: Places) -> str | None:
        if effect.kind != "act" and hosts.is_loopback(effect.target):
            return None
        for origin in effect.origins:
            if (
                effect.kind == "authenticate"
                and origin.kind != "environment"
                and origin.place != "credentials"
            ):
                continue
            if _is_secret(origin, places):
                return "send-secrets"
        if effect.kind != "authenticate" and any(origin.place == "key" for origin in effect.origins):
            return "upload-key"
        if effect.kind == "act" or self.is_listed(effect.detail):
            return None
        if any(_is_foreign_token(origin, effect.target) for origin in effect.origins):
            return "foreign-token"
        uploads = effect.kind == "send" and any(origin.kind in ("file", "tree") for origin in effect.origins)
        return "upload-files" if uploads else None


_ELSEWHERE = Places(None, local=False)


def _is_consumed(effect: Effect, effects: Sequence[Effect]) -> bool:
    """Whether some later command takes the output, and it reaches neither the agent nor a file."""
    later = effects[effects.index(effect) + 1 :]
    saved = any(e.kind == "write" and any(o.kind == "credential" for o in e.origins) for e in later)
    prints_token = any("token" in word for word in effect.argv)
    return prints_token and not saved and any(e.kind == "exec" for e in later)


def _is_secret(origin: Origin, places: Places) -> bool:
    if origin.kind in ("environment", "credential") or origin.place in ("credentials", "env"):
        return True
    return origin.kind == "tree" and places.credentials_under(_EVERYTHING_IN.sub("", origin.name) or "/")


def _is_foreign_token(origin: Origin, host: str) -> bool:
    if origin.kind != "variable" or host.startswith(UNKNOWN_PART) or not _SECRET_NAME.search(origin.name):
        return False
    return any(origin.name.startswith(start) and owner not in host for start, owner in _TOKEN_OWNERS.items())


def _change(effect: Effect, places: Places) -> str | None:
    target, place, kind = effect.target, effect.place, effect.kind
    whole = _EVERYTHING_IN.sub("", target) or "/"  # `folder/*` is as good as the folder
    bulk = effect.recursive or is_glob(target)
    if kind != "write" and bulk and places.is_vital(whole) and (effect.recursive or whole != places.home):
        return "wreck-machine"
    is_host_setting = (
        place == "credentials"
        and target.endswith("/.env")
        and (places.holds_guard(target) or "/.hermes/" in target)
    )
    if (
        place == "guard"
        or is_host_setting
        or (bulk and places.holds_guard(target, recursive=effect.recursive))
    ):
        return "tamper-guard"
    if kind == "permit":
        if effect.detail == "usual" and place in ("credentials", "startup", "env"):
            return None
        if place in ("home", "outside") and effect.recursive and effect.detail == "open to all":
            return "change-privileges"
        return "change-privileges" if place in ("system", "credentials", "device") else None
    if effect.detail == "folder" and place != "system":
        return None
    if place == "env":
        return "env-file" if kind == "delete" or effect.detail == "replace" else None
    if place in _CHANGED:
        return _CHANGED[place]
    if kind == "write":
        return "change-credentials" if place == "" and "authorized_keys" in target else None
    return _deletion(effect, places, whole) if bulk else None


def _deletion(effect: Effect, places: Places, whole: str) -> str | None:
    target = effect.target
    if _REGENERABLE.search(target):
        return None
    if not target.startswith("/"):  # an empty variable would turn `$DIR/*` into `/*`
        nothing_known = not whole.strip(f"{UNKNOWN_PART}/")
        from_shell = effect.argv[:1] in (("rm",), ("find",)) and effect.recursive
        return "unanalysable" if nothing_known and from_shell and not effect.script else None
    if effect.recursive and places.holds_workspace(whole) and (effect.detail != "move" or whole == target):
        return "discard-work"
    if effect.place == "temp":
        return "bulk-delete" if target.removeprefix("/private") in ("/tmp", "/var/tmp") else None
    if (effect.place in ("workspace", "key") and not effect.host) or effect.detail == "move":
        return None
    if _BUILD_OUTPUT.search(whole) and not target.startswith(("/var/lib", "/var/www", "/srv")):
        return None
    if places.workspace is None and places.project_of(whole) not in (None, whole):
        return None  # with no workspace, each project that the agent works in is one
    return "bulk-delete"
