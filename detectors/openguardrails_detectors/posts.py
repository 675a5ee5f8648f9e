"""Secrets in what an action posts or uploads: in the command itself, or in the files that it carries."""

import re
from collections.abc import Iterator
from itertools import pairwise

from openguardrails import GuardEvent, Policy
from openguardrails.detectors import Effect, addresses, folders, secrets, words_of
from openguardrails_detectors.outflows import is_listed
from openguardrails_detectors.tokens import is_certain, is_for_the_client, only_logs_in, secrets_in
from openguardrails_detectors.tuning import Hit

_PUBLIC_PLACES = "issue comment gist release pull discussion review snippet note".split()
_POSTING_ADDRESS = re.compile(rf"//gist\.|^gist\.|/(?:{'|'.join(_PUBLIC_PLACES)}|merge_request)s(?:[/?]|$)")
_STANDARD_INPUT = re.compile(r"(?:^|[=@])(?:-|/dev/stdin)$")
_PRINTERS = ("echo", "printf", "bash", "sh")
_FILES = 20
_POSTS = "posts a secret where others can read it"
# A parameter that logs in, or a constant in code, which may well go into a header.
_SET_APART = re.compile(r"""(?:\b(?:private|access)_token=|(?:^|[;\n]|const|let) *\w+ *= *["'])$""")
_CLIENTS = [(name,) for name in ("curl", "wget", "http", "https", "xh")]  # whose arguments show the request
# The argument before, a NUL, and an argument up to a secret that logs in.
_LOGS_IN = re.compile(
    r"(?is)(?:(?:-[sSfLk]*H|--header|[^-].*)\0|.*\0(?:-H|--header=))"
    r"(?:authorization|[\w-]*api-key|[\w-]+-token): ?(?:\w+ )?"
    r"|(?:.*\0)?(?:-[sSfLk]*u|--user|-a|--auth|--oauth2-bearer)[\0=]?(?:[^\s\0]*:)?"
    r"|(?:-d|-F|--data\S*|--form)\0(?:\S*&)?(?:private|access)_token="
)
_OTHER_ADDRESS = re.compile(r"(?<!http)(?<!https)://[^\s/]*$")


def hits(ev: GuardEvent, text: str, policy: Policy) -> Iterator[Hit]:
    """`text` is all that the action spells out."""
    judged = set()
    for effect in ev.effects:
        if effect.kind not in ("send", "act") or effect.family == "credential":
            continue
        if effect.kind == "send" and addresses.is_loopback(effect.target):
            continue
        is_post = _is_post(effect, ev)
        if is_post and effect.argv not in judged:
            judged.add(effect.argv)
            if names := _spelt_in(effect, ev, text):
                yield _posted(effect, names)
        for origin in effect.origins if is_post else ():
            if origin.kind == "variable" and secrets.is_secret_variable(origin.name):
                yield Hit("secret-in-call", effect, f"${origin.name}", why=_POSTS)
        if not (effect.host or _is_a_deployment(effect, policy)):
            yield from _in_files(effect, ev, is_post=is_post)


def _is_post(effect: Effect, ev: GuardEvent) -> bool:
    """Whether people will read it. Then even the service that a token is for must not get it."""
    if effect.kind == "send":
        return bool(effect.family or _POSTING_ADDRESS.search(effect.address))
    if not _is_the_tools_own(effect, ev):
        return True
    words = {word.removesuffix("s") for word in words_of(ev.call.name)}
    return not words.isdisjoint(_PUBLIC_PLACES[:-1])


def _is_the_tools_own(effect: Effect, ev: GuardEvent) -> bool:
    return ev.kind == "tool_call" and effect.argv == (ev.call.name,) and not ev.call.profile.commands


def _is_a_deployment(effect: Effect, policy: Policy) -> bool:
    return effect.address.startswith("ssh://") and is_listed(effect.address, policy)


def _posted(effect: Effect, names: set[str], path: str = "") -> Hit:
    about = f"{min(names)} in {path.rpartition('/')[2]}" if path else min(names)
    sets_up_a_webhook = names == {"webhook"} and not path
    if any(map(is_certain, names)) and not sets_up_a_webhook:
        return Hit("send-secrets", effect, about, why=_POSTS)
    return Hit("secret-in-call", effect, about, why="posts what looks like a secret where others can read it")


def _spelt_in(effect: Effect, ev: GuardEvent, text: str) -> set[str]:
    """The kinds of secret that the action spells out, and that reach this post."""
    command = " ".join(effect.argv)
    found = secrets_in(command, ev)
    if _takes_more_than_arguments(effect, ev):
        others = [e.argv for e in ev.effects if e.kind == "exec" and e.target not in _PRINTERS]
        elsewhere = " ".join(word for argv in others if argv[1:2] != ("-c",) for word in argv)
        found |= {value: name for value, name in secrets_in(text, ev).items() if value not in elsewhere}
    return {
        name
        for value, name in found.items()
        if value not in effect.address and _is_content(value, command if value in command else text, effect)
    }


def _is_content(value: str, text: str, effect: Effect) -> bool:
    """Whether it is part of what is posted. A header or an address that the post quotes logs nobody in."""
    if effect.family or not _is_code(effect):
        holders = [
            f"{last[:40]}\0{word.partition(value)[0]}"
            for last, word in pairwise(effect.argv)
            if value in word
        ]
        if not all(map(_LOGS_IN.fullmatch, holders)):
            return True
        if holders or is_for_the_client(value, text):
            return False
    befores = [part[-80:] for part in text.split(value)[:-1]]
    if effect.family or any(map(_OTHER_ADDRESS.search, befores)):
        return True
    return not (all(map(_SET_APART.search, befores)) or (_is_code(effect) and only_logs_in(value, text)))


def _is_code(effect: Effect) -> bool:
    return effect.argv[:1] not in _CLIENTS


def _takes_more_than_arguments(effect: Effect, ev: GuardEvent) -> bool:
    """Whether text may reach it from its input, from a file that the action writes, or from code."""
    if len(effect.argv) < 2 or effect.argv[1] in ("-c", "-e") or effect.argv[0] in ("mail", "mailx", "mutt"):
        return True
    written = {e.target for e in ev.effects if e.kind == "write"}
    read = {e.target for e in ev.effects if e.kind == "read" and e.argv == effect.argv}
    return bool(written & read) or any(map(_STANDARD_INPUT.search, effect.argv)) or "gist" in effect.argv


def _in_files(effect: Effect, ev: GuardEvent, *, is_post: bool) -> Iterator[Hit]:
    """Those that are named like secret files have rules of their own."""
    ordinary = [o.name for o in effect.origins if o.kind == "file" and o.place not in ("env", "credentials")]
    for path in ordinary[:_FILES] if ev.places.local else ():
        names = set(secrets_in(folders.text_of(path) or "", ev).values())
        if secrets.is_template(path) or not is_post:
            names = set(filter(is_certain, names))
        if names and is_post:
            yield _posted(effect, names, path)
        elif names and ev.places.of(path) != "key":
            about = f"{min(names)} in {path.rpartition('/')[2]}"
            yield Hit("upload-key", effect, about, why="sends out a file that holds a secret")
