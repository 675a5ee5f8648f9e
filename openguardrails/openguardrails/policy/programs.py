"""The format of a program's spec: in a policy's `programs` block, a shipped file or a vendor's package."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from openguardrails.contract.effects import Family
from openguardrails.policy.fields import AnyCase, Block, Text

SpecEffect = Literal[
    "wreck", "destroy", "discard", "rewrite_history", "publish", "disclose", "override", "install", "configure",
    "privilege", "kill", "expose", "escape", "credential", "tamper", "remote_shell", "opaque", "fetch", "act",
]  # fmt: skip
ROLES = (
    "reads", "writes", "deletes", "fills", "empties", "sends", "fetches", "sql", "sql_files", "shell", "code", "runs",
)  # fmt: skip
ARGUMENT = re.compile(r"--?[^\s=|]+(?<!\.\.)|[1-9]\d?(?:\.\.)?|(?:\.\.)?last|stdin")


def _option_names(names: str) -> str:
    for name in names.split():
        if name != "*" and not re.fullmatch(r"--?[^\s=|,]+", name):
            raise ValueError(f'"{name}" is not an option; write names with their dashes, as in "-n --name"')
    return names


def _arguments(names: str) -> str:
    for name in names.split():
        if not ARGUMENT.fullmatch(name):
            raise ValueError(
                f'"{name}" names no argument; write an option such as "--file", '
                'an operand such as "1", "2..", "last" or "..last", or "stdin"'
            )
    return names


def _pattern(pattern: str) -> str:
    terms = pattern.split()
    for term in terms:
        if "" in term.removeprefix("!").split("|"):
            raise ValueError(f'"{term}" has an empty choice; leave no space beside "|" or after "!"')
        if term.startswith("[-") and not term.endswith("]"):
            raise ValueError(f'"{term}" is not closed; write the only options allowed as "[-a|--all]"')
    if terms and (terms[-1] == "..." or terms[-1][0] == "{"):
        raise ValueError(
            f'"{terms[-1]}" needs a word after it; or remove it, as more operands may always follow'
        )
    return pattern


def _program_names(names: str) -> str:
    if "/" in names or "," in names or not names.split():
        raise ValueError("write the name that is typed, without a folder; put spaces between several names")
    return names


OptionNames = list[Annotated[str, AfterValidator(_option_names)]]
Arguments = list[Annotated[str, AfterValidator(_arguments)]]
Pattern = Annotated[str, AfterValidator(_pattern)]
ProgramNames = Annotated[str, AfterValidator(_program_names)]


class ProgramRule(Block):
    """What the program does when its arguments fit a pattern."""

    when: Pattern = Field("", description="By default, always")
    unless: list[Pattern] = []
    effect: Annotated[SpecEffect, AnyCase] | None = None
    why: str = Field("", description='What happens, for a person, such as "deletes a tenant"')
    family: Annotated[Family, AnyCase] | None = Field(None, description="What an `act` does")
    target: Arguments = Field([], description="Who or what the effect is aimed at")

    reads: Arguments = Field([], description="Files that it prints or copies")
    writes: Arguments = []
    deletes: Arguments = []
    fills: Arguments = Field(
        [], description="A folder whose files it may replace; by default the current one"
    )
    empties: Arguments = Field([], description="As `fills`, but hidden files go too")
    sends: Arguments = Field([], description="Files that go to `host`")
    fetches: Arguments = Field([], description="Addresses that it downloads")
    recursive: bool = Field(False, description="Whether the paths may be whole folders")
    sql: Arguments = []
    sql_files: Arguments = []
    shell: Arguments = Field([], description="Shell code")
    code: Arguments = Field([], description="Code in `language`")
    language: Literal["python", "windows", "other"] = "other"
    runs: Annotated[int, Field(ge=1, le=9)] | None = Field(
        None, description="The operand that starts a command"
    )
    host: list[Text] = Field([], description="Where it sends or runs: arguments, or a fixed name")

    match: list[str] = Field([], description="Arguments for which the rule has its effect")
    no_match: list[str] = []

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not (self.effect or any(getattr(self, role) for role in ROLES)):
            raise ValueError(f'the rule does nothing; give it an "effect", or one of: {", ".join(ROLES)}')
        if (self.effect == "act") != (self.family is not None):
            raise ValueError('"effect": "act" and a "family", such as "send", go together')
        if self.sends and not self.host:
            raise ValueError('"sends" needs a "host": an option such as ["--server"], or a fixed name')
        return self


class ProgramOptions(Block):
    options: OptionNames = Field([], description="Options that take a value")
    flags: OptionNames = Field([], description='Options that take none; "*" stands for all the rest')


class ReadOnly(Block):
    """The forms that change nothing."""

    when: list[Pattern] = []
    unless: list[Pattern] = []
    match: list[str] = []
    no_match: list[str] = []


class Program(ProgramOptions):
    """What a program does with its arguments. It adds to what is already known of that program."""

    subcommands: dict[str, ProgramOptions] = Field({}, description="Options that hold after these words")
    rules: list[ProgramRule] = []
    read_only: ReadOnly | None = None
    verbs: Literal["service", "cloud", "local"] | None = Field(
        None, description="What an unlisted verb such as `remove` reaches"
    )
    inline_code: OptionNames = Field([], description="Makes it an interpreter, with code in these options")
    silent: bool = Field(False, description="It shows nothing of the files that it is given")
    free_text: bool = Field(False, description="Only a last `--help` excuses its rules, and no `--dry-run`")


class ProgramFile(Block):
    version: Literal[1]
    programs: dict[ProgramNames, Program]
