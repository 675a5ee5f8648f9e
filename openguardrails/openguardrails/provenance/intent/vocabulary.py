"""The phrases of all languages, ready to search for. They are prepared on first use."""

from functools import cache
from typing import NamedTuple

from openguardrails.provenance.intent.languages import ENGLISH
from openguardrails.provenance.intent.other_languages import OTHERS
from openguardrails.provenance.intent.phrases import Phrases
from openguardrails.provenance.lexicon import BITS

_LANGUAGES = (ENGLISH, *OTHERS)


class Replies(NamedTuple):
    """One language's, with the English ones that its speakers use too."""

    yes: Phrases
    polite: Phrases


class Vocabulary:
    def __init__(self) -> None:
        self._replies = [
            Replies(Phrases([one.yes, ENGLISH.yes]), Phrases([one.polite, ENGLISH.polite]))
            for one in _LANGUAGES
        ]
        self._other_replies = Phrases(f"{one.yes},{one.polite}" for one in OTHERS)
        self.no = Phrases(f"{one.no},{one.negations},{one.clause_negations}" for one in _LANGUAGES)
        self.negations = Phrases(one.negations for one in OTHERS)
        self.clause_negations = Phrases(one.clause_negations for one in OTHERS)
        self.idioms = Phrases(one.idioms for one in _LANGUAGES)
        self.but = Phrases(one.but for one in _LANGUAGES)
        self.joins = Phrases(one.joins for one in _LANGUAGES)
        self.nothing = Phrases(one.nothing for one in OTHERS)
        self.anything_else = Phrases(one.anything_else for one in _LANGUAGES)
        self.verbs = {BITS[act]: Phrases(one.verbs[act] for one in OTHERS) for act in OTHERS[0].verbs}
        self.verbs[BITS["operate"]] = self.verbs[BITS["update"]]

    def replies_for(self, text: str) -> list[Replies]:
        """A reply is read in one language at a time, since a yes in one may be a no in another."""
        return self._replies if self._other_replies.found_in(text) else self._replies[:1]


@cache
def vocabulary() -> Vocabulary:
    return Vocabulary()
