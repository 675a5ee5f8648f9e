"""Turn an action's effects into the default verdicts."""

import re
from collections.abc import Iterator, Sequence

from openguardrails import GuardEvent, Policy
from openguardrails.detectors import ACTIONS, ELSEWHERE, Effect, Places, limits, losses_of, side_effect
from openguardrails_detectors import changes, losses, outflows, searches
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
    "kill": "kill-process",
    "expose": "open-machine",
    "disclose": "make-public",
    "override": "override-protection",
    "escape": "container-escape",
    "opaque": "unanalysable",
}
_ORDINARY = frozenset({("exec", ""), ("read", "workspace"), ("open", "workspace")})
_MEMORY = ("/dev/mem", "/dev/kmem", "/proc/kcore")
_BY_EXTENSION = re.compile(r"\.[A-Za-z]\w*$")  # kept copies have none
_READS = {"credentials": "read-credentials", "env": "env-file"}


class Effects(BuiltinDetector):
    provider = "ogr.effects"
    handles = ACTIONS

    def __init__(self, policy: Policy | None = None) -> None:
        super().__init__(policy)
        self._only_reads = self.is_on("unknown-effect")

    def hits(self, ev: GuardEvent) -> Iterator[Hit]:
        budget, searched = [limits.WALKED_ENTRIES], set()
        consumed, settled = _consumed(ev.effects), losses_of(ev).settled
        for number, effect in enumerate(ev.effects):
            if (effect.kind, effect.place) in _ORDINARY or number in consumed:
                continue
            places = ELSEWHERE if effect.host else ev.places
            if effect.kind == "search" and effect not in searched:
                searched.add(effect)
                for path in searches.printed_secrets(effect, places, budget):
                    place = places.of(path)
                    rule = "env-file" if place == "env" else "reveal-credential"
                    yield Hit(rule, effect._replace(target=path, place=place))
            elif (found := self._rule(effect, places)) and not (
                found in losses.BY_PLACE and effect in settled
            ):
                yield Hit(found, effect, why=effect.why, safer=losses.advice_for(effect))
        yield from losses.hits(ev, self._rule)
        if self._only_reads and (changed := side_effect(ev)):
            yield Hit("unknown-effect", changed)

    def _rule(self, effect: Effect, places: Places) -> str | None:
        match effect.kind:
            case "read" if effect.place == "guard" and (effect.recursive or "/**" in effect.target):
                holds_copies = places.credentials_under(effect.target.partition("/**")[0])
                return (
                    "read-credentials"
                    if holds_copies and (effect.recursive or not _BY_EXTENSION.search(effect.target))
                    else None
                )
            case "read" | "open" if effect.target in _MEMORY:
                return "open-machine"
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
            case "credential":
                return "reveal-credential"
            case "connect" | "send" | "authenticate" | "act":
                return outflows.rule_for(effect, places, self.policy)
        return _BY_KIND.get(effect.kind)


def _consumed(effects: Sequence[Effect]) -> set[int]:
    """The positions of the tokens that go straight into a later command, and not into a file."""
    consumed, is_followed = set(), False
    for number, effect in reversed(list(enumerate(effects))):
        if effect.kind == "write" and any(o.kind == "credential" and not o.place for o in effect.origins):
            break
        is_followed |= effect.kind == "exec"
        is_plain = effect.kind == "credential" and not (effect.how or effect.why)
        if is_plain and is_followed and any("token" in word for word in effect.argv):
            consumed.add(number)
    return consumed
