"""The vendor's surface: subclass `Detector`, and map an event to a verdict.

All that a detector needs is here or in `openguardrails`. The bundled detectors import nothing else.
"""

from collections.abc import Awaitable, Mapping, Sequence
from typing import Any, Self

import pluggy

from openguardrails import secrets
from openguardrails._util import addresses
from openguardrails._util.denials import DenyList, as_written
from openguardrails._util.display import printable
from openguardrails._util.globs import is_glob, literal_start, matches, within
from openguardrails._util.regex import compile_regex, compile_set
from openguardrails._util.time_left import time_left
from openguardrails.contract import limits
from openguardrails.contract.calls import ADDRESS, ToolCall, argv_of
from openguardrails.contract.effects import UNKNOWN_PART, Effect, Family, GitStep, Origin
from openguardrails.contract.errors import suggest
from openguardrails.contract.events import ACTIONS, KINDS, GuardEvent
from openguardrails.contract.frozen import all_text, strings
from openguardrails.contract.llm import HOST_MODELS
from openguardrails.contract.places import Places
from openguardrails.contract.provenance import ACTS, Labels, Trace
from openguardrails.contract.verbs import family_of, words_of
from openguardrails.contract.verdicts import (
    CATEGORY_PATTERN,
    Category,
    Finding,
    Modifications,
    Verdict,
    sentences,
    strictest,
)
from openguardrails.effects import disk, folders
from openguardrails.effects.git_reader import GitCannotAnswer, GitReader
from openguardrails.effects.hosts.catalog import host_masks, hosts_with_a_model
from openguardrails.effects.losses import Concern, losses_of
from openguardrails.effects.losses.reach import folder_of
from openguardrails.effects.normal_form.arguments import normal_arguments, plain_spelling
from openguardrails.effects.places import ELSEWHERE
from openguardrails.effects.program_names import program_name
from openguardrails.effects.reads import side_effect
from openguardrails.effects.selection import Selection, search_tool_selection, selection_of
from openguardrails.effects.shell.options import Options
from openguardrails.policy import Policy, PolicySource
from openguardrails.policy.rules import Allowance, CommandRule
from openguardrails.provenance.lexicon import names_an_act

__all__ = [
    "ACTIONS",
    "ACTS",
    "ADDRESS",
    "CATEGORY_PATTERN",
    "ELSEWHERE",
    "HOST_MODELS",
    "KINDS",
    "UNKNOWN_PART",
    "Allowance",
    "CommandRule",
    "Concern",
    "DenyList",
    "Detector",
    "Effect",
    "Family",
    "Finding",
    "GitCannotAnswer",
    "GitReader",
    "GitStep",
    "Labels",
    "Options",
    "Origin",
    "Places",
    "PolicySource",
    "Selection",
    "ToolCall",
    "Trace",
    "addresses",
    "all_text",
    "argv_of",
    "as_written",
    "compile_regex",
    "compile_set",
    "disk",
    "family_of",
    "folder_of",
    "folders",
    "host_masks",
    "hosts_with_a_model",
    "is_glob",
    "limits",
    "literal_start",
    "losses_of",
    "matches",
    "names_an_act",
    "normal_arguments",
    "plain_spelling",
    "printable",
    "program_name",
    "search_tool_selection",
    "secrets",
    "selection_of",
    "side_effect",
    "strings",
    "suggest",
    "time_left",
    "within",
    "words_of",
]

hookimpl = pluggy.HookimplMarker("openguardrails")


class Detector:
    provider: str = ""
    """The stable identity that policies, verdicts and benchmarks use."""
    handles: Sequence[str] = KINDS
    """The kinds of event to receive."""
    timeout_ms: float = limits.DETECTOR_TIMEOUT_MS
    """The deadline, unless the policy sets one."""
    inline: bool = False
    """Run on the caller's thread with no deadline. Only for code that never waits."""

    def evaluate(self, ev: GuardEvent) -> Verdict | Awaitable[Verdict]:
        """Judge one event. May be `async`, and may be called from several threads at once."""
        raise NotImplementedError(f"{type(self).__name__} has no evaluate()")

    @classmethod
    def from_policy(cls, policy: Policy, settings: Mapping[str, Any]) -> Self:
        """Build the detector from its entry in the policy's `detectors` block."""
        return cls(**settings)

    @classmethod
    @hookimpl
    def openguardrails_detectors(cls) -> "list[type[Detector]]":
        """The discovery hook. It lets an entry point name a class as well as a module."""
        return [cls]

    def verdict(self, ev: GuardEvent, findings: Sequence[Finding] = ()) -> Verdict:
        """The strictest of the findings, or `allow` if there are none."""
        if not findings:
            return Verdict.allowing(ev, self.provider)
        scores: dict[str, float] = {}
        for finding in findings:
            scores[finding.category] = max(finding.score, scores.get(finding.category, 0))
        spans = [span for finding in findings for span in finding.spans]
        return Verdict(
            ev.event_id,
            ev.guard_id,
            self.provider,
            strictest(finding.decision for finding in findings),
            [Category.of(name, score) for name, score in scores.items()],
            sentences(findings),
            modifications=Modifications("redact", spans) if spans else None,
            findings=list({(f.rule, f.why, f.part): f for f in findings}.values()),
        )
