"""Read shell words: quoting, expansions and heredocs. The cursor only moves forward."""

import re
from abc import ABC, abstractmethod
from typing import Self

from openguardrails.contract import limits
from openguardrails.contract.errors import LimitError
from openguardrails.effects.shell.syntax import (
    Arithmetic,
    Array,
    Bare,
    Parameter,
    Part,
    Redirect,
    Script,
    Substitution,
    Word,
)

_STATIC = re.compile(r"""(?:[^ \t\n;&|<>()'"\\$`{~]++|'[^']*+'|"[^"\\$`]*+")++(?![^ \t\n;&|<>)]|[<>]\()""")
_STATIC_RUN = re.compile(rf"(?: +(?![#\d]*[<>]|#){_STATIC.pattern})*+")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_UNQUOTED = re.compile(r"""[^ \t\n;&|<>()'"\\$`]+""")
_TEXT_UNTIL = {
    '"': re.compile(r'[^"\\$`]+'),
    "}": re.compile(r"""[^}"'\\$`]+"""),
    "]": re.compile(r"""[^][}"'\\$`]+"""),
    "": re.compile(r"[^\\$`]+"),
}
_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!-]", re.ASCII)
_BRACED_NAME = re.compile(r"([#!](?=[\w@*]))?([A-Za-z_]\w*|\d+|[@*#?$!-])?", re.ASCII)
_OPERATOR = re.compile(r":?[-=+?]|##?|%%?|/[/#%]?|\^\^?|,,?|[:@]|")
_ANSI_C = re.compile(r"((?:[^'\\]++|\\.)*+)'?", re.DOTALL)
_BACKTICKS = re.compile(r"((?:[^`\\]++|\\.)*+)`?", re.DOTALL)
_PARENTHESES = re.compile(r"""[()]|\\.|'[^']*+'|"(?:[^"\\]++|\\.)*+\"""", re.DOTALL)
_DELIMITER = re.compile(r"""(?:[^ \t\n;&|<>()'"\\]++|'[^']*+'|"(?:[^"\\]++|\\.)*+"|\\.)*+""", re.DOTALL)
_DELIMITER_QUOTING = re.compile(r"""\$'([^']*)'|'([^']*)'|\$?"((?:[^"\\]|\\.)*)"|\\\n|\\(.)""", re.DOTALL)
_LOGICAL_LINE = re.compile(r"(?:[^\\\n]++|\\.?)*+", re.DOTALL)
_GAP = re.compile(r"(?:[ \t]++|\\\n)*+(?:#[^\n]*+)?")
_CONTINUATIONS = re.compile(r"(?:\\\n)*+")
_ESCAPE = re.compile(r"\\(0?[0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|.)", re.DOTALL)
_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


def unescape(text: str, *, echo: bool = False) -> str:
    """Decode backslash escapes, as `$'...'` and `printf` do. `echo` allows a zero before octal."""

    def character(match: re.Match[str]) -> str:
        code = match[1]
        if code[0] in "01234567":
            digits = code if echo else code[:3]
            return chr(int(digits, 8) & 0xFF) + code[len(digits) :]
        if len(code) > 1:
            return chr(min(int(code[1:], 16), 0xEFFFF))
        return _LETTERS.get(code, match[0])

    return _ESCAPE.sub(character, text) if "\\" in text else text


def _unquoted(word: str) -> str:
    return "".join(filter(None, _QUOTED.split(word))) if "'" in word or '"' in word else word


def _is_plain(part: Part) -> bool:
    return isinstance(part, str) or (isinstance(part, Bare) and "{" not in part.text and "~" not in part.text)


def _unquote_delimiter(match: re.Match[str]) -> str:
    double = re.sub(r'\\([$`"\\])', r"\1", match[3] or "")
    return unescape(match[1] or "") or match[2] or double or match[4] or ""


