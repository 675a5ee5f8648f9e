"""The policy's `config_rules` and `tools` blocks."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from openguardrails.effects.model import DeclaredEffect
from openguardrails.models import Score, Trust
from openguardrails.policy.fields import AnyCase, Block, CategoryName, Host, Regex, Text

RuleDecision = Annotated[Literal["block", "require_approval"], AnyCase]


class Examples(Block):
    """Commands that `ogr policy test` runs against the rule."""

    match: list[str] = []
    no_match: list[str] = []


class CommandRule(Block):
    """Stop commands, by a regex on their text or by program and arguments."""

    id: Text
    regex: Regex | None = None
    program: Text | None = Field(None, description="A program's name or a glob, found behind any wrapper")
    args: list[Text] = Field([], description="Globs that must each match an argument, in any order")
    category: CategoryName = "security.malicious_command"
    decision: RuleDecision = "require_approval"
    score: Score = 0.9
    why: str = ""
    examples: Examples | None = None

    @model_validator(mode="after")
    def _has_one_test(self) -> Self:
        if (self.regex is None) == (self.program is None) or (self.args and not self.program):
            raise ValueError('give either "regex", or "program" with optional "args"')
        return self


class Allowance(Block):
    """Exempt one narrow action from the built-in rules. Every field that is given must match."""

    command: Text | None = Field(None, description="One whole simple command; each word may be a glob")
    tool: Text | None = Field(None, description="A tool's name or a glob")
    target: Text | None = Field(None, description="A glob for the path, host or URL acted on")
    rules: list[Text] = Field([], description="The rules to waive; by default, those that only ask")
    why: str = ""

    @model_validator(mode="after")
    def _is_narrow(self) -> Self:
        if not (self.command or self.tool or self.target):
            raise ValueError('give "command", "tool" or "target"; to switch a rule off, use "builtin_rules"')
        return self


class ConfigRules(Block):
    egress_allowlist: list[Host] | None = Field(None, description="If set, any other host needs approval")
    command_rules: list[CommandRule] = []
    builtin_rules: dict[str, Annotated[Literal["block", "require_approval", "allow", "off"], AnyCase]] = {}
    allow: list[Allowance] = []


class ToolDeclaration(Block):
    """What a tool does, where its name and arguments don't make that plain."""

    effects: list[Annotated[DeclaredEffect, AnyCase]] | None = None
    trust: Annotated[Trust, AnyCase] | None = Field(None, description="How far its results are trusted")
    commands: list[Text] | None = Field(None, description="Arguments that hold shell commands")
    paths: list[Text] | None = Field(None, description="Arguments that hold file paths")
    targets: list[Text] | None = Field(None, description="Arguments that say who or what is acted on")
