"""Act out the recipes that make's goals lead to. Every target counts as out of date."""

import posixpath
from collections import Counter
from collections.abc import Iterator

from openguardrails.effects import scripts
from openguardrails.effects.make import syntax
from openguardrails.effects.make.makefile import Makefile, Rule, with_stem
from openguardrails.effects.make.text_functions import folder_of, stem_of
from openguardrails.effects.make.variables import Scope, automatic
from openguardrails.effects.marks import UNKNOWN, is_known, without_marks
from openguardrails.effects.shell.call import Call

ALIKE_FILES = 16  # for which one recipe is followed, where they differ only in name
PATTERN_CHAIN = 4  # pattern rules, of which each makes what the one before it needs


class Build:
    def __init__(self, call: Call, makefile: Makefile, *, is_rehearsal: bool) -> None:
        self._call, self._machine = call, call.machine
        self._makefile, self._variables = makefile, makefile.variables
        self._is_rehearsal = is_rehearsal
        self._seen: set[str] = set()
        self._uses: Counter[tuple[int, str]] = Counter()

    def default_goals(self) -> list[str]:
        return self._makefile.expander.words("$(.DEFAULT_GOAL)") or self._makefile.first_targets

    def make(self, goals: list[str]) -> None:
        """Depth first, with a stack of our own, since a chain of targets can be long."""
        stack = [self._make_target(goal, {}, 0) for goal in reversed(goals)]
        while stack:
            if need := next(stack[-1], None):
                stack.append(self._make_target(*need))
            else:
                stack.pop()

    def _make_target(self, target: str, inherited: Scope, chain: int) -> Iterator[tuple[str, Scope, int]]:
        """Yields what must be made first, and then runs the recipe."""
        target = target.removeprefix("./")
        if target in self._seen:
            return
        self._seen.add(target)
        rules = self._explicit_rules(target)
        chain = 0 if rules else chain + 1
        if not any(rule.recipe for rule in rules) and chain <= PATTERN_CHAIN:
            rules = self._implicit_rules(target) + rules
        scope = self._scope_of(target, inherited)
        for rule in rules:
            self._machine.step(len(rule.needs) * 16)
            for need in (*rule.needs, *rule.later_needs):
                yield need, scope, chain
        needs = [need for rule in rules for need in rule.needs]
        for rule in rules:
            if rule.recipe and not self._is_more_of_the_same(target, rule, scope):
                with self._variables.scope(scope), self._variables.scope(_automatic(target, rule, needs)):
                    self._run(rule)

    def _explicit_rules(self, target: str) -> list[Rule]:
        rules = self._makefile.rules
        if target in self._makefile.goals and not is_known(target):  # it could be any of them
            start = _known_start(target)
            self._machine.step(len(rules) * 16)
            names = [name for name in rules if name[:1] != "." and name.startswith(start)]
            return [Rule(names, [], self._machine.script)]
        return rules.get(target, [])

    def _implicit_rules(self, target: str) -> list[Rule]:
        """The pattern rules that may make the target: the closest that has all it needs, or else each."""
        self._machine.step(len(self._makefile.patterns) * 8)
        matching = [
            with_stem(rule, stem)
            for pattern, rule in self._makefile.patterns
            if rule.recipe and (stem := _stem(pattern, target))
        ]
        is_wanted = target in self._makefile.goals or not self._exists(target)
        if not matching:
            return (
                self._makefile.rules.get(".DEFAULT", []) if is_wanted and not self._is_ruled(target) else []
            )
        ready = [rule for rule in matching if all(self._is_ruled(n) or self._exists(n) for n in rule.needs)]
        if ready:
            return [min(ready, key=lambda rule: len(rule.stem))]
        return matching if is_wanted else []

    def _is_ruled(self, target: str) -> bool:
        return target in self._makefile.rules

    def _exists(self, target: str) -> bool:
        return scripts.exists(self._machine, self._machine.absolute(target))

    def _scope_of(self, target: str, inherited: Scope) -> Scope:
        """The target's own variables, on top of those of the target that needs it."""
        makefile = self._makefile
        self._machine.step(len(makefile.pattern_settings) * 8)
        settings = [found for pattern, found in makefile.pattern_settings if _stem(pattern, target)]
        settings += makefile.settings.get(target, [])
        if not settings:
            return inherited
        own: Scope = {}
        with self._variables.scope(inherited), self._variables.scope(own):
            for setting in settings:
                makefile.assign(setting)
        self._machine.step(len(inherited) * 8)
        return inherited | own

    def _is_more_of_the_same(self, target: str, rule: Rule, scope: Scope) -> bool:
        """Whether this is one more of many files in the project that a pattern rule builds alike."""
        suffix = posixpath.splitext(target)[1]
        is_plain = rule.stem and suffix and not scope and not target.startswith("~") and ".." not in target
        if not is_plain or self._machine.place_of(self._machine.absolute(target)) not in (
            "workspace",
            "temp",
        ):
            return False
        self._uses[id(rule.recipe), suffix] += 1
        return self._uses[id(rule.recipe), suffix] > ALIKE_FILES

    def _run(self, rule: Rule) -> None:
        expander = self._makefile.expander
        lines = ["\n".join(rule.recipe)] if self._is_ruled(".ONESHELL") else rule.recipe
        with scripts.inside(self._machine, rule.script):
            expanded = [(line, text) for line in lines for text in expander.readings(line)]
            shells = self._shells()
            for line, text in expanded:
                for command in self._commands(line, text):
                    for shell in shells:
                        shell.sh(command, stdin=UNKNOWN)

    def _commands(self, line: str, text: str) -> list[str]:
        """What each shell is given for one line of a recipe. A rehearsal still runs some."""
        commands = [
            command.lstrip(" \t@+-")
            for command in syntax.lines_of(text)
            if not self._is_rehearsal or _always_runs(line, command)
        ]
        return ["\n".join(commands)] if self._is_ruled(".ONESHELL") else list(filter(None, commands))

    def _shells(self) -> list[Call]:
        """A shell with the exported variables, for each set of values that they may have."""
        variables = self._variables
        exports_all = variables.exports_all or self._is_ruled(".EXPORT_ALL_VARIABLES")
        names = sorted(variables.defined if exports_all else variables.exported)
        values = {
            name: self._makefile.expander.readings(f"$({name})")
            for name in names
            if name.isidentifier() and name not in ("SHELL", "MAKEFLAGS")
        }
        shells = []
        for choice in range(max(map(len, values.values()), default=1)):
            shell = self._call.shell.fork()
            shell.variables |= {name: [texts[choice % len(texts)]] for name, texts in values.items()}
            shell.exported.update(values)
            shells.append(Call(shell, [self._call.name], UNKNOWN))
        return shells


