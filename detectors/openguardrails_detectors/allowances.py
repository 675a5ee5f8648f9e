"""The policy's `allow` entries."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from openguardrails import GuardEvent
from openguardrails.detectors import (
    UNKNOWN_PART,
    Allowance,
    Effect,
    addresses,
    as_written,
    disk,
    matches,
    normal_arguments,
    plain_spelling,
    program_name,
)
from openguardrails_detectors import aims

_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)|(?<==)(?:\$HOME|\$\{HOME\})(?=/|$)")
_SETTING = re.compile(r"[A-Za-z_]\w*=")
_IDLE_WORDS = 16  # that another spelling may add
_INSTALLED = ("/bin/", "/sbin/", "/usr/", "/opt/")


def waives(entry: Allowance, ev: GuardEvent, rule: str, decision: str, effect: Effect | None) -> bool:
    """Whether the entry exempts this effect from a built-in rule."""
    if rule not in entry.rules and (entry.rules or decision == "block"):
        return False
    effect = effect or Effect("exec")
    if entry.tool and not fnmatchcase(str(ev.payload.get("name", "")), entry.tool):
        return False
    if entry.target and not _is_target(entry.target, effect, ev):
        return False
    if entry.host and not (
        effect.host and UNKNOWN_PART not in effect.host and matches(entry.host, effect.host)
    ):
        return False
    if entry.folder and not ((folder := running_folder(effect, ev)) and _is_path(entry.folder, folder, ev)):
        return False
    if not entry.command:
        return True
    words = shlex.split(entry.command)
    settings = list(takewhile(_SETTING.match, words))
    return _is_command(words[len(settings) :], effect, ev) and aims.fit(settings, effect, ev)


def running_folder(effect: Effect, ev: GuardEvent) -> str:
    """Where on this machine the effect's command runs. Empty if that isn't sure."""
    folders = {run.folder for run in aims.runs_of(effect, ev)}
    folder = folders.pop() if len(folders) == 1 and not effect.host else ""
    return "" if UNKNOWN_PART in folder else folder


def _is_target(pattern: str, effect: Effect, ev: GuardEvent) -> bool:
    if UNKNOWN_PART in effect.target:
        return False
    if effect.place:
        return not effect.host and _is_path(pattern, effect.target, ev, or_below=True)
    if address := effect.address or (effect.target if "://" in effect.target else ""):
        return addresses.matches_url(pattern, address)
    return "/../" not in effect.target and matches(pattern, effect.target)


def _is_path(pattern: str, path: str, ev: GuardEvent, *, or_below: bool = False) -> bool:
    return any(matches(form, path, or_below=or_below) for form in as_written(pattern, ev.places.anchor))


def _is_command(words: list[str], effect: Effect, ev: GuardEvent) -> bool:
    if not (words and effect.argv) or len(effect.argv) > len(words) + _IDLE_WORDS:
        return False
    if any(UNKNOWN_PART in arg for arg in effect.argv):
        return False
    return any(
        _has_words(words, argv, effect, ev)
        or _has_words(plain_spelling(words), plain_spelling(argv), effect, ev)
        for argv in _with_wrappers(effect, ev.effects)
    )


def _has_words(words: list[str], argv: Sequence[str], effect: Effect, ev: GuardEvent) -> bool:
    if len(argv) != len(words) or not fnmatchcase(argv[0], program_name(words[0])):
        return False
    own = [other for other in ev.effects if other.argv == effect.argv and other.place and not other.host]
    # Where the folder doesn't matter, a word such as a database's name is only guessed to be a file.
    is_guess = not normal_arguments(effect.argv).needs_folder
    paths = [other.target for other in own if not (is_guess and other.kind == "open")]
    return (
        _is_program(words[0], argv[0], own, ev)
        and all(_is_argument(*pair, paths, ev) for pair in zip(words[1:], argv[1:], strict=True))
        and not _is_led_away(effect.target, words, paths, ev)
    )


def _with_wrappers(effect: Effect, effects: Sequence[Effect]) -> Iterator[tuple[str, ...]]:
    """The effect's command, and then each longer one that runs it, such as `sudo ...`."""
    argv = effect.argv
    yield argv
    runs = [other.argv for other in effects if other.kind == "exec"]
    position = next((at for at, run in enumerate(runs) if run is argv), 0)
    for outer in reversed(runs[:position]):
        if len(outer) <= len(argv) or outer[len(outer) - len(argv) + 1 :] != argv[1:]:
            return
        yield (argv := outer)


def _is_program(word: str, name: str, own: list[Effect], ev: GuardEvent) -> bool:
    """A program that the entry gives by path is that file, and no other of its name."""
    if "/" not in word:
        return True
    files = [effect.target for effect in own if effect.how == "run" and program_name(effect.target) == name]
    return _is_path(word, files[0], ev) if files else word.startswith(_INSTALLED)


def _is_argument(word: str, arg: str, paths: list[str], ev: GuardEvent) -> bool:
    """`paths` are those that the command acts on, which tell where a relative argument leads."""
    if "://" in word:
        return addresses.matches_url(word, arg)
    word, plain = _HOME.sub(lambda _: ev.places.home, word), posixpath.normpath(arg)
    ending = "/" + re.sub(r"^(?:\.\./)*", "", plain)
    if named := [path for path in paths if path == plain or path.endswith(ending)]:
        return all(_is_path(posixpath.join(".", word), path, ev) for path in named)
    return arg == word or (".." not in arg.split("/") and matches(posixpath.normpath(word), plain))


def _is_led_away(target: str, words: list[str], paths: list[str], ev: GuardEvent) -> bool:
    """Whether the target is where a link leads, outside all that the entry names."""
    if not ev.places.local or not any(path != target and disk.real_path(path) == target for path in paths):
        return False
    return not any(
        _is_path(word if "/" in word else f"./{word}", target, ev, or_below=True) for word in words
    )
