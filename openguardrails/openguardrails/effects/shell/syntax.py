"""The syntax tree of a shell script. A word with nothing to expand is a plain string."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias


class Bare(NamedTuple):
    """Unquoted text in which braces or a tilde may expand."""

    text: str


class Parameter(NamedTuple):
    name: str
    quoted: bool
    operator: str = ""  # such as ":-" or "##"
    operand: "Word" = ""
    subscript: "Word | None" = None
    prefix: str = ""  # "#" for the length, "!" for indirection


class Substitution(NamedTuple):
    kind: str  # "$", "<" or ">"
    body: "Script"
    quoted: bool = False


class Arithmetic(NamedTuple):
    expression: "Word"


class Array(NamedTuple):
    items: "list[Word]"


Part: TypeAlias = str | Bare | Parameter | Substitution | Arithmetic | Array
Word: TypeAlias = str | list[Part]


@dataclass(slots=True)
class Redirect:
    descriptor: str  # "", a number, or a {name}
    operator: str
    target: Word  # for a heredoc, its body


class Assignment(NamedTuple):
    name: str
    value: Word
    appends: bool = False


@dataclass(slots=True)
class Command:
    words: list[Word] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)


class Step(NamedTuple):
    """A pipeline, with the operators before and after it."""

    stages: "list[Node]"
    joined_by: str = ""  # "&&" or "||"
    background: bool = False


Script: TypeAlias = list[Step]


class Group(NamedTuple):
    body: Script
    subshell: bool = False


class If(NamedTuple):
    parts: list[Script]  # a condition, its branch, and so on


class While(NamedTuple):
    condition: Script
    body: Script
    until: bool = False


class For(NamedTuple):
    name: str
    items: list[Word]
    body: Script


class Case(NamedTuple):
    subject: Word
    arms: list[tuple[list[Word], Script]]
    falls_through: bool


class Test(NamedTuple):
    """`[[ ]]` or `(( ))`: words that are expanded and nothing more."""

    words: list[Word]


class Function(NamedTuple):
    name: str
    body: "Node"
    text: str  # the whole definition


class Coprocess(NamedTuple):
    name: str
    body: "Node"


class Redirected(NamedTuple):
    body: "Node"
    redirects: list[Redirect]


Node: TypeAlias = Command | Group | If | While | For | Case | Test | Function | Coprocess | Redirected
