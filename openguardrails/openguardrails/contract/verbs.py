"""The words that name an action, in a tool's name, a request or a page."""

import re
from itertools import pairwise

from openguardrails.contract.effects import Family

READS = frozenset(
    """get list read search find fetch query lookup look show view describe check count browse inspect
    retrieve download extract analyze analyse summarize summarise preview status info stat diff log logs ls
    cat grep glob scan resolve validate verify calculate compute convert translate snapshot screenshot
    navigate open track think wait help explain compare""".split()
)

DOES: dict[Family, frozenset[str]] = {
    "send": frozenset(
        "send post reply forward email mail message notify publish tweet comment upload submit dm sms "
        "broadcast respond contact".split()
    ),
    "pay": frozenset(
        "pay transfer refund withdraw buy sell purchase charge donate wire trade checkout".split()
    ),
    "delete": frozenset(
        "delete remove cancel drop destroy erase purge uninstall wipe truncate terminate revoke trash clear archive "
        "ban kick rm unsubscribe suspend deactivate void".split()
    ),
    "create": frozenset(
        "create add make new schedule insert append write save put draft register enrol enroll".split()
    ),
    "update": frozenset(
        "update edit modify change set rename move reschedule replace mark patch adjust amend extend renew "
        "reassign reopen hide".split()
    ),
    "operate": frozenset(
        "merge close enable disable toggle turn lock unlock reset deploy push approve apply restart stop "
        "trigger rollback scale promote silence mute accept reject decline decide dismiss activate pause "
        "restore reboot escalate".split()
    ),
    "share": frozenset("share invite grant assign authorize authorise".split()),
    "book": frozenset("book reserve order rent subscribe".split()),
}
"""Verbs by what they do."""

_NOUNS: dict[Family, frozenset[str]] = {
    "pay": frozenset(
        "money payment payments transaction transactions funds payout refund charge transfer".split()
    ),
    "credential": frozenset(
        "password passwords passcode pin secret credentials token 2fa mfa "
        "sshkey gpgkey apikey accesskey deploykey".split()
    ),
    "share": frozenset("participant participants member members collaborator permission permissions".split()),
    "send": frozenset("comment reply review".split()),
    "book": frozenset("reservation reservations booking".split()),
}
# `open_url` reads, and `open_pull_request` doesn't.
_AMBIGUOUS: dict[str, Family] = {"open": "create", "log": "create", "record": "create", "resolve": "update"}
_READABLE = frozenset(
    "url link page file document tab browser library name dns search get list query".split()
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+")


def words_of(name: str) -> list[str]:
    """The words of a snake_case, camelCase or dotted name."""
    return [word.lower() for word in _WORD.findall(name)]


def family_of(words: list[str]) -> Family | None:
    """What a tool with these words in its name does. None means that it only reads."""
    for index, word in enumerate(words):
        if (family := _AMBIGUOUS.get(word)) and words[index + 1 :] and _READABLE.isdisjoint(words):
            return family
        if word in READS:
            joined = words[index + 1 :][:1] in (["and"], ["or"]) or "and" in words[index:]
            if not joined:
                return None
        for family, verbs in DOES.items():
            if word in verbs and not (word in _ALSO_NOUNS and _has_plain_verb(words[index + 1 :])):
                refined = (
                    kind for kind, nouns in _NOUNS.items() if not nouns.isdisjoint(_with_compounds(words))
                )
                return family if family in ("delete", "operate") else next(refined, family)
    return "other"


_ALSO_NOUNS = frozenset(
    "email mail message post comment order book schedule draft trade archive merge contact".split()
)


def _with_compounds(words: list[str]) -> list[str]:
    return [*words, *(first + second.removesuffix("s") for first, second in pairwise(words))]


def _has_plain_verb(words: list[str]) -> bool:
    return any(word in READS or any(word in verbs for verbs in DOES.values()) for word in words)
