"""The quick ways of finding phrases agree with trying each phrase in each language."""

import random

from openguardrails.provenance.intent.consent import without_courtesy
from openguardrails.provenance.intent.languages import ENGLISH
from openguardrails.provenance.intent.other_languages import OTHERS
from openguardrails.provenance.intent.phrases import Phrases, spaced

LANGUAGES = (ENGLISH, *OTHERS)


def replies(count):
    chance = random.Random(0)
    for _ in range(count):
        language = chance.choice([ENGLISH, chance.choice(OTHERS)])
        pieces = f"{language.yes},{language.polite},{language.no},{ENGLISH.yes},report,\udc80".split(",")
        yield chance.choice(["", " "]).join(chance.choices(pieces, k=chance.randrange(4)))


def test_a_reply_loses_the_courtesy_of_the_language_that_fits_it_best():
    lists = [(Phrases([one.yes, ENGLISH.yes]), Phrases([one.polite, ENGLISH.polite])) for one in LANGUAGES]
    for reply in replies(1500):
        left = [polite.removed_from(yes.removed_from(spaced(reply))).split() for yes, polite in lists]
        assert without_courtesy(reply) == min(left, key=len)


def test_a_phrase_is_found_as_whole_words_a_stem_or_a_run_of_characters():
    phrases = Phrases(["go on, +1, kirim*", "不要"])
    for text in ("Go, on!", "ok +1", "kirimkan", "请不要发", "\udc80 go on"):
        assert phrases.found_in(spaced(text))
    for text in ("", "go online", "ago on", "11", "mengirim", "不 要"):
        assert not phrases.found_in(spaced(text))
