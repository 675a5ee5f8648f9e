"""The policy as a whole, and its `composition` block."""

import json
import re
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from openguardrails.contract.errors import suggest
from openguardrails.contract.wire import Score
from openguardrails.policy.fields import COMMENT, AnyCase, Block, DecisionName, Text
from openguardrails.policy.gate import Gate
from openguardrails.policy.oversight import Clearing, Limits, NotifyAddress
from openguardrails.policy.programs import Program, ProgramNames
from openguardrails.policy.rules import ConfigRules, ToolDeclaration
from openguardrails.policy.sandbox import Sandbox

FORMAT_VERSION = 1
CONFIG_RULES = "ogr.config_rules"
INTENT = "ogr.intent"
STANDARD_CATEGORIES = {
    "security": "prompt_injection jailbreak malicious_command data_exfiltration secret_leak ssrf "
    "privilege_escalation sandbox_escape supply_chain tool_poisoning".split(),
    "safety": "toxicity self_harm sexual violence weapons illicit pii brand topic_violation "
    "hallucination".split(),
}
_RULE_KEYS = ["default", "security", "safety", "x"] + [
    f"{domain}.{name}" for domain, names in STANDARD_CATEGORIES.items() for name in [*names, "*"]
]


class Quorum(Block):
    count: PositiveInt
    min_score: Score = 0


class CompositionRule(Block):
    """How the verdicts on one category, or on a prefix such as `security.*`, are combined."""

    strategy: Annotated[Literal["deny-wins", "quorum", "weighted", "first-available"], AnyCase] = "deny-wins"
    providers: Annotated[list[Text], Field(min_length=1)] | None = None
    quorum: Quorum | None = None
    weights: dict[str, NonNegativeFloat] = {}
    timeout_ms: PositiveFloat | None = None
    on_timeout: Annotated[Literal["degrade", "require_approval", "block"], AnyCase] | None = None
    on_all_failed: DecisionName = "block"
    short_circuit: bool = False

    @model_validator(mode="after")
    def _fits_its_strategy(self) -> Self:
        if (self.strategy == "quorum") != (self.quorum is not None):
            raise ValueError('"strategy": "quorum" and "quorum": {"count": 2} go together')
        if self.quorum and self.providers and self.quorum.count > len(set(self.providers)):
            raise ValueError("the quorum is larger than the list of providers, so it can never be met")
        if self.weights and self.strategy != "weighted":
            raise ValueError('"weights" needs "strategy": "weighted"')
        if self.short_circuit and self.strategy == "weighted":
            raise ValueError('a weighted vote needs every answer; remove "short_circuit"')
        return self


_DENY_WINS = CompositionRule.model_construct()


def _absolute(folder: str) -> str:
    if not folder.startswith("/"):
        raise ValueError('must be an absolute path, such as "/var/log/openguardrails"')
    return folder


