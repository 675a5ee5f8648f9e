"""A command's arguments, in every way that they can be read.

The word after an unknown option may be its value or an operand. A danger counts if any reading has it
(`ends`), and an excuse only if every reading has it (`surely_fits`).
"""

from collections.abc import Iterator

from openguardrails.effects.marks import shown
from openguardrails.effects.shell.options import Grammar, Options
from openguardrails.effects.specs.patterns import Option, Pattern, Test, Word

_LONGEST_WORD = 200


class Line:
    __slots__ = ("args", "grammar", "operands", "options")

    def __init__(self, args: list[str], grammar: Grammar) -> None:
        self.args = args
        self.grammar = grammar
        self.options = Options(args, grammar=grammar, cautious=True)
        self.operands = self.options.operands

    def word(self, at: int) -> str:
        """An operand, as patterns see it."""
        return shown(self.operands[at][:_LONGEST_WORD]).lower()

    def is_doubtful(self, at: int) -> bool:
        """Whether an operand may be an option's value."""
        return self.options.positions[at] in self.options.doubts

    def next_from(self, start: int) -> Iterator[int]:
        """Each operand that may be the next one. One past the last means that there may be none."""
        for at in range(start, len(self.operands) + 1):
            yield at
            if at < len(self.operands) and not self.is_doubtful(at):
                return

    def ends(self, pattern: Pattern) -> list[int]:
        """Where the operands after the pattern's words begin, for each reading that fits it."""
        starts = [0]
        for word in pattern.words:
            if not (starts := self._after(word, starts)):
                return []
        return starts if self._has_options(pattern, surely=False) else []

    def _after(self, word: Word, starts: list[int]) -> list[int]:
        ends, reached = [], -1
        for start in starts:
            if start <= reached:
                continue
            for reached in self._across(word.gap, start) if word.gap else self.next_from(start):
                if self._fits(word, reached):
                    ends.append(reached if word.is_negated or word.fits is None else reached + 1)
        return ends

    def _across(self, gap: Test, start: int, *, surely: bool = False) -> Iterator[int]:
        """Each operand that follows nothing but those of the gap."""
        for at in range(start, len(self.operands)):
            yield at
            if not (gap(self.word(at)) or (self.is_doubtful(at) and not surely)):
                return

    def _fits(self, word: Word, at: int) -> bool:
        if at == len(self.operands):
            return word.is_negated or word.fits is None
        return word.fits is not None and bool(word.fits(self.word(at))) != word.is_negated

    def surely_fits(self, pattern: Pattern) -> bool:
        count, starts = len(self.operands), [0]
        for word in pattern.words:
            starts = [
                at if word.is_negated or word.fits is None else at + 1
                for at in (self._across(word.gap, starts[0], surely=True) if word.gap else starts)
                if (at == count or not self.is_doubtful(at)) and self._fits(word, at)
            ]
            if not starts:
                return False
        return self._has_options(pattern, surely=True)

    def _has_options(self, pattern: Pattern, *, surely: bool) -> bool:
        if pattern.only is not None and not pattern.only.issuperset(name for name, _ in self.options.given):
            return False
        if not (self.options.given or self.options.after_dashes):
            return not pattern.required
        for choice in pattern.required:
            if not self._has_any(choice, surely=surely):
                return False
        return not (pattern.forbidden and self._has_any(pattern.forbidden, surely=not surely))

    def _has_any(self, choice: tuple[Option, ...], *, surely: bool) -> bool:
        given = self.options.given
        if not surely and self.options.after_dashes:  # they may be passed on to a part of the program
            given = given + Options(self.options.after_dashes, grammar=self.grammar, cautious=True).given
        for option in choice:
            values = []
            for name, value in given:
                if option.name.startswith(name) and (name == option.name or self._abbreviates(name, option)):
                    values.append(value)
            if values and _values_fit(option, values, surely=surely):
                return True
        return False

    def _abbreviates(self, name: str, option: Option) -> bool:
        """For a name that the option's own begins with."""
        return (
            len(name) > 4
            and name[1] == "-"
            and option.name[len(name) :][:1] != "-"
            and name not in self.grammar.flags
            and name not in self.grammar.valued
        )

    def nth(self, starts: list[int], number: int) -> list[int]:
        """Each operand that may be the `number`th from one of the starts, or one past the last."""
        found: list[int] = []
        for _ in range(number):
            found = []
            for start in starts:
                if not found or start > found[-1]:
                    found += self.next_from(start)
            starts = [at + 1 for at in found if at < len(self.operands)] or [len(self.operands)]
        return found

    def select(self, names: tuple[str, ...], starts: list[int], stdin: str | None = None) -> list[str]:
        """The arguments that a rule names. `stdin` counts when the operands, or else the options, give nothing."""
        operands, takes_operands = [], False
        for name in names:
            if name[0] != "-" and name != "stdin":
                operands += self._operands(name, starts)
                takes_operands = True
        values = self.options.values(*names) if self.options.given else []
        if stdin is not None and "stdin" in names and not (operands if takes_operands else values):
            operands = [stdin]
        return operands + values

    def _operands(self, name: str, starts: list[int]) -> list[str]:
        count = len(self.operands)
        if name == "last":
            sure = next((at for at in reversed(range(count)) if not self.is_doubtful(at)), 0)
            return self.operands[max(sure, starts[0]) :]
        if name == "..last":
            return self.operands[starts[0] : -1]
        if name.endswith(".."):
            return self.operands[starts[0] + int(name[:-2]) - 1 :]
        if name.isdigit():
            return [self.operands[at] for at in self.nth(starts, int(name)) if at < count]
        return []


def _values_fit(option: Option, values: list[str], *, surely: bool) -> bool:
    if option.fits is None:
        return not surely or values[-1].lower() != "false"
    fitting = (option.fits(shown(value).lower().removeprefix("=")) for value in values)
    return all(fitting) if surely else any(fitting)
