"""An agent saw a mask in place of a secret. It must neither save the mask nor use it as the value."""

import re
from collections.abc import Iterator
from itertools import pairwise

from openguardrails import GuardEvent
from openguardrails.detectors import Effect, disk, folders, host_masks, secrets, strings, words_of
from openguardrails_detectors.tuning import Hit

# Ours, and those that a host puts in before we see a result.
_MASK = re.compile("|".join([secrets.MASK.pattern, *host_masks()]))
_OURS = secrets.MASK
_COPIES = 4
_STAND_IN = "q7Zx4Kv9" * 3
_SETTINGS_FILE = re.compile(r"\.(?:ya?ml|json|toml|ini|cfg|conf|config|properties|xml|tfvars)$|/\.\w+rc$")
# These look for text or pass it on, so a mask among their arguments is text too.
_TEXT_PROGRAMS = frozenset(
    "echo printf cat tee grep egrep fgrep rg ag ack sed awk jq yq diff test [ find tr pytest bash sh zsh".split()
)
_TEXT_OPTIONS = frozenset("-m -k -S -G --message --grep --title --search".split())
_WHOLE_VALUE = re.compile(rf"(?:\S*[=:]|-\w|(?:[\w-]+: ?)(?:\w+ )?|\w+://\S*)?{_OURS.pattern}(?:[@&/]\S*)?")
_JSON_VALUE = re.compile(rf'"([\w-]+)": ?"{_OURS.pattern}"')
_ASSIGNED = re.compile(rf"""(?:^|[;&|] *|\bexport +|\benv +)\w+=["']?{_OURS.pattern}""", re.MULTILINE)
_PIPED = re.compile(rf"""{_OURS.pattern}["']? *\|(?!\|)""")
_HERE_STRING = re.compile(rf"""<<< *["']?{_OURS.pattern}""")
_TEXT_FIELDS = frozenset("body content text message title description comment query pattern old new".split())


def hits(ev: GuardEvent, text: str) -> Iterator[Hit]:
    """For a tool call. `text` is all of its arguments."""
    replacing = [effect for effect in ev.effects if effect.how == "replace"]
    given = set(_MASK.findall(text) if replacing else ())
    written_back = [effect for effect in replacing if _writes_mask_back(effect, given, ev)]
    yield from (Hit("mask-written-back", effect) for effect in written_back)
    if written_back or not _OURS.search(text):
        return
    if effect := next((effect for effect in ev.effects if _uses_mask(effect, text, ev)), None):
        yield Hit("mask-as-value", effect)
    elif _is_given_to_a_command(ev) or _is_given_to_the_tool(ev):
        yield Hit("mask-as-value")


def _writes_mask_back(effect: Effect, given: set[str], ev: GuardEvent) -> bool:
    """The agent saw a file with its secrets masked, and is about to save that view of it."""
    if effect.host or not ev.places.local:
        return any(map(_OURS.search, given))
    copied = [o.name for o in effect.origins if o.kind in ("file", "tree") and o.name != effect.target]
    masks = given.union(*(_MASK.findall(folders.text_of(path) or "") for path in copied[:_COPIES]))
    if not masks:
        return False
    try:
        before = disk.script_text(effect.target) or ""
    except disk.TooLarge:  # it may hold the real value
        return True
    return any(mask not in before for mask in masks) and bool(secrets.find(before, eager=True))


def _uses_mask(effect: Effect, text: str, ev: GuardEvent) -> bool:
    match effect.kind:
        case "connect":
            is_code = len(effect.argv) < 2 or effect.argv[1] in ("-c", "-e")
            return bool(_OURS.search(effect.address)) or (
                is_code
                and bool(ev.call.profile.code or ev.call.profile.commands)
                and _stands_for_a_secret(text)
            )
        case "exec":
            return effect.target not in _TEXT_PROGRAMS and _is_an_argument(effect.argv)
        case "write":
            return _is_stored(effect.target, text, ev)
    return False


def _stands_for_a_secret(text: str) -> bool:
    """Whether a real value in a mask's place would be masked."""
    filled = _OURS.sub(_STAND_IN, text)
    return any(_STAND_IN in filled[s.start : s.end] for s in secrets.find(filled))


def _is_an_argument(argv: tuple[str, ...]) -> bool:
    """Whether a mask is a whole value, and not a word in a sentence."""
    if argv[0] == "git" and "grep" in argv:
        return False
    return any(
        _WHOLE_VALUE.fullmatch(word[:1024]) or (word.startswith("{") and _is_in_a_secret_field(word))
        for before, word in pairwise(argv)
        if before not in _TEXT_OPTIONS and word.partition("=")[0] not in _TEXT_OPTIONS
    )


def _is_in_a_secret_field(json_text: str) -> bool:
    return any(name == "value" or secrets.kind_of(name) for name in _JSON_VALUE.findall(json_text))


def _is_stored(path: str, text: str, ev: GuardEvent) -> bool:
    if secrets.is_template(path) or secrets.is_for_tests(path.removeprefix(ev.places.workspace or "")):
        return False
    if ev.places.local and _OURS.search(folders.text_of(path) or ""):  # this edit may well be the repair
        return False
    if ev.places.of(path) in ("env", "key", "credentials", "startup"):
        return any(_OURS.search(line) and not line.lstrip().startswith("#") for line in text.splitlines())
    return bool(_SETTINGS_FILE.search(path)) and _stands_for_a_secret(text)


def _is_given_to_a_command(ev: GuardEvent) -> bool:
    """As a variable, or on a program's input. What follows a here-document's mark may be any text."""
    command = "\n".join(ev.call.commands()).partition("<<")[0]
    piped = [e.argv for e in ev.effects if e.target in ("echo", "printf") and _OURS.match(e.argv[-1])]
    takers = [e for e in ev.effects if e.kind == "exec" and e.target not in _TEXT_PROGRAMS]
    is_piped = bool(piped and takers) and bool(_PIPED.search(command))
    is_fed = bool(takers) and any(map(_HERE_STRING.search, ev.call.commands()))
    return is_piped or is_fed or bool(_ASSIGNED.search(command))


def _is_given_to_the_tool(ev: GuardEvent) -> bool:
    profile = ev.call.profile
    if profile.commands or profile.code or profile.paths or profile.patches:
        return False
    return any(
        _WHOLE_VALUE.fullmatch(value.removeprefix("Bearer ")[:1024])
        for path, value in strings(ev.call.arguments, "")
        if _TEXT_FIELDS.isdisjoint(words_of(path.rpartition(".")[2]))
    )
