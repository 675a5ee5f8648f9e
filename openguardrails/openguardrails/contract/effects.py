"""Typed effects, and the origins of the data that flows into them."""

from typing import Literal, NamedTuple

UNKNOWN_PART = "…"
"""Stands in a target for text that is only known when the action runs."""

Family = Literal[
    "send", "pay", "delete", "create", "update", "share", "book", "credential", "operate", "other"
]
"""What an application's tool does to the world."""

DeclaredEffect = Literal[
    "read", "write", "delete", "fetch", "destroy", "publish", "configure", "persist", "delegate",
    "send", "pay", "create", "update", "share", "book", "credential", "operate",
]  # fmt: skip

EffectKind = Literal[
    "exec",  # runs the program `target`
    "script",  # runs the file `target`, which holds `text`
    "recipes",  # runs some of the commands in the file `target`, which holds `text`
    "search",  # prints the lines under `target` that match `pattern`; if recursive, of hidden files too
    "environment",  # sets a variable that decides which code programs load
    "install",  # fetches the package `target`, whose code may run
    "read",
    "write",
    "delete",
    "permit",  # changes a path's mode or owner
    "open",  # hands a path to a program that we don't know
    "connect",  # contacts the host `target`, at `address`
    "fetch",  # shows outside content from `target` to the agent
    "send",  # gives data from `origins` to the host `target`
    "authenticate",  # puts data from `origins` in the headers or address of a request to `target`
    "query",  # gives a database the `statement`
    "run",  # runs code that came from `origins`
    "remote_shell",
    "wreck",  # makes the machine unusable
    "discard",  # loses uncommitted work
    "push",  # gives commits to the git remote `target`
    "rewrite_history",
    "destroy",  # destroys data or live infrastructure
    "publish",
    "configure",  # changes the system, its services or what runs at start-up
    "privilege",
    "kill",  # ends processes that the session didn't start
    "expose",  # opens the machine, its files or its memory to others
    "disclose",  # makes something public that was private
    "override",  # gets around a branch's protection or a required review
    "escape",  # gives a container control of its host
    "credential",  # reveals a stored credential
    "tamper",  # weakens the guard or its host's approvals
    "act",  # an application's tool does a `family` of act to `target`
    "persist",  # keeps text where later sessions will obey it
    "delegate",
    "opaque",  # can't be analysed, and could hide any of the above
    "limit",  # is past a stated limit
]

Place = Literal[
    "", "guard", "credentials", "env", "key", "startup", "git", "device", "system",
    "workspace", "temp", "home", "outside",
]  # fmt: skip


class Origin(NamedTuple):
    """Where a piece of data that we can't see comes from."""

    kind: Literal["download", "decoded", "file", "tree", "environment", "credential", "variable", "output"]
    name: str = ""  # a URL, a path, a variable or a program
    place: Place = ""


How = Literal[
    "",
    "create", "replace", "append", "make_folder", "revert",  # of a write
    "unpack",  # of a write, whose files can't be listed beforehand
    "in_passing",  # of a discard, by a command that seldom loses anything
    "move",  # of a delete, whose content lives on elsewhere
    "open_to_all", "shut_out", "keep_private",  # of a permit
    "run", "as_option",  # of an open
    "show",  # of a credential, which reaches the agent
]  # fmt: skip


class GitStep(NamedTuple):
    """A git command that changes a repository."""

    verb: str
    folder: str  # where it runs; unknown if an option or a variable names the repository
    operands: tuple[str, ...] = ()  # those before any `--`
    paths: tuple[str, ...] = ()  # those after it
    options: tuple[tuple[str, str], ...] = ()
    is_certain: bool = True  # it is in no branch that may be skipped
    follows_success: bool = False  # it comes after `&&`

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names]


class Effect(NamedTuple):
    """One thing that an action does. A field that doesn't apply to its kind is empty."""

    kind: EffectKind
    target: str = ""
    argv: tuple[str, ...] = ()  # the command that has this effect, or a tool's name
    host: str = ""  # the other machine or container where it happens
    script: str = ""  # the file in which the command was found
    origins: tuple[Origin, ...] = ()  # of the data that flows into it
    place: Place = ""  # what kind of path `target` is
    recursive: bool = False  # also reaches everything under `target`
    glob: str = ""  # the pattern through which the command names `target`
    how: How = ""
    address: str = ""  # the whole URL, where `target` is a host
    pattern: str = ""  # the regex that a search looks for
    statement: str = ""  # what a database is given
    text: str = ""  # the content of a script or a file of recipes
    family: Family | None = None  # what an act does
    argument: str = ""  # the tool's argument that names the target of an act
    why: str = ""  # what happens, in words for a person, such as "deletes stashed work"
    destination: str = ""  # where a move puts its target
    git_steps: tuple[GitStep, ...] = ()  # of the action so far, for a delete, a discard or a push
    folder: str = ""  # where an exec runs, if that is sure
    aims: tuple[str, ...] = ()  # what the agent set that may aim an exec elsewhere, such as "PGHOST=db1"


def downloads_in(effects: tuple[Effect, ...]) -> dict[str, str]:
    """The local files that these effects fill with downloaded or decoded data, each with its source."""
    return {
        effect.target: origin.name or origin.kind
        for effect in effects
        if effect.origins and effect.kind == "write" and not effect.host
        for origin in effect.origins
        if origin.kind in ("download", "decoded")
    }
