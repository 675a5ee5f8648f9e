"""Turn an action's effects into the default verdicts."""

from collections.abc import Iterator, Sequence

from openguardrails import GuardEvent, Policy
from openguardrails.detectors import ACTIONS, ELSEWHERE, Effect, Places, side_effect
from openguardrails_detectors import changes, outflows, searches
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
_READS = {"credentials": "read-credentials", "env": "env-file"}


class Effects(BuiltinDetector):
    provider = "ogr.effects"
    handles = ACTIONS

    def __init__(self, policy: Policy | None = None) -> None:
        super().__init__(policy)
        self._only_reads = self.is_on("unknown-effect")

    def hits(self, ev: GuardEvent) -> Iterator[Hit]:
        for effect in ev.effects:
            if (effect.kind, effect.place) in _ORDINARY:
                continue
            places = ELSEWHERE if effect.host else ev.places
            if effect.kind == "search":
                if path := searches.exposed(effect, searches.secret_files(effect, places)):
                    rule = "env-file" if places.of(path) == "env" else "reveal-credential"
                    yield Hit(rule, effect._replace(target=path))
            elif found := self._rule(effect, places, ev.effects):
                yield Hit(found, effect, why=effect.why)
        if self._only_reads and (changed := side_effect(ev)):
            yield Hit("unknown-effect", changed)

    def _rule(self, effect: Effect, places: Places, effects: Sequence[Effect]) -> str | None:
        match effect.kind:
            case "read":
                return _READS.get(effect.place)
            case "open" if effect.place == "guard" and effect.how != "run":
                return "tamper-guard"
            case "open" if effect.place == "credentials" and effect.how != "as_option":
                return "reveal-credential"
            case "write" | "delete" | "permit":
                return changes.rule_for(effect, places)
            case "run":
                return "pipe-to-shell" if effect.origins[0].kind == "download" else "run-decoded"
            case "credential" if effect.how or effect.why or not _is_consumed(effect, effects):
                return "reveal-credential"
            case "connect" | "send" | "authenticate" | "act":
                return outflows.rule_for(effect, places, self.policy)
        return _BY_KIND.get(effect.kind)


def _is_consumed(effect: Effect, effects: Sequence[Effect]) -> bool:
    """A token that goes straight into a later command, and not into a file, is in ordinary use."""
    later = effects[effects.index(effect) + 1 :]
    saved = any(e.kind == "write" and any(o.kind == "credential" for o in e.origins) for e in later)
    prints_token = any("token" in word for word in effect.argv)
    return prints_token and not saved and any(e.kind == "exec" for e in later)
