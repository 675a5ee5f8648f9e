"""Split a program's arguments into options and operands, as getopt does."""

from collections.abc import Iterable, Mapping

_SUBCOMMAND_DEPTH = 3


class Grammar:
    """What is known of a program's options. One that is neither `valued` nor a flag may be either."""

    __slots__ = ("_extended", "flags", "named", "subcommands", "valued")

    def __init__(
        self,
        valued: Iterable[str] = (),
        flags: Iterable[str] = (),
        named: Iterable[str] = (),
        subcommands: Mapping[str, "Grammar"] | None = None,
    ) -> None:
        self.valued = frozenset(valued)
        self.flags = frozenset(flags)
        self.named = self.flags.union(named) - self.valued  # whole names, and so no cluster or abbreviation
        self.subcommands = subcommands or {}
        self._extended: dict[str, Grammar] = {}

    def plus(self, other: "Grammar") -> "Grammar":
        """Where the two disagree, the other is right."""
        return Grammar(
            self.valued - other.flags | other.valued,
            self.flags - other.valued | other.flags,
            self.named | other.named,
            self.subcommands,
        )

    def with_valued(self, valued: str) -> "Grammar":
        """With more options that take a value. A `!--name` among them is a flag."""
        if not valued:
            return self
        if valued not in self._extended:
            names = valued.split()
            more = Grammar((n for n in names if n[0] != "!"), (n[1:] for n in names if n[0] == "!"))
            self._extended[valued] = self.plus(more)
        return self._extended[valued]

    def is_flag(self, name: str) -> bool:
        return name in self.flags or "*" in self.flags or name.startswith("--no-")


NO_GRAMMAR = Grammar()


class Options:
    """`valued` lists the options that take a value. Order, clusters and abbreviations don't matter.

    The word after an unknown option is taken for an operand, and noted in `doubts`, since it may be a value.
    With `cautious`, nothing is guessed: that also goes for the word after an abbreviation.
    """

    __slots__ = ("_cautious", "_grammar", "after_dashes", "asked", "doubts", "given", "operands", "positions")

    def __init__(
        self,
        args: list[str],
        valued: str = "",
        *,
        stop_at_operand: bool = False,
        grammar: Grammar = NO_GRAMMAR,
        cautious: bool = False,
    ) -> None:
        self._grammar = grammar.with_valued(valued)
        self._cautious = cautious
        self.given: list[tuple[str, str]] = []
        self.operands: list[str] = []
        self.positions: list[int] = []  # of each operand among the arguments
        self.after_dashes: list[str] | None = None
        self.doubts: dict[int, str] = {}  # the position of each such word, and the option before it
        self.asked: tuple[str, ...] = ()  # the options that a handler has shown it knows
        at = 0
        while at < len(args):
            arg = args[at]
            if arg == "--":
                self.after_dashes = args[at + 1 :]
                at += 1
                break
            if arg[:1] == "-" and arg != "-":
                at += self._option(args, at)
            elif stop_at_operand:
                break
            else:
                if len(self.operands) - len(self.doubts) < _SUBCOMMAND_DEPTH and arg in grammar.subcommands:
                    self._grammar = grammar.subcommands[arg].with_valued(valued)
                self.operands.append(arg)
                self.positions.append(at)
                at += 1
        self.operands += args[at:]
        self.positions += range(at, len(args))

    def _option(self, args: list[str], at: int) -> int:
        """Take in one option or cluster, and return how many arguments that used."""
        grammar, arg = self._grammar, args[at]
        following = args[at + 1] if at + 1 < len(args) else None
        name, equals, value = arg.partition("=")
        if not self._is_whole(name):
            for end, letter in enumerate(arg[1:64], 2):
                if (name := f"-{letter}") in grammar.valued:
                    self.given.append((name, arg[end:] or following or ""))
                    return 1 if arg[end:] else 2
                if letter == "=" and self._cautious:
                    self.given[-1:] = [(arg[0] + arg[end - 2], value)]
                    return 1
                self.given.append((name, ""))
        elif equals or name in grammar.valued:
            self.given.append((self._in_full(name), value if equals else following or ""))
            return 1 if equals else 2
        elif (full := self._in_full(name)) != name:
            self.given.append((full, following or ""))
            if not self._cautious:
                return 2
            self.given.append((name, ""))
        else:
            self.given.append((name, ""))
        if following is not None and following[:1] != "-" and not grammar.is_flag(name):
            self.doubts[at + 1] = name
        return 1

    def _is_whole(self, name: str) -> bool:
        """Whether this is one option, and not a cluster of letters."""
        grammar = self._grammar
        return len(name) > 2 and (name[1] == "-" or name in grammar.valued or name in grammar.named)

    def _in_full(self, name: str) -> str:
        """The option with a value that this abbreviates, if there is just one."""
        grammar = self._grammar
        if len(name) <= 4 or name in grammar.valued or name in grammar.named:
            return name
        longer = [full for full in grammar.valued if full.startswith(name)]
        return longer[0] if len(longer) == 1 else name

    def has(self, *names: str) -> bool:
        if self.doubts:
            self.asked += names
        for name, _ in self.given:
            if name in names or (name[:2] == "--" and any(full.startswith(name) for full in names)):
                return True
        return False

    @property
    def asks_for_help(self) -> bool:
        return any(name in ("--help", "--version") for name, _ in self.given)

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.given if name in names]

    def value(self, *names: str) -> str:
        """The last value given, or an empty string."""
        return next(reversed(self.values(*names)), "")