class Scanner(ABC):
    def __init__(self, text: str, depth: int = 0, budget: list[int] | None = None) -> None:
        self.text = text
        self.at = 0
        self.depth = depth
        self.budget = budget or [limits.SHELL_TOKENS]
        self._heredocs: list[tuple[Redirect, str, bool]] = []
        self._in_substitution = False

    @abstractmethod
    def script(self, closers: tuple[str, ...] = ()) -> Script: ...

    def spend(self, tokens: int = 1) -> None:
        self.budget[0] -= tokens
        if self.budget[0] < 0:
            raise LimitError(f"the command has more than {limits.SHELL_TOKENS:,} words")

    def descend(self) -> None:
        self.depth += 1
        if self.depth > limits.NESTING_DEPTH:
            raise LimitError(f"the command is nested more than {limits.NESTING_DEPTH} levels deep")

    def take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        """Consume a pattern that always matches."""
        match = pattern.match(self.text, self.at)
        assert match
        self.at = match.end()
        return match

    def accept(self, token: str) -> bool:
        found = self.text.startswith(token, self.at)
        self.at += len(token) if found else 0
        return found

    def gap(self) -> str:
        """Skip blanks and a comment. Returns the next character, or "" at the end."""
        char = self.text[self.at : self.at + 1]
        if char and char in " \t\\#":
            self.take(_GAP)
            char = self.text[self.at : self.at + 1]
        return char

    def lines(self) -> str:
        """Like `gap`, but also past line ends and the heredocs that they start."""
        while (char := self.gap()) == "\n":
            self.at += 1
            pending, self._heredocs = self._heredocs, []
            for heredoc in pending:
                self._heredoc_body(*heredoc)
        return char

    def plain_words(self) -> list[Word]:
        """A run of arguments with nothing to expand, as most are, in one step."""
        run = self.take(_STATIC_RUN)[0]
        words: list[Word] = (
            [_unquoted(word) for word in _STATIC.findall(run)]
            if "'" in run or '"' in run
            else [*filter(None, run.split(" "))]
        )
        self.spend(len(words))
        return words

    def word(self) -> Word | None:
        self.spend()
        text, start = self.text, self.at
        if match := _STATIC.match(text, start):
            self.at = match.end()
            return _unquoted(match[0])
        parts: list[Part] = []
        while self.at < len(text):
            self.spend()
            char = text[self.at]
            if match := _UNQUOTED.match(text, self.at):
                self.at = match.end()
                parts.append(Bare(match[0]))
            elif char in "'\"\\$`":
                self._special(parts, char, quoted=False)
            elif char in "<>" and self.accept(f"{char}("):
                parts.append(self._substitution(char, quoted=False))
            elif char == "(" and self.at > start and text[self.at - 1] == "=":
                parts.append(self.array())
            elif char == "(" and self.at > start and text[self.at - 1] in "?*+@!":  # an extended glob
                end = self._closing(self.at + 1)
                parts += [Arithmetic(self._within(text[self.at + 1 : end]).template())]
                self.at = end + 1
            else:
                break
        if self.at == start:
            return None
        plain = [part if isinstance(part, str) else part.text for part in parts if _is_plain(part)]  # type: ignore[union-attr]
        return "".join(plain) if len(plain) == len(parts) else parts

    def array(self) -> Array:
        self.descend()
        self.at += 1
        items = []
        while self.lines() not in ("", ")") and (item := self.word()) is not None:
            items.append(item)
        self.accept(")")
        self.depth -= 1
        return Array(items)

    def template(self, closer: str = "", *, quoted: bool = True) -> list[Part]:
        """Text with expansions in it, up to and past the closer."""
        self.descend()
        parts: list[Part] = []
        plain, text = _TEXT_UNTIL[closer], self.text
        while self.at < len(text) and not (closer and self.accept(closer)):
            self.spend()
            char = text[self.at]
            if match := plain.match(text, self.at):
                self.at = match.end()
                parts.append(match[0] if quoted else Bare(match[0]))
            elif char == "[":
                self.at += 1
                parts += self.template("]")
            elif char == "}":
                break
            elif char == "\\" and quoted and text[self.at + 1 : self.at + 2] not in f"$`\\\n{closer}":
                parts.append(text[self.at : self.at + 2])
                self.at += 2
            else:
                self._special(parts, char, quoted=quoted, closer=closer)
        self.depth -= 1
        return parts

    def arithmetic(self) -> Word | None:
        """The expression in `((...))` at the cursor, unless these are two nested subshells."""
        end = self._closing(self.at + 2)
        if not self.text.startswith("))", end):
            self.spend((end - self.at) // 64)  # it is read a second time
            return None
        expression = self._within(self.text[self.at + 2 : end]).template()
        self.at = end + 2
        return expression

    def heredoc(self, redirect: Redirect) -> None:
        """Read the delimiter now. The body follows at the end of the line."""
        raw = self.take(_DELIMITER)[0]
        literal = any(char in raw.replace("\\\n", "") for char in "'\"\\")
        self._heredocs.append((redirect, _DELIMITER_QUOTING.sub(_unquote_delimiter, raw), literal))

    def _heredoc_body(self, redirect: Redirect, delimiter: str, literal: bool) -> None:
        text, start = self.text, self.at
        tabs = r"\t*" if redirect.operator == "<<-" else ""
        ending = r"(?:\n|\Z|(?=\)))" if self._in_substitution else r"(?:\n|\Z)"
        last_line = re.compile(f"^{tabs}{re.escape(delimiter)}{ending}", re.MULTILINE)
        match = last_line.search(text, start)
        end, self.at = match.span() if match else (len(text), len(text))
        if not literal and text.find("\\\n", start, end) >= 0:  # lines are joined before they are compared
            self.spend((end - start) // 1024)
            self.at = end = start
            while end < len(text) and not last_line.match(self.take(_LOGICAL_LINE)[0].replace("\\\n", "")):
                self.at = end = self.at + 1
            if self.at > end and (match := last_line.match(text, end)):
                self.at = match.end()
        body = re.sub(r"(?m)^\t+", "", text[start:end]) if tabs else text[start:end]
        redirect.target = body if literal else self._within(body).template()

    def _within(self, text: str) -> Self:
        return type(self)(text, self.depth + 1, self.budget)

    def _closing(self, start: int) -> int:
        """Where the parenthesis that was opened just before `start` closes."""
        level = 1
        for match in _PARENTHESES.finditer(self.text, start):
            self.spend()
            level += {"(": 1, ")": -1}.get(match[0], 0)
            if level == 0:
                return match.start()
        return len(self.text)

    def _special(self, parts: list[Part], char: str, *, quoted: bool, closer: str = "") -> None:
        text = self.text
        self.at += 1
        if char == "\\":
            escaped = text[self.at : self.at + 1]
            parts += [] if escaped == "\n" else [escaped or "\\"]
            self.at += 1
        elif char == "'":
            end = text.find("'", self.at)
            inside = text[self.at : end if end >= 0 else None]
            self.at += len(inside) + 1
            parts += self._within(f"'{inside}'").template() if quoted else [inside]
        elif char == '"':
            parts += self.template('"') or [""]
        elif char == "`":
            escapes = r'\\([$`\\"])' if closer == '"' else r"\\([$`\\])"
            body = self._within(re.sub(escapes, r"\1", self.take(_BACKTICKS)[1])).script()
            parts.append(Substitution("$", body, quoted))
        else:
            parts.append(self._dollar(quoted, quotes=not quoted or closer == "}"))

    def _dollar(self, quoted: bool, *, quotes: bool) -> Part:
        self.take(_CONTINUATIONS)
        if self.text.startswith("((", self.at) and (expression := self.arithmetic()) is not None:
            return Arithmetic(expression)
        if self.accept("("):
            return self._substitution("$", quoted=quoted)
        if self.accept("{"):
            return self._braced(quoted)
        if self.accept("["):
            return Arithmetic(self.template("]"))
        if quotes and self.accept("'"):
            return unescape(self.take(_ANSI_C)[1]).partition("\0")[0]
        if match := _NAME.match(self.text, self.at):
            self.at = match.end()
            return Parameter(match[0], quoted)
        return "" if quotes and self.text.startswith('"', self.at) else "$"

    def _substitution(self, kind: str, *, quoted: bool, closer: str = ")") -> Substitution:
        outer = self._heredocs, self._in_substitution
        self._heredocs, self._in_substitution = [], True
        body = self.script((closer,))
        self.accept(closer)
        self._heredocs, self._in_substitution = outer[0] + self._heredocs, outer[1]
        return Substitution(kind, body, quoted)

    def _braced(self, quoted: bool) -> Part:
        if any(self.accept(char) for char in " \t\n|"):  # bash 5.3's ${ command; }
            return self._substitution("$", quoted=quoted, closer="}")
        prefix, name = self.take(_BRACED_NAME).groups("")
        index = self.template("]") if self.accept("[") else None
        operator = self.take(_OPERATOR)[0]
        return Parameter(name, quoted, operator, self.template("}", quoted=quoted), index, prefix)
