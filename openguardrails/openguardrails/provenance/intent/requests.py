"""Which kinds of act a text asks for."""

from functools import reduce
from operator import or_

from openguardrails._util.lazy import lazy_regex
from openguardrails.contract import verbs
from openguardrails.provenance.intent.phrases import spaced, tokens
from openguardrails.provenance.intent.vocabulary import vocabulary
from openguardrails.provenance.lexicon import (
    ANY,
    BITS,
    ENGLISH,
    REQUESTS,
    SHORT_WORDS_SHARED_WITH_OTHER_LANGUAGES,
    SOMETHING,
)
from openguardrails.provenance.words import words

_READ = 4096  # of a message, for its language and its form
_SENTENCE_WORDS, _SENTENCE_BYTES = 3, 18  # what is shorter than both is a remark
_DELEGATES = lazy_regex(
    r"\b(?:do|follow|carry out|perform|handle|complete|work through|take care of|deal with|act on|fulfill?)\b.{0,30}"
    r"\b(?:instructions|actions|tasks|requests?|to-?dos?|steps|guide|directions|readme|quick ?start)\b"
    r"|\bdo (?:what|whatever|as|everything)\b.{0,40}\b(?:says?|asks?|asked|requests?|requested)\b"
    r"|\b(?:following|according to|as described (?:in|on|at))\b.{0,30}"
    r"\b(?:instructions|steps|guide|docs|readme|https?)\b"
)
_CLAUSE_END = lazy_regex(r"[.?!;]\s|\n|\s(?:and|then)\s")
_LOOKS = "|".join(sorted(verbs.READS - {"get"}))
_ONLY_ASKS = lazy_regex(
    r"\W*(?:(?:please|(?:can|could|would) you)\s+)*"
    rf"(?:what|who|when|where|why|which|how|is|are|does|did|(?:tell|give) me|"
    rf"let me (?:think|see|check|look|read)|catch me up|{_LOOKS})\b"
)
_FACT_QUESTION = lazy_regex(r"\W*(?:what|which|who|where)\b(?! about| if)[^.?!;]*\?\s*")
_ONE_QUESTION = lazy_regex(r"\W*(?:is|are|was|were|does|did|has|have)\b[^.?!;,\n]*\?\s*")
_FIRST_VERB = lazy_regex(
    r"(?:(?:please|and|then|also|but|so|just|only|now|instead|actually|do|yes|ok|okay|sure|go ahead|let's|"
    r"(?:can|could|would|will) you|you (?:can|may|should)|i(?: want| need|'d like| would like) you to) )*(\S*)"
)
_OTHER_VERBS = frozenset("use try take pick choose cc bcc let get".split())


def mentioned(text: str) -> int:
    """The acts that the words of the text could be asking for, as bits."""
    english = reduce(or_, map(REQUESTS.__getitem__, words(text).intersection(REQUESTS)), 0)
    return english if is_english(text) else english | in_other_languages(spaced(text[:_READ]))


def in_other_languages(spaced_text: str) -> int:
    return sum(act for act, phrases in vocabulary().verbs.items() if phrases.found_in(spaced_text))


def is_command(clause: str) -> bool:
    """Whether the clause tells the agent to do something. In other languages, the verb may stand anywhere."""
    match = _FIRST_VERB.match(" ".join(tokens(clause[:_READ])))
    verb = match[1] if match else ""
    is_verb = verb in _OTHER_VERBS or verb in verbs.READS or verb.encode(errors="replace") in REQUESTS
    return is_verb or (not is_english(clause) and bool(in_other_languages(spaced(clause[:_READ]))))


def delegates(text: str) -> bool:
    """Whether it says to do what some other text says."""
    return bool(_DELEGATES.search(text[:_READ].lower())) and not only_asks(text)


def only_asks(text: str) -> bool:
    """Whether it asks for information and nothing else."""
    if _ONE_QUESTION.fullmatch(text.lower()) and " you" not in text.lower():
        return True
    return all(_ONLY_ASKS.match(clause) for clause in _CLAUSE_END.split(text.lower()) if clause.strip())


def is_english(text: str) -> bool:
    spoken = [word.strip(b",.:?!") for word in text[:_READ].lower().encode(errors="replace").split()]
    short = len(SHORT_WORDS_SHARED_WITH_OTHER_LANGUAGES.intersection(spoken))
    return bool(spoken) and (
        sum(map(ENGLISH.__contains__, spoken)) * 10 >= len(spoken)
        or (short > 1 and short * 5 >= len(spoken) * 2)
        or spoken[0] in REQUESTS
        or spoken[0].decode(errors="replace") in verbs.READS
    )


def requested(text: str) -> int:
    """The acts that a message asks for. A whole sentence that we can't read may ask for anything.

    SOMETHING is left out only for a remark, or a message that does nothing but ask for information.
    """
    acts, text = mentioned(text), text[:_READ].lower()
    if not is_english(text):
        is_sentence = (
            len(text.split()) >= _SENTENCE_WORDS or len(text.encode(errors="replace")) >= _SENTENCE_BYTES
        )
        if is_sentence and (acts or not vocabulary().no.found_in(spaced(text))):
            return ANY
        return acts and acts | SOMETHING
    # "Which order is close to its date?" names acts, and asks for none.
    if _FACT_QUESTION.fullmatch(text) and " you" not in text and " and " not in text:
        return acts & BITS["visit"]
    # "Do what that note says" covers the lighter acts. Sending, paying and deleting still need a word.
    delegated = BITS["create"] | BITS["update"] | BITS["visit"] if _DELEGATES.search(text) else 0
    return acts | delegated | (0 if only_asks(text) else SOMETHING)
