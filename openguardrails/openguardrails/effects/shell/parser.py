"""Parse bash in linear time.

The parser never rejects a script. Bash runs the lines before a syntax error, and another shell may
accept what bash doesn't, so a stray token is skipped and an open construct ends with the text.
"""

import re

from openguardrails.effects.shell.scanner import Scanner
from openguardrails.effects.shell.syntax import (
    Arithmetic,
    Array,
    Assignment,
    Case,
    Command,
    Coprocess,
    For,
    Function,
    Group,
    If,
    Node,
    Redirect,
    Redirected,
    Script,
    Step,
    Test,
    While,
    Word,
)

_END = r"(?![^ \t\n;&|<>()])"
_KEYWORD = re.compile(
    r"(?:if|then|elif|else|fi|while|until|for|select|do|done|case|esac|function|coproc|\{|\}|\[\[|!"
    r"|time(?:[ \t]+-p)?(?=[ \t]+[^-\s]))" + _END + r"|;;&?|;&|\(\(?|\)|"
)
_REDIRECT = re.compile(r"(\d+|\{\w+\}|)(<<<|<<-?|<>|<&|>&|>>|>\||&>>?|[<>](?!\())", re.ASCII)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*+)(?:(\+?)=|(\[)(?=[^\n;]{0,200}?\]\+?=))", re.ASCII)
_SEPARATOR = re.compile(r"&&|\|\||;(?![;&])|&|")
_PIPE = re.compile(r"\|(?!\|)&?")
_FUNCTION_PARENTHESES = re.compile(r"(?:[ \t]*\([ \t]*\))?")
_NAME = re.compile(r"[^ \t\n;&|<>()]*")
_IN = re.compile(rf"(?:in{_END})?")
_COPROCESS_NAME = re.compile(r"(?:(\w+)[ \t]+(?=[{(]|(?:while|for|if)\s))?")
_TEST_END = re.compile(rf"\]\]{_END}")
_CLOSERS = frozenset({"then", "elif", "else", "fi", "do", "done", "esac", "}", ")", ";;", ";&", ";;&"})
_ARM_ENDS = (";;", ";&", ";;&")


def parse(text: str, depth: int = 0) -> Script:
    """Raises LimitError past the limits of size and depth."""
    return Parser(text, depth).script()


