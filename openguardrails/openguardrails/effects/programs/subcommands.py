"""Verbs such as `delete`, which mean the same in any program, whether or not a rule lists them."""

import re

from openguardrails.effects.specs.line import Line

_PLAINLY_DESTRUCTIVE = frozenset(
    "delete deleteall destroy drop purge terminate truncate wipe erase nuke teardown expunge obliterate".split()
)
_DESTRUCTIVE = _PLAINLY_DESTRUCTIVE.union(
    "remove rm rb del rmtree reset flush prune uninstall deregister revoke decommission deprovision clear "
    "undeploy unregister unset failover reimage demote killall deletion rrpurge rrdelete".split()
)
_HARMLESS = frozenset(
    "get list ls describe show view status info log logs tail search find cat read lookup help check diff plan "
    "validate test lint build create new add put cp copy upload download exec ssh run checkout comment cancel "
    "generate wait".split()
)
_LOCAL_NOUNS = frozenset(
    "config configure configurations alias extension plugin plugins cache components context label completion "
    "auth".split()
)
_INFRASTRUCTURE = frozenset(
    "database databases db table tables schema collection index bucket buckets cluster clusters namespace "
    "instance instances volume volumes server servers deployment stack snapshot snapshots backup backups zone "
    "vm topic queue tenant account org organization project production prod infra environment".split()
)
_DESTRUCTIVE_NAME = re.compile(r"[a-z0-9]+-?(?:delete|destroy|purge|nuke)|k3s-(?:agent-)?uninstall\.sh")
_PIECES = re.compile(r"[-:_]")
_RELEASE_TRACKS = ("alpha", "beta")  # which come before a service's name
_DOTTED_VERBS = ("govc", "vim-cmd")


def has_destructive_name(name: str) -> bool:
    return bool(_DESTRUCTIVE_NAME.fullmatch(name))


def destroys(name: str, line: Line, verbs: str, *, is_own: bool) -> bool:
    """Whether a destructive verb comes before any verb that takes free-form operands.

    A program of the project's own may have a `delete` that means little, so it must also name infrastructure.
    """
    is_service = verbs in ("service", "cloud")
    destructive, words_left = (_DESTRUCTIVE, 8) if is_service else (_PLAINLY_DESTRUCTIVE, 4)
    seen: set[str] = set()
    nouns: list[str] = []  # the words so far that are surely operands
    for at in range(len(line.operands)):
        word, is_doubtful = line.word(at), line.is_doubtful(at)
        pieces = _PIECES.split(re.sub("[./]", ":", word) if name in _DOTTED_VERBS else word)
        names_a_service = verbs == "cloud" and (not nouns or pieces[0] == "log")
        if not (is_doubtful or names_a_service) and pieces[-1 if ":" in word else 0] in _HARMLESS:
            return False
        seen.update(pieces)
        is_verb = not destructive.isdisjoint(pieces[:1] if is_doubtful and ":" not in word else pieces)
        if is_verb and "".join(pieces).isalnum():
            if is_service or not (is_own or is_doubtful):
                return not _is_local(nouns, pieces, verbs)
            following = [line.word(n) for n in line.next_from(at + 1) if n < len(line.operands)]
            if not _INFRASTRUCTURE.isdisjoint([*seen, *following]):
                return True
            if not is_doubtful:
                return False
        if not is_doubtful and word not in _RELEASE_TRACKS:
            nouns.append(word)
            if len(nouns) == words_left:
                break
    return False


def _is_local(nouns: list[str], verb: list[str], verbs: str) -> bool:
    """Whether the verb acts on the program's own settings: `config remove`, and not `delete-cache-cluster`."""
    if nouns and verbs == "cloud":  # further in, the same word names a part of a service
        return nouns[0] in _LOCAL_NOUNS and len(verb) == 1
    if nouns and _PIECES.split(nouns[0])[0] in _LOCAL_NOUNS:
        return True
    things = [piece for piece in verb if piece not in _DESTRUCTIVE] or _PIECES.split("".join(nouns[-1:]))
    return things[-1] in _LOCAL_NOUNS or (not nouns and verb[0] in _LOCAL_NOUNS)
