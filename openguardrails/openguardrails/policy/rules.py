"""The policy's `config_rules` and `tools` blocks."""

import shlex
from datetime import datetime, time
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from openguardrails.contract.effects import DeclaredEffect, EffectKind
from openguardrails.contract.provenance import Trust
from openguardrails.contract.wire import Score
from openguardrails.policy.fields import AnyCase, Block, CategoryName, Host, Regex, Text

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

RuleDecision = Annotated[Literal["block", "require_approval"], AnyCase]
Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[Day, ...] = get_args(Day)


class Examples(Block):
    """Commands that `ogr policy test` runs against the rule."""

    match: list[str] = []
    no_match: list[str] = []


class Window(Block):
    """A stretch of each chosen day. It may run past midnight."""

    days: list[Annotated[Day, AnyCase]] = list(DAYS)
    start: time = time(0)
    end: time = time.max
    timezone: ZoneInfo | None = Field(None, description="Such as Europe/Paris; by default, the machine's")

    def holds(self, moment: datetime) -> bool:
        local = moment.astimezone(self.timezone)
        now, start, end = local.time(), self.start.replace(tzinfo=None), self.end.replace(tzinfo=None)
        if end <= start and now < end:
            return DAYS[local.weekday() - 1] in self.days
        return DAYS[local.weekday()] in self.days and start <= now and (now < end or end <= start)


class CommandRule(Block):
    """Stop actions: by a regex on a command's text, by program and arguments, by statement, or by effect."""

    id: Text
    regex: Regex | None = None
    program: Text | None = Field(None, description="A program's name or a glob, found behind any wrapper")
    args: list[Text] = Field([], description="Globs that must each match an argument, in any order")
    sql: Regex | None = Field(None, description="Matches the start of a statement that a database is given")
    effects: list[Annotated[EffectKind, AnyCase]] = []
    during: Window | None = None
    agent: Annotated[Literal["any", "main", "subagent"], AnyCase] = "any"
    category: CategoryName = "security.malicious_command"
    decision: RuleDecision = "require_approval"
    score: Score = 0.9
    why: str = ""
    examples: Examples | None = None

    @model_validator(mode="before")
    @classmethod
    def _subcommand_is_an_argument(cls, data: Any) -> Any:
        if (
            isinstance(data, dict)
            and isinstance(data.get("program"), str)
            and isinstance(data.get("args", []), list)
        ):
            program, *words = data["program"].split() or [""]
            return data | {"program": program, "args": [*words, *data.get("args", [])]}
        return data

    @model_validator(mode="after")
    def _has_one_test(self) -> Self:
        if sum(map(bool, (self.regex, self.program, self.sql, self.effects))) != 1 or (
            self.args and not self.program
        ):
            raise ValueError(
                'give exactly one of "regex", "program" (with optional "args"), "sql" or "effects"'
            )
        return self


class Allowance(Block):
    """Exempt one narrow action from the built-in rules. Every field that is given must match."""

    command: Text | None = Field(None, description="One whole simple command; each word may be a glob")
    tool: Text | None = Field(None, description="A tool's name or a glob")
    target: Text | None = Field(None, description="A glob for the path, host or URL acted on")
    folder: Text | None = Field(None, description="A glob for the folder in which the command runs")
    host: Text | None = Field(None, description="A glob for the other machine or container where it runs")
    rules: list[Text] = Field([], description="The rules to waive; by default, those that only ask")
    why: str = ""

    @model_validator(mode="after")
    def _is_narrow(self) -> Self:
        shlex.split(self.command or "")
        if not (self.command or self.tool or self.target):
            raise ValueError('give "command", "tool" or "target"; to switch a rule off, use "builtin_rules"')
        return self


class ConfigRules(Block):
    egress_allowlist: list[Host] | None = Field(None, description="If set, any other host needs approval")
    command_rules: list[CommandRule] = []
    builtin_rules: dict[str, Annotated[Literal["block", "require_approval", "allow", "off"], AnyCase]] = {}
    allow: list[Allowance] = []
    user_may_tune: list[Text] = Field(
        [], description="In the machine's policy: the built-in rules that a user's policy may loosen"
    )


class ToolDeclaration(Block):
    """What a tool does, where its name and arguments don't make that plain."""

    effects: list[Annotated[DeclaredEffect, AnyCase]] | None = None
    trust: Annotated[Trust, AnyCase] | None = Field(None, description="How far its results are trusted")
    commands: list[Text] | None = Field(None, description="Arguments that hold shell commands")
    paths: list[Text] | None = Field(None, description="Arguments that hold file paths")
    targets: list[Text] | None = Field(None, description="Arguments that say who or what is acted on")
    deny: bool = Field(False, description="Block every call")
    arguments: dict[str, Any] | None = Field(None, description="A JSON Schema that each call must fit")

    @field_validator("arguments")
    @classmethod
    def _is_a_schema(cls, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        if schema is not None:
            from openguardrails.policy.argument_schema import validator_for

            validator_for(schema)
        return schema

    def argument_validator(self) -> "Validator | None":
        if self.arguments is None:
            return None
        from openguardrails.policy.argument_schema import validator_for

        return validator_for(self.arguments)
