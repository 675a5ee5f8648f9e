"""Shell code as a list of steps, whatever its layout."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from openguardrails.contract.context import Context
from openguardrails.effects import disk
from openguardrails.effects.normal_form.arguments import Arguments, Use, normal_arguments
from openguardrails.effects.normal_form.splitting import Simple, split
from openguardrails.effects.normal_form.words import AS_TYPED, absolute, is_literal, plain

_JOINTS = (";", "&&", "||", "|")
_IDLE = ("true", ":", "pwd")
_CHANGES_THE_SHELL = frozenset(
    ". alias builtin cd command declare enable eval exec exit export getopts hash let local mapfile popd pushd "
    "read readarray readonly return set shift shopt source trap typeset ulimit umask unalias unset wait".split()
)
_READ_BY_THE_SHELL = re.compile(
    r"IFS|HOME|(?:OLD)?PWD|(?:CD)?PATH|\w*IGNORE|BASH\w*|POSIXLY_CORRECT|RANDOM|E?UID|_|PS\d|PROMPT_\w+"
)
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_STOPS_AT_AN_ERROR = re.compile(r"set -(?:eu?|ue)(?:o pipefail| -o pipefail)?")
_MUTES_ERRORS = ("2>", "/dev/null")
_ONLY_MUTES = {_MUTES_ERRORS, ("2>&", "1"), (">", "/dev/null"), ("1>", "/dev/null"), ("&>", "/dev/null")}


class Step(NamedTuple):
    before: str  # what joins it to the last step
    folder: str  # where it runs, if that matters
    assignments: tuple[str, ...]
    arguments: Arguments
    redirects: tuple[tuple[str, str], ...]


class Form(NamedTuple):
    steps: list[Step]
    rest: str = ""
    is_literal: bool = False  # every word's value is known, so the shell's state makes no difference


class _NotPlain(Exception):
    """The code has a loop, a branch or a change to the shell, so its steps can't be followed one by one."""


def normal_code(code: str, folder: str, context: Context) -> Form:
    """The form of code that starts in the folder. Raises DefinesFunction or LimitError."""
    commands, rest = split(code)
    is_home_moved = "HOME" in context.shell.variables or "HOME" in re.sub(r"\$HOME\b|\$\{HOME\}", "", code)
    variables = {} if is_home_moved else {"HOME": context.places.home}
    if not rest and all(command.before in _JOINTS for command in commands):
        chained = _stopping_at_an_error(commands)
        for follows_variables in (True, False):
            with suppress(_NotPlain):
                form = _Walk(chained or commands, folder, context, variables, follows_variables).form()
                if form.is_literal or not chained:  # else it matters whether a variable must be set
                    return form
    return Form([_as_placed(command, folder, variables) for command in commands], rest)


def _stopping_at_an_error(commands: list[Simple]) -> list[Simple]:
    """What follows `set -e`, joined by `&&`, where that does the same."""
    if len(commands) < 2 or commands[0].redirects or commands[0].assignments:
        return []
    first, *others = commands
    joints = [command.before for command in others[1:]]
    is_one_list = {*joints} - {"|"} in ({";"}, {"&&"}, set()) and others[0].before in (";", "&&")
    is_pipe_last = "|" not in joints or {*joints[joints.index("|") :]} == {"|"}
    if not (_STOPS_AT_AN_ERROR.fullmatch(" ".join(first.words)) and is_one_list and is_pipe_last):
        return []
    chained = [replace(command, before="|" if command.before == "|" else "&&") for command in others[1:]]
    return [replace(others[0], before=";"), *chained]


def _as_placed(command: Simple, folder: str, variables: Mapping[str, str]) -> Step:
    """Only its own words are respelt."""
    words = [plain(word, variables) for word in command.words]
    arguments = normal_arguments(words) if words else Arguments(())
    return Step(command.before, folder, tuple(command.assignments), arguments, tuple(command.redirects))


