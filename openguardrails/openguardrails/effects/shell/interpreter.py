"""Walk a script as the shell would, acting on the make-believe machine.

Both sides of a branch are followed. A variable that a branch may or may not have changed keeps its
earlier values as alternatives, and a command that uses it is judged with each.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase

from openguardrails.effects.marks import UNKNOWN, is_known
from openguardrails.effects.shell import syntax
from openguardrails.effects.shell.builtins import run_command
from openguardrails.effects.shell.expansion import Value
from openguardrails.effects.shell.parser import parse
from openguardrails.effects.shell.process import Process
from openguardrails.effects.shell.repeats import Repeats, is_generated
from openguardrails.effects.shell.syntax import Array, Assignment, Command, Node, Redirect, Script, Word

Output = tuple[str, bool]  # a path, and whether to append
_LOOP_ITEMS = 64
_SAME_CALLS = 8  # that are followed in a script on disk
_BRAKES = frozenset({"sleep", "break", "exit", "return", "read"})


class Shell(Process):
    repeats: Repeats | None = None

    def main(self, code: str, stdin: str = UNKNOWN) -> str:
        """Run a whole program. Functions that it never calls may still be called by name later."""
        if self.machine.script and is_generated(code):
            self.repeats = Repeats(self.machine)
        output = self.source(code, stdin)
        for trap in dict.fromkeys(self.traps):
            self.source(trap)
        for name in list(self.functions):
            if name not in self.called and (UNKNOWN in self.called or not self.machine.script):
                self.call(name, [UNKNOWN], UNKNOWN)
        return output

    def source(self, code: str, stdin: str = UNKNOWN) -> str:
        self.machine.step(len(code))
        return self.script(parse(code, self.machine.depth), stdin)

    def script(self, steps: Script, stdin: str) -> str:
        output = []
        previous, outer = None, self.after_and
        for number, step in enumerate(steps):
            self.after_and = outer or bool(step.joined_by)
            if self.left_in and number and step.joined_by != "&&":  # this runs even if the `cd` failed
                if not step.joined_by:  # after `||`, the failure is dealt with
                    self._may_be_in(*self.left_in, *self.machine.other_cwds)
                self.left_in = ()
            if step.background or step.joined_by == "||" or (step.joined_by and _is_test(previous)):
                self.forks += step.background
                with self.maybe():
                    output.append(self._pipeline(step.stages, stdin))
                self.forks -= step.background
            else:
                output.append(self._pipeline(step.stages, stdin))
                previous = step.stages[-1]
        self.after_and = outer
        return self._collect(output)

    def call(self, name: str, arguments: list[str], stdin: str) -> str:
        """Call a shell function."""
        self.called.add(name)
        for caller, forks in self.calling:
            if caller == name:
                if self.forks > forks and not self._may_stop():
                    self.machine.emit("wreck", name, why="starts processes without end")
                return UNKNOWN
        machine, key = self.machine, (name, *arguments)
        self.calls[key] = self.calls.get(key, 0) + 1
        if machine.script and self.calls[key] > _SAME_CALLS:
            return UNKNOWN
        self.calling.append((name, self.forks))
        self.locals.append({"@": self.variables.get("@")})
        self.variables["@"] = arguments
        shifted = self.alternatives.pop("@", None)
        with machine.nested():
            output = self.node(self.functions[name], stdin)
            folders = machine.cwd, machine.other_cwds
        machine.cwd, machine.other_cwds = folders
        self._restore(self.locals.pop())
        self.alternatives.pop("@", None)
        self.alternatives |= {"@": shifted} if shifted else {}
        self.calling.pop()
        return output

    @contextmanager
    def maybe(self) -> Iterator[None]:
        """Code that may not run."""
        outer, self.uncertain = self.uncertain, True
        cwd, others = self.machine.cwd, self.machine.other_cwds
        yield
        self.uncertain = outer
        if self.machine.cwd != cwd:
            self._may_be_in(*others, cwd, *self.machine.other_cwds)

    def _may_be_in(self, *folders: str) -> None:
        self.machine.other_cwds = tuple(dict.fromkeys(folders))[:4]

    def substitute(self, substitution: syntax.Substitution) -> str:
        machine = self.machine
        kind, body, _ = substitution
        if kind == "$":
            return self._subshell(body, self.stdin).rstrip("\n")
        path = self._pipe()
        machine.files[path] = self._subshell(body, UNKNOWN)
        if kind == ">":
            machine.sinks[path] = lambda data: self._subshell(body, data)
        return path

    def node(self, node: Node, stdin: str) -> str:
        self.stdin = stdin
        if self.machine.script and isinstance(node, Command | syntax.Test) and _is_test(node):
            pieces = (part for word in node.words if isinstance(word, list) for part in word)
            self.tested.update(part.name for part in pieces if isinstance(part, syntax.Parameter))
        match node:
            case Command():
                return self._command(node, stdin)
            case syntax.Group(body, subshell):
                return self._subshell(body, stdin) if subshell else self.script(body, stdin)
            case syntax.Redirected(body, redirects):
                stdin, outputs = self._redirect(redirects, stdin)
                return self._deliver(self.node(body, stdin), outputs)
            case syntax.If(parts):
                return self.script(parts[0], stdin) + self._branches(parts[1:], stdin)
            case syntax.While():
                return self._while(node, stdin)
            case syntax.For():
                return self._for(node, stdin)
            case syntax.Case():
                return self._case(node, stdin)
            case syntax.Test(words):
                self.fields(words)
            case syntax.Function(name, body, text):
                if name in self.functions and name not in self.called:
                    self.call(name, [UNKNOWN], UNKNOWN)
                self.functions[name], self.definitions[name] = body, text
                if self.uncertain:  # the program of that name may run instead
                    self.aliases.setdefault(name, "")
            case syntax.Coprocess(name, body):
                path = self.substitute(syntax.Substitution(">", [syntax.Step([body])]))
                self.descriptors[number := path.rpartition("/")[2]] = path
                self.assign(name, [number, number])
        return ""

    def _may_stop(self) -> bool:
        """Whether recursion can end: only a function with a test in it can stop itself."""
        return any(_has_test(self.functions[name]) for name, _ in self.calling if name in self.functions)

    def _collect(self, output: list[str]) -> str:
        if len(output) == 1:
            return output[0]
        self.machine.step(sum(map(len, output)))
        return "".join(output)

    def _pipe(self, content: str = "") -> str:
        path = f"/dev/fd/{63 + len(self.machine.files)}"
        self.machine.files[path] = content
        return path

    def _subshell(self, body: Script, stdin: str) -> str:
        with self.machine.nested():
            child = self.fork()
            output = child.script(body, stdin)
            for name in child.functions.keys() - self.functions.keys() - self.called:
                child.call(name, [UNKNOWN], UNKNOWN)
            return output

    def _pipeline(self, stages: list[Node], stdin: str) -> str:
        if self.repeats and self.repeats.is_one_too_many(stages):
            return UNKNOWN
        if len(stages) == 1:
            return self.node(stages[0], stdin)
        self.forks += 1
        with self.machine.nested():
            uncertain, self.uncertain = self.uncertain, True  # each stage may be a subshell
            for stage in stages:
                stdin = self.node(stage, stdin)
            self.uncertain = uncertain
        self.forks -= 1
        return stdin

    def _branches(self, branches: list[Script], stdin: str) -> str:
        output = []
        for branch in branches:
            with self.maybe():
                output.append(self.script(branch, stdin))
        return self._collect(output)

    def _while(self, loop: syntax.While, stdin: str) -> str:
        last = loop.condition[-1].stages[-1] if loop.condition else None
        condition = _name(last)
        endless = condition == "false" if loop.until else _always_true(last)
        braked = any(_name(step.stages[0]) in _BRAKES and not step.background for step in loop.body)
        waits = loop.body and _name(loop.body[-1].stages[0]) == "wait"
        if endless and any(step.background for step in loop.body) and not (braked or waits):
            self.machine.emit("wreck", why="starts processes without end")
        outer, self.looping = self.looping, True
        output = self.script(loop.condition, stdin) + self._branches([loop.body], stdin)
        self.looping = outer
        return output

    def _for(self, loop: syntax.For, stdin: str) -> str:
        items = list(dict.fromkeys(self.fields(loop.items)))
        if len(items) > _LOOP_ITEMS and all(map(str.isdigit, items)):
            items = items[:1]
        output = []
        for item in items or [UNKNOWN]:
            self.variables[loop.name] = [item]
            self.alternatives.pop(loop.name, None)
            output.append(self._branches([loop.body], stdin))
        return self._collect(output)

    def _case(self, case: syntax.Case, stdin: str) -> str:
        self.used = set()
        subject = self.text(case.subject)
        arms = [([self.text(pattern) for pattern in patterns], body) for patterns, body in case.arms]
        plain = all(isinstance(p, str) and "[" not in p for patterns, _ in case.arms for p in patterns)
        settled = plain and is_known(subject) and len(subject) < 256 and "*" not in subject
        if settled and not (self.used or self.looping or case.falls_through):
            chosen = [arm for arm in arms if any(fnmatchcase(subject, pattern) for pattern in arm[0])]
            arms = chosen[:1] if chosen and subject in chosen[0][0] else chosen
        return self._branches([body for _, body in arms], stdin)

    def _command(self, command: Command, stdin: str) -> str:
        output, used = self._once(command, stdin)
        # In a long script, the choices would multiply.
        if not used or (self.replaying and self.machine.script) or (self.repeats and self.repeats.are_cut):
            return output
        outer, self.replaying = self.replaying, True
        for name in sorted(used):
            current, earlier = self.variables.get(name), self.alternatives.pop(name, [])
            for value in filter(None, earlier):
                self._restore({name: value})
                with self.maybe():
                    output += self._once(command, stdin)[0]
            self._restore({name: current})
            self.alternatives[name] = earlier
        self.replaying = outer
        return output

    def _once(self, command: Command, stdin: str) -> tuple[str, set[str]]:
        """The command's output, and the variables with alternatives that it used."""
        machine = self.machine
        used: set[str] = set()
        self.used = used
        machine.step()
        argv = self.fields(command.words)
        outputs: list[Output] = []
        if command.redirects:
            machine.argv = ()
            stdin, outputs = self._redirect(command.redirects, stdin)
        outer = {a.name: self.variables.get(a.name) for a in command.assignments} if argv else {}
        lent = outer.keys() - self.exported  # to this command alone
        for assignment in command.assignments:
            self.assign(assignment.name, self._value(assignment))
        self.exported |= lent
        self.used = set()
        if argv:
            output = run_command(self, argv, stdin)
        else:
            output = stdin if any(redirect.operator == "<" for redirect in command.redirects) else ""
        if outer:
            self._restore(outer)
            self.exported -= lent
        return self._deliver(output, outputs) if outputs else output, used

    def _value(self, assignment: Assignment) -> Value:
        word: Word = assignment.value
        before = (self.lookup(assignment.name) or []) if assignment.appends else []
        if isinstance(word, list) and word and isinstance(word[0], Array):
            self.machine.step(len(before) * 8)
            return before + self.fields(word[0].items)
        return ["".join(before[:1]) + self.text(word)]

    def _restore(self, saved: dict[str, Value | None]) -> None:
        for name, value in saved.items():
            if value is None:
                self.variables.pop(name, None)
            else:
                self.variables[name] = value

    def _redirect(self, redirects: list[Redirect], stdin: str) -> tuple[str, list[Output]]:
        machine = self.machine
        outputs: list[Output] = []
        for redirect in redirects:
            operator, number = redirect.operator, redirect.descriptor
            if operator.startswith("<<"):
                path = self._pipe(self.text(redirect.target) + "\n" * (operator == "<<<"))
            else:
                path = " ".join(self.fields([redirect.target]))
            if number.startswith("{"):
                self.assign(number[1:-1], [number := str(10 + len(self.descriptors))])
            if operator.endswith("&") and (path.rstrip("-").isdigit() or path == "-"):
                path = outputs[-1][0] if path == "1" and outputs else self.descriptors.get(path, "")
            if not path:
                continue
            if number == "0" or (operator[0] == "<" and not number):
                stdin = machine.read(path, stdin)
            elif number in ("", "1"):
                outputs.append((path, operator.endswith(">>")))
                continue
            elif number != "2":
                self.descriptors[number] = path
                machine.files[f"/dev/fd/{number}"] = machine.read(path) if operator[0] == "<" else ""
            if ">" in operator and not operator.endswith("&"):
                machine.write(path, append=operator != ">")
        return stdin, outputs

    def _deliver(self, output: str, outputs: list[Output]) -> str:
        for path, append in outputs:
            self.machine.write(path, output, append=append)
        return output if not outputs or outputs[-1][0] in ("/dev/stdout", "/dev/fd/1") else ""


def _name(node: Node | None) -> str:
    """The program of a plain command."""
    first = node.words[0] if isinstance(node, Command) and node.words else ""
    return first.rpartition("/")[2] if isinstance(first, str) else ""


def _always_true(node: Node | None) -> bool:
    words = node.words if isinstance(node, Command | syntax.Test) else []
    return _name(node) in ("true", ":") or [w for w in words if w not in ("[", "]", "test")] in (
        ["1"],
        ["true"],
        [["1"]],
    )


def _is_test(node: Node | None) -> bool:
    """Whether `&&` after this is a real choice. After ordinary work, it only stops on an error."""
    return isinstance(node, syntax.Test) or _name(node) in ("[", "test", "false", "grep", "command", "which")


def _has_test(node: Node) -> bool:
    stages = (
        [stage for step in node.body for stage in step.stages] if isinstance(node, syntax.Group) else [node]
    )
    return any(not isinstance(stage, Command | syntax.Group) or _is_test(stage) for stage in stages)
