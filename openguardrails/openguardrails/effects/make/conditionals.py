"""Follow `ifeq`, `ifdef` and their kin. Where we can't tell which branch is taken, each one is."""

import re
from typing import NamedTuple

from openguardrails.effects.make import syntax
from openguardrails.effects.make.expansion import Expander
from openguardrails.effects.make.variables import Variables
from openguardrails.effects.marks import is_known

_DIRECTIVE = re.compile(
    r"(else\s+)?(ifn?eq|ifn?def|if)(?:\s+|(?=\())(?![:+?!]*=)(.*)|(else|endif)(?:\s+[!\w]+)?"
)
_QUOTED_PAIR = re.compile(r"""(["'])(.*?)\1\s+(["'])(.*)\3""")


class Branch(NamedTuple):
    is_active: bool = True  # it may be taken
    is_certain: bool = True  # it is taken for sure
    is_settled: bool = False  # no later branch can be taken
    is_in_doubt: bool = False  # this branch or an earlier one may or may not be taken


class Conditionals:
    def __init__(self, expander: Expander, variables: Variables) -> None:
        self._expander, self._variables = expander, variables
        self._open = [Branch()]

    @property
    def is_active(self) -> bool:
        return self._open[-1].is_active

    @property
    def is_certain(self) -> bool:
        return self._open[-1].is_certain

    def read(self, line: str) -> bool:
        """Whether the line is a conditional's directive."""
        directive = _DIRECTIVE.fullmatch(line)
        if directive is None:
            return False
        chained, test, text, word = directive.groups()
        earlier = self._open.pop() if (chained or word) and len(self._open) > 1 else Branch()
        if word != "endif":
            self._open.append(self._branch(earlier, test, text))
        return True

    def _branch(self, earlier: Branch, test: str | None, text: str) -> Branch:
        if earlier.is_settled or not self.is_active:
            return Branch(is_active=False, is_certain=False, is_settled=True)
        holds = self._holds(test, text) if test else True
        is_in_doubt = earlier.is_in_doubt or holds is None
        return Branch(holds is not False, self.is_certain and not is_in_doubt, holds is True, is_in_doubt)

    def _holds(self, test: str, text: str) -> bool | None:
        if test == "if":  # automake's, which `configure` decides
            return None
        result = self._is_defined(text) if test.endswith("def") else self._are_equal(text)
        return None if result is None else result != test.startswith("ifn")

    def _is_defined(self, text: str) -> bool | None:
        definitions = self._variables.get(self._expander.expand(text).strip())
        if not definitions:
            return None if self._variables.is_incomplete else False
        is_unsure = any(found.is_guess or not is_known(found.text) for found in definitions)
        return None if is_unsure else any(definitions[0].pieces)

    def _are_equal(self, text: str) -> bool | None:
        if text.startswith("("):
            sides = syntax.arguments(text[1 : syntax.closing(text, 0)], 2)
        elif quoted := _QUOTED_PAIR.fullmatch(text[:4096]):
            sides = [quoted[2], quoted[4]]
        else:
            return None
        values = []
        for side in (sides[0].rstrip(), sides[1].lstrip()):
            readings = self._expander.readings(side)
            is_sure = len(readings) == 1 and is_known(readings[0]) and not self._expander.has_guessed
            values.append(readings[0] if is_sure else None)
        return None if None in values else values[0] == values[1]