class _Walk:
    """Follows a list of commands. A `cd` or a variable goes into the steps that use it, and an `echo` goes away."""

    def __init__(
        self,
        commands: list[Simple],
        folder: str,
        context: Context,
        variables: Mapping[str, str],
        follows_variables: bool,
    ) -> None:
        self._commands, self._folder, self._context = commands, folder, context
        self._variables = dict(variables)
        self._follows_variables = follows_variables
        self._steps: list[Step] = []
        self._joints: list[str] = []  # since the last step
        self._followed: set[str] = set()
        self._is_literal = True
        self._kinds = {command.before for command in commands[1:]} - {"|"}

    def form(self) -> Form:
        commands = self._commands
        acts = (at for at, one in enumerate(commands) if one.before == "|" or not self._is_idle(one))
        last_act = max(acts, default=0)
        for at, (command, after) in enumerate(zip(commands, [*commands[1:], Simple(";")], strict=False)):
            self._joints.append(command.before)
            words = list(map(self._plain, command.words))
            if len(commands) == 1 and (inner := self._inner_shell(command, words)):
                return inner
            if "|" in (command.before, after.before) or not self._takes_in(command, words):
                is_tested = after.before in ("&&", "||") and at < last_act
                self._add(command, words, is_piped=after.before == "|", is_tested=is_tested)
        if self._followed and not (self._is_literal and self._followed <= self._used_variables()):
            raise _NotPlain
        return Form(self._steps, is_literal=self._is_literal)

    def _inner_shell(self, command: Simple, words: list[str]) -> Form | None:
        if command.assignments or command.redirects or len(words) != 3 or not all(map(is_literal, words)):
            return None
        shell = normal_arguments(words)
        if shell.program not in (("bash",), ("sh",)) or ("-c",) not in shell.options:
            return None
        inner = normal_code(words[2], self._folder, self._context)
        if ("-l",) in shell.options:  # start-up files run first
            inner = inner._replace(rest=f"{shell.program[0]} -l in {self._folder} {inner.rest}")
        return inner if inner.is_literal else None

    def _takes_in(self, command: Simple, words: list[str]) -> bool:
        """Whether the command needs no step of its own."""
        if not _ONLY_MUTES.issuperset(command.redirects) or (command.assignments and words):
            return False
        if not words:
            return self._assigns(command)
        return self._moves(words[1]) if words[0] == "cd" and len(words) == 2 else self._is_idle(command)

    def _is_idle(self, command: Simple) -> bool:
        """Whether it only tells the agent something that the agent wrote itself."""
        words = [self._plain(word.replace("$?", "0")) for word in command.words]
        is_printf = words[:1] == ["printf"] and bool(re.fullmatch(r"(?!-)(?:[^%]|%s)+", "".join(words[1:2])))
        is_idle = words[:1] == ["echo"] or is_printf or " ".join(words) in _IDLE
        return is_idle and all(map(is_literal, words)) and _ONLY_MUTES.issuperset(command.redirects)

    def _has_run_for_all_that_follows(self) -> bool:
        return self._kinds <= {"&&"} or not (self._steps or "||" in self._joints)

    def _moves(self, path: str) -> bool:
        context = self._context
        folder = self._locate(path + "/", True)
        is_searched = "CDPATH" in context.environment or "CDPATH" in context.shell.variables
        is_there = context.places.local and disk.is_folder(folder) and disk.real_path(folder) == folder
        if is_searched or path[:1] in "-" or not (is_there and self._has_run_for_all_that_follows()):
            return False
        self._folder = folder
        return True

    def _assigns(self, command: Simple) -> bool:
        context = self._context
        is_sure = command.before == ";" or self._has_run_for_all_that_follows()
        if not (self._follows_variables and is_sure and context.places.local):
            return False
        for assignment in command.assignments:
            name, value = self._assignment(assignment)
            is_seen_by_others = name in context.environment or name in context.shell.variables
            if is_seen_by_others or _READ_BY_THE_SHELL.fullmatch(name) or not is_literal(value):
                raise _NotPlain
            self._variables[name] = value
            self._followed.add(name)
        return True

    def _assignment(self, text: str) -> tuple[str, str]:
        match = _ASSIGNMENT.fullmatch(text)
        return (match[1], self._plain(match[2])) if match else ("", AS_TYPED + text)

    def _used_variables(self) -> set[str]:
        """One that no step names can only be meant for a program to read."""
        commands = (command for command in self._commands if command.words[:1] not in (["echo"], ["printf"]))
        texts = (" ".join([*one.assignments, *one.words, *dict(one.redirects).values()]) for one in commands)
        return {name for text in texts for name in re.findall(r"\$\{?(\w+)", text)}

    def _add(self, command: Simple, words: list[str], *, is_piped: bool, is_tested: bool) -> None:
        name = "".join(normal_arguments(words).program[:1]) if words else ""
        if name in _CHANGES_THE_SHELL or not is_literal(name) or words[:2] == ["printf", "-v"]:
            raise _NotPlain
        pairs = [self._assignment(text) for text in command.assignments]
        if any(_READ_BY_THE_SHELL.fullmatch(name) and not words for name, _ in pairs) or (
            pairs and self._followed
        ):
            raise _NotPlain
        is_shown = not is_piped and _ONLY_MUTES.issuperset(command.redirects)
        is_muted = is_shown or command.redirects == [_MUTES_ERRORS]
        redirects = () if is_muted else tuple(self._redirect(*redirect) for redirect in command.redirects)
        arguments = (
            normal_arguments(words, self._locate, Use(not is_shown, is_tested)) if words else Arguments(())
        )
        texts = [*words, *(value for _, value in pairs), *(target for _, target in redirects)]
        is_known = not any(text.startswith(AS_TYPED) for text in texts)
        self._is_literal &= is_known
        # An `echo` that was left out would have changed `$?`.
        if any(text.startswith(AS_TYPED) and "$?" in text for text in texts):
            raise _NotPlain
        folder = self._folder if arguments.needs_folder or pairs or not is_known else ""
        if arguments.folder and is_known and not (pairs or redirects):
            folder, arguments = self._locate(f"{arguments.folder}/", True), arguments._replace(folder="")
        step = Step(self._joint(), folder, tuple(map("=".join, pairs)), arguments, redirects)
        if not is_piped and self._steps and self._continues(self._steps[-1], step):
            earlier = self._steps.pop()
            operands = tuple(sorted({*earlier.arguments.operands, *arguments.operands}))
            step = earlier._replace(arguments=arguments._replace(operands=operands))
        self._steps.append(step)

    def _joint(self) -> str:
        """What a step's running depends on, given that the commands which were left out succeed."""
        joints, self._joints = " ".join(self._joints), []
        _, restarts, since = joints.rpartition(";")
        return restarts + since if "|" in since else restarts or "&&"

    def _continues(self, earlier: Step, step: Step) -> bool:
        """Whether the step only adds operands, as in `rm a && rm b`."""

        def frame(one: Step) -> Step:
            return one._replace(before="", arguments=one.arguments._replace(operands=()))

        is_even = self._kinds in ({";"}, {"&&"}) and "|" not in (earlier.before, step.before)
        return is_even and step.arguments.takes_each and not step.redirects and frame(earlier) == frame(step)

    def _redirect(self, operator: str, target: str) -> tuple[str, str]:
        operator, target = re.sub("^1>", ">", operator), self._plain(target)
        return operator, target if operator.endswith(("&", "<<<")) else self._locate(target, False)

    def _plain(self, word: str) -> str:
        return plain(word, self._variables)

    def _locate(self, path: str, names_a_whole: bool) -> str:
        return absolute(path, self._folder, is_local=self._context.places.local, names_a_whole=names_a_whole)
