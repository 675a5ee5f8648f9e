"""How people say yes, say no, prohibit and ask: what we know of a language, and its English phrases.

Each field lists phrases between commas. A `*` stands for any ending.
"""

from collections.abc import Mapping
from typing import NamedTuple

from openguardrails.contract.provenance import Act


class Language(NamedTuple):
    yes: str
    polite: str  # may stand beside a yes, and is none by itself
    no: str  # declines or puts off
    negations: str = ""  # prohibit what follows them
    clause_negations: str = ""  # prohibit their whole clause, since the object may come first
    idioms: str = ""  # hold a negation and prohibit nothing, such as "don't forget"
    but: str = ""  # ends a prohibition
    joins: str = ""  # "and" and "that", which start a new clause
    nothing: str = ""  # makes a prohibition hold for every object
    anything_else: str = ""  # a question that proposes nothing
    verbs: Mapping[Act, str] = {}


ENGLISH = Language(
    yes="y, yes, yeah, yea, yep, yup, aye, ok, okay, okey, k, kk, sure, sure thing, for sure, of course, "
    "absolutely, definitely, certainly, alright, all right, fine, fine by me, that's fine, that works, works for me, "
    "go, go ahead, go for it, go on, do it, do that, do so, please do, proceed, continue, carry on, confirm, "
    "confirmed, approve, approved, agree, agreed, correct, that's right, affirmative, sounds good, sounds great, "
    "sounds fine, sounds like a plan, looks good, looks great, lgtm, good idea, great, perfect, ship it, "
    "that would be great, that'd be great, no problem, why not, you may, 👍, 👌, ✅, ✔, 🆗, +1",
    polite="please, pls, plz, thanks, thank you, thx, cheers, now, right now, right away, then, and, just, oh, i, "
    "let's, you can, it, that, this, them, him, her, all, both, to me, with, off, 🙏, 🙂, 😊",
    no="no, nah, nope, not, never, don't, do not, later, tomorrow, wait, hold on, hold off, stop, cancel, abort, "
    "skip, refuse, decline, reject, deny, forget it, forget that, leave it, drop it, never mind, maybe, "
    "if, unless, until, only, first, instead, myself, 👎, ❌, 🚫, 🛑",
    idioms="don't forget, do not forget, dont forget, never forget, don't hesitate, do not hesitate, don't fail, "
    "do not fail, don't worry, do not worry, why don't, why not, never mind, not only, don't just, don't wait, "
    "not sure, not working, don't know, do not know, don't mind, don't care",
    but="but, however, instead, just, only, except, so, actually",
    joins="and, then",
    anything_else="anything else, can i help, what next, what's next, what else",
)