class Parser(Scanner):
    def script(self, closers: tuple[str, ...] = ()) -> Script:
        self.descend()
        steps: Script = []
        joined_by = ""
        while self.at < len(self.text) and self.lines():
            keyword = self._keyword()
            if keyword in closers:
                break
            if keyword in _CLOSERS:
                self.spend()
                self.at += len(keyword)
                continue
            start = self.at
            stages = [self._command(keyword)]
            while self.gap() == "|" and _PIPE.match(self.text, self.at):
                self.take(_PIPE)
                self.lines()
                stages.append(self._command(self._keyword()))
            separator = self.take(_SEPARATOR)[0]
            steps.append(Step(stages, joined_by, separator == "&"))
            joined_by = separator if len(separator) == 2 else ""
            self.at += self.at == start
        self.depth -= 1
        return steps

    def _keyword(self) -> str:
        return _KEYWORD.match(self.text, self.at)[0]  # type: ignore[index]

    def _until(self, *closers: str) -> tuple[Script, str]:
        """A body, and the closer that ended it."""
        body = self.script(closers)
        closer = self._keyword()
        self.at += len(closer)
        return body, closer

    def _command(self, keyword: str) -> Node:
        self.spend()
        if not keyword or keyword in _CLOSERS:
            return self._simple() if not keyword else Command()
        self.descend()
        node = self._compound(keyword)
        self.depth -= 1
        redirects: list[Redirect] = []
        while self.gap() and self._redirect(redirects):
            pass
        return Redirected(node, redirects) if redirects else node

    def _next_command(self) -> Node:
        self.lines()
        return self._command(self._keyword())

    def _compound(self, keyword: str) -> Node:
        if keyword == "((" and (expression := self.arithmetic()) is not None:
            return Test([expression])
        self.at += 1 if keyword == "((" else len(keyword)
        self.gap()
        match keyword:
            case "(" | "((":
                return Group(self._until(")")[0], subshell=True)
            case "{":
                return Group(self._until("}")[0])
            case "if":
                return self._if()
            case "while" | "until":
                return While(self._until("do")[0], self._until("done")[0], keyword == "until")
            case "for" | "select":
                return self._for()
            case "case":
                return self._case()
            case "[[":
                return self._test()
            case "function":
                name = self.take(_NAME)[0]
                self.take(_FUNCTION_PARENTHESES)
                return self._function(name)
            case "coproc":
                return Coprocess(self.take(_COPROCESS_NAME)[1] or "COPROC", self._command(self._keyword()))
        return self._command(self._keyword())  # after "!" or "time"

    def _simple(self) -> Node:
        command = Command([], [], [])
        words = command.words
        while (char := self.gap()) not in "\n;|)":
            if char in "<>&{0123456789" and self._redirect(command.redirects):
                continue
            if not words and (match := _ASSIGNMENT.match(self.text, self.at)):
                command.assignments.append(self._assignment(match))
            elif char == "(" and len(words) == 1 and self.take(_FUNCTION_PARENTHESES)[0]:
                name = words[0] if isinstance(words[0], str) else ""
                self.descend()
                function = self._function(name)
                self.depth -= 1
                return function
            elif (word := self.word()) is not None:
                words += word, *self.plain_words()
            else:
                break
        return command

    def _function(self, name: str) -> Function:
        start = self.at
        body = self._next_command()
        return Function(name, body, f"{name}() {self.text[start : self.at]}")

    def _assignment(self, match: re.Match[str]) -> Assignment:
        self.spend()
        self.at = match.end()
        index = self.template("]") if match[3] else []
        if match[3]:
            self.accept("+")
            self.accept("=")
        value: Word = [self.array()] if self.text.startswith("(", self.at) else self.word() or ""
        if match[3]:  # one more item, wherever it goes
            return Assignment(match[1], [Array([value, [Arithmetic(index)]])], appends=True)
        return Assignment(match[1], value, bool(match[2]))

    def _redirect(self, redirects: list[Redirect]) -> bool:
        match = _REDIRECT.match(self.text, self.at)
        if not match or (match[1] and match[2][0] == "&"):
            return False
        self.spend()
        self.at = match.end()
        self.gap()
        redirect = Redirect(match[1], match[2], "")
        if match[2] in ("<<", "<<-"):
            self.heredoc(redirect)
        else:
            redirect.target = self.word() or ""
        redirects.append(redirect)
        return True

    def _if(self) -> If:
        parts: list[Script] = []
        closer = "elif"
        while closer == "elif":
            parts.append(self._until("then")[0])
            branch, closer = self._until("elif", "else", "fi")
            parts.append(branch)
        return If([*parts, self._until("fi")[0]] if closer == "else" else parts)

    def _for(self) -> Node:
        if self.text.startswith("((", self.at) and (header := self.arithmetic()) is not None:
            endless = re.search(r";\s*1?\s*;", "".join(p if isinstance(p, str) else "x" for p in header))
            condition = [Step([Test([header])]), *([Step([Command(["true"])])] if endless else [])]
            return While(condition, self._loop_body())
        name = self.take(_NAME)[0]
        items: list[Word] = []
        if self.lines() and self.take(_IN)[0]:
            while self.gap() and (word := self.word()) is not None:
                items.append(word)
        else:
            items.append(Parser('"$@"').word() or "")
        return For(name, items, self._loop_body())

    def _loop_body(self) -> Script:
        self.gap()
        self.accept(";")
        self.lines()
        if self._keyword() == "do":
            self.at += 2
            return self._until("done")[0]
        return [Step([self._next_command()])]

    def _case(self) -> Case:
        subject = self.word() or ""
        self.lines()
        self.take(_IN)
        arms, closers = [], set()
        while self.lines():
            if self._keyword() == "esac":
                self.at += 4
                break
            self.accept("(")
            patterns = []
            while self.gap() and (word := self.word()) is not None:
                patterns.append(word)
                self.gap()
                self.accept("|")
            self.accept(")")
            body, closer = self._until("esac", *_ARM_ENDS)
            arms.append((patterns, body))
            closers.add(closer)
            if closer == "esac":
                break
        return Case(subject, arms, falls_through=bool(closers & {";&", ";;&"}))

    def _test(self) -> Test:
        words = []
        while self.lines() not in ("", ";") and not _TEST_END.match(self.text, self.at):
            if (word := self.word()) is None:
                self.at += 1
                self.accept("#")  # after an operator of a regex, it starts no comment
            else:
                words.append(word)
        self.accept("]]")
        return Test(words)
