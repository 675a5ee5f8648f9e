"""The format of a host's profile. The running guard uses these types only as annotations."""

from typing import Any, Literal, NotRequired, Required

from typing_extensions import TypedDict  # pydantic can't validate the standard one on Python 3.11

from openguardrails.contract.calls import Kept
from openguardrails.contract.effects import EffectKind, Family

Result = Literal["local", "model", "history", "web", "external"]
"""Where a tool's result comes from. `web` and `external` are untrusted, and the rest unverified."""

PythonRole = Literal["read", "write", "run", "fetch", "upload", "devtools"]


class Tool(TypedDict, total=False):
    """One or more tools. It covers a call that has one of its arguments, or any call if it lists none."""

    names: Required[list[str]]
    when: dict[str, str]  # a regex that the start of each argument must fit; an absent one is empty

    # Arguments, by role
    commands: list[str]
    code: list[str]
    sql: list[str]
    patches: list[str]
    urls: list[str]
    urls_in_text: list[str]
    reads: list[str]
    writes: list[str]
    deletes: list[str]
    regex: list[str]  # what a search looks for; with none, it shows whole files
    search_in: list[str]
    file_globs: list[str]
    workdir: list[str]
    job_scripts: list[str]  # run later, outside every hook
    text: list[str]  # only data, whatever its name suggests
    process: str  # names the live process that `commands` are typed into

    language: Literal["python"]  # of its `code`, where the tool's name would mislead
    presses_enter: bool
    searches_hidden_files: bool  # but not those that git ignores
    job_folder: str  # where a job's script is looked for, starting with one of the `home_variables`
    effects: list[EffectKind]
    act: Family
    targets: list[str]  # the arguments that say who the act is aimed at
    result: Result  # `local` unless given
    answer: str  # the field of the result that holds what the user typed
    no_answer: str  # a regex for how the host's own words begin, when it puts them there in the user's place
    nested_answers: list[str]  # globs over the dotted paths of other such fields


class Files(TypedDict, total=False):
    """Globs that start with `~/` for any home, `/` for the machine, or `**/` for any folder."""

    settings: list[str]  # can switch its hooks off, so changing them is tampering
    loads_guard: list[str]  # the settings that are protected even while they don't exist
    startup: list[str]  # hooks and settings that people ask agents to edit, which needs approval
    secrets: list[str]
    state: list[str]  # its history, memory and jobs
    standing_orders: list[str]  # what later sessions obey
    drafts: list[str]  # what its file tools write before they rename it
    profiles: dict[str, str]  # a folder, and the folders that hold further copies of its files


class Sends(TypedDict):
    """A subcommand that sends a message, and its options that take a value."""

    subcommand: str
    to: list[str]
    files: list[str]
    other_options: list[str]


class Program(TypedDict, total=False):
    names: Required[list[str]]
    packages: list[str]  # as npm names them
    switch_variables: list[str]  # start it without its hooks or approvals
    persons_commands: list[str]  # that only a person may type into it
    sends: Sends


class Python(TypedDict):
    """For a host that shares the guard's Python environment."""

    distribution: str
    package: str
    main: str  # the module that is its command line
    controls: list[str]  # modules that can approve a call or change its settings
    functions: dict[str, PythonRole]  # its tools, as code calls them


class NotTyped(TypedDict):
    """A part of a prompt that the host, and not the person, put there."""

    pattern: str  # outside text can forge an ending, so let it run to the last one
    when: NotRequired[str]  # a pattern that must also be somewhere in the prompt
    trust: Literal["unverified", "untrusted"]
    ref: str


class Example(TypedDict):
    tool: str
    arguments: dict[str, Any]
    expect: str  # `allow`, or a rule that stops it


class Host(TypedDict, total=False):
    version: Required[Literal[1]]
    title: Required[str]
    _comment: str
    shell_keeps: list[Kept]
    tool_prefixes: list[str]  # namespaces that a tool's name may come with
    bookkeeping: list[str]  # tools that touch nothing but the agent's own session
    tools: list[Tool]
    home_variables: dict[str, str]  # each with the folder that it replaces
    files: Files
    program: Program
    python: Python
    not_typed: list[NotTyped]
    switch_settings: list[str]  # regexes for what switches its hooks off, or outranks them, in a file
    masks: list[str]  # regexes for what it puts in place of a secret
    lends_model: bool  # whether a judge can use the host's own model
    examples: Required[list[Example]]