def _known_start(text: str) -> str:
    return text[: next(at for at, char in enumerate(text) if not without_marks(char))]


def _always_runs(line: str, command: str) -> bool:
    prefix = command[: len(command) - len(command.lstrip(" \t@+-"))]
    return "+" in prefix or "$(MAKE)" in line or "${MAKE}" in line


def _stem(pattern: str, target: str) -> str | None:
    """A pattern without a folder also matches a file's bare name."""
    folder, slash, name = target.rpartition("/")
    if "/" in pattern or pattern.startswith("%") or not slash:
        return stem_of(pattern.removeprefix("./"), target)
    stem = stem_of(pattern, name)
    return stem and f"{folder}/{stem}"


def _automatic(target: str, rule: Rule, needs: list[str]) -> Scope:
    needs = list(dict.fromkeys(rule.needs + needs))
    words = {"@": [target], "<": needs[:1], "^": needs, "+": needs, "?": needs, "|": rule.later_needs}
    words["*"] = [rule.stem or posixpath.splitext(target)[0]]
    values = {}
    for name, paths in words.items():
        values[name] = " ".join(paths)
        values[f"{name}D"] = " ".join(folder_of(path)[:-1] or "/" for path in paths)
        values[f"{name}F"] = " ".join(map(posixpath.basename, paths))
    return automatic(values)