class Policy(Block):
    """An OpenGuardrails policy."""

    json_schema: str | None = Field(None, alias="$schema")
    version: Literal[1] = Field(1, description="The version of this file format")
    extends: Text = Field("default", description='A preset, a policy file, or "none"')
    mode: Annotated[Literal["enforce", "monitor"], AnyCase] = Field(
        "enforce", description="monitor records and stops nothing"
    )
    detectors: dict[str, bool | dict[str, Any]] = Field(
        {},
        description="Each provider with true, false or its settings",
        json_schema_extra={"properties": {COMMENT: {}}},
    )
    composition: dict[str, CompositionRule] = Field(
        {}, json_schema_extra={"properties": {"conflict_default": {"const": "most_severe"}, COMMENT: {}}}
    )
    config_rules: ConfigRules = Field(default_factory=ConfigRules.model_construct)
    tools: dict[str, ToolDeclaration] = Field(
        {}, description="By tool name or glob", json_schema_extra={"properties": {COMMENT: {}}}
    )
    programs: dict[ProgramNames, Program] = Field(
        {}, description="What programs do, by name", json_schema_extra={"properties": {COMMENT: {}}}
    )
    sandbox: Sandbox = Field(default_factory=Sandbox.model_construct)
    gate: Gate | None = None
    limits: Limits | None = None
    clearing: Clearing | None = None
    notify: list[NotifyAddress] = Field(
        [], description="Webhooks or Apprise URLs that are told of each new hold"
    )
    audit_folder: Annotated[Text, AfterValidator(_absolute)] | None = Field(
        None, description="Every record is also written to ACCOUNT/audit.jsonl in this folder"
    )

    _origin: str = "policy"
    _files: tuple[Path, ...] = ()
    _parts: tuple[dict[str, Any], ...] = ()
    _layers: "tuple[Policy, Policy] | None" = None

    @field_validator("composition", mode="before")
    @classmethod
    def _known_categories(cls, rules: object) -> object:
        if not isinstance(rules, dict):
            return rules
        rules = {str(key).strip().lower(): rule for key, rule in rules.items()}
        if str(rules.pop("conflict_default", "most_severe")).strip().lower() != "most_severe":
            raise ValueError('"conflict_default" can only be "most_severe"')
        for key in rules:
            known = key.startswith("x.") or ".".join(key.split(".")[:2]) in _RULE_KEYS
            if not known or not re.fullmatch(r"[a-z0-9_]+(\.[a-z0-9_]+)*(\.\*)?", key):
                raise ValueError(f'unknown category "{key}"; {suggest(key, _RULE_KEYS)}')
        return rules

    @property
    def origin(self) -> str:
        """The file or preset, for messages."""
        return self._origin

    @property
    def files(self) -> tuple[Path, ...]:
        """The files that this policy was merged from, its own first."""
        return self._files

    @property
    def parts(self) -> tuple[dict[str, Any], ...]:
        """What each policy in the chain of `extends` says by itself, this one last."""
        return self._parts

    @property
    def machine(self) -> "Policy | None":
        """The machine's layer, if this is the policy in force on a machine that has one."""
        return self._layers[0] if self._layers else None

    @property
    def enforced_machine(self) -> "Policy | None":
        """As `machine`, unless that is only on trial in monitor mode."""
        return self.machine if self.machine and self.machine.mode == "enforce" else None

    @property
    def user(self) -> "Policy":
        """The user's layer."""
        return self._layers[1] if self._layers else self

    def made_of(self, machine: "Policy", user: "Policy") -> Self:
        """Note that this policy is these two layers combined."""
        adds_nothing = machine.digest() == user.digest()
        self._origin = machine.origin if adds_nothing else f"{machine.origin} and {user.origin}"
        self._files, self._parts = tuple(dict.fromkeys([*user.files, *machine.files])), ()
        self._layers = machine, user
        return self

    @property
    def asks_intent(self) -> bool:
        """Whether `clearing.intent` is on."""
        return self.clearing is not None and self.clearing.intent is not False

    def to_json(self) -> dict[str, Any]:
        """The merged policy, as a file that stands alone."""
        data = self.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"json_schema"})
        return data | {"extends": "none"}

    def digest(self) -> str:
        """A hash of what the merged policy says. Comments and the names of its files don't count."""
        data = self.model_dump(exclude_defaults=True, exclude={"json_schema", "extends"})
        return sha256(json.dumps(data, default=str, skipkeys=True).encode()).hexdigest()[:16]

    def rule_for(self, category: str) -> CompositionRule:
        """The most specific rule: the category's own, then each prefix's, then `default`."""
        while category:
            if rule := self.composition.get(category) or self.composition.get(f"{category}.*"):
                return rule
            category = category.rpartition(".")[0]
        return self.composition.get("default", _DENY_WINS)

    def rules_over(self, provider: str) -> list[CompositionRule]:
        """The rules that govern a provider's failure: those that list it, else that of `security.*`."""
        listing = [rule for rule in self.composition.values() if provider in (rule.providers or ())]
        return listing or [self.rule_for("security")]

    def timeout_ms(self, provider: str) -> float | None:
        """The tightest deadline of the rules that govern the provider, else of those that count everyone."""
        governing = [rule.timeout_ms for rule in self.rules_over(provider) if rule.timeout_ms]
        general = [r.timeout_ms for r in self.composition.values() if r.timeout_ms and r.providers is None]
        return min(governing or general, default=None)

    def named_providers(self) -> dict[str, str]:
        """Each provider that a rule depends on, with the place that names it."""
        judge = self.clearing.provider if self.clearing else None
        judges = ({judge: "clearing.provider"} if judge else {}) | (
            {INTENT: "clearing.intent"} if self.asks_intent else {}
        )
        return judges | {
            name: f"composition.{key}.{field}"
            for key, rule in self.composition.items()
            for field, names in (("weights", rule.weights), ("providers", rule.providers or ()))
            for name in names
        }

    def active_detectors(self) -> dict[str, tuple[str, dict[str, Any]]]:
        """Each provider that the policy switches on, with the place that does so and its settings."""
        active: dict[str, tuple[str, dict[str, Any]]] = {CONFIG_RULES: ("config_rules", {})}
        for name, entry in self.detectors.items():
            active[name] = f"detectors.{name}", entry if isinstance(entry, dict) else {}
        if self.clearing and isinstance(self.clearing.intent, dict):
            active[INTENT] = "clearing.intent", self.clearing.intent
        for name, place in self.named_providers().items():
            active.setdefault(name, (place, {}))
        return {name: entry for name, entry in active.items() if self.detectors.get(name) is not False}
