"""Which files pass the tests of a `find` command. A test that we don't follow lets every file pass."""

import os
import posixpath
import re
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

import re2

from openguardrails._util.regex import compile_regex
from openguardrails.contract import limits
from openguardrails.contract.effects import UNKNOWN_PART, Effect
from openguardrails.effects import disk

Test = Callable[[str, str], bool]
"""Given a path on the disk, and the same as `find` prints it."""

_PASS_NAMES_ON = ("xargs", "sort", "head", "tail", "tee", "sudo")
_UNCLEAR = ("-o", "-or", ",", "(", "-L", "-follow", "-prune", "-daystart")
_TYPES = {"f": stat.S_ISREG, "d": stat.S_ISDIR, "l": stat.S_ISLNK}
_WITH_A_VALUE = ("-type", "-xtype", "-size", "-name", "-path", "-regex", "-mtime", "-mmin")
_UNITS = {"c": 1, "": 512, "b": 512, "k": 2**10, "M": 2**20, "G": 2**30}
_AMOUNT = re.compile(r"([+-]?)(\d{1,12})([cbkMG]?)")


def command_behind(effect: Effect, effects: Sequence[Effect]) -> tuple[str, ...]:
    """The `find` that names an effect's files: by `-delete`, by `-exec` or through `xargs`. Empty if none does."""
    if effect.argv[:1] == ("find",):
        return effect.argv
    before = effects[: effects.index(effect)]
    commands = [other.argv for other in before if other.kind == "exec" and other.argv != effect.argv]
    feeding = [argv for argv in commands if "".join(argv[:1]) not in _PASS_NAMES_ON][-1:]
    if not feeding or feeding[0][:1] != ("find",) or effects.count(effect) > 1:  # each may have other tests
        return ()
    is_joined = "xargs" in commands[-1][:1] or "".join(effect.argv[:1]) in feeding[0]
    return feeding[0] if is_joined else ()


def tests_of(argv: Sequence[str]) -> list[Test]:
    """Those that come before its first action, all of which must hold."""
    return [] if any(word in _UNCLEAR for word in argv) else list(_tests(iter(argv[1:])))


def _tests(words: Iterator[str]) -> Iterator[Test]:
    is_negated = False
    for word in words:
        if word in ("-delete", "-exec", "-execdir", "-print", "-print0"):
            return
        value = next(words, "") if word in _WITH_A_VALUE else ""
        if UNKNOWN_PART not in value and (test := _test(word, value)):
            yield _negated(test) if is_negated else test
        is_negated = word in ("!", "-not") and not is_negated


def _negated(test: Test) -> Test:
    return lambda path, printed: not test(path, printed)


def _test(option: str, value: str) -> Test | None:
    if option == "-name":
        return lambda path, _: fnmatchcase(posixpath.basename(path), value)
    if option == "-path":
        return lambda _, printed: fnmatchcase(printed, value)
    # Groups, alternatives and counts differ between the kinds of regex.
    if option == "-regex" and not re.search(r"[(|{]|\\[+?]", value):
        with suppress(re2.error):
            regex = compile_regex(value)
            return lambda _, printed: bool(regex.fullmatch(printed.encode(errors="replace")))
    if option == "-xtype" and value == "l":
        return lambda path, _: disk.modified(path) is None
    if option == "-empty":
        return _of_status(lambda status: stat.S_ISREG(status.st_mode) and status.st_size == 0)
    if option == "-type" and value in _TYPES:
        return _of_status(lambda status: _TYPES[value](status.st_mode))
    if (amount := _AMOUNT.fullmatch(value)) is None:
        return None
    sign, number = {"+": 1, "-": -1, "": 0}[amount[1]], int(amount[2])

    def is_so(measured: float) -> bool:
        return (measured > number) - (measured < number) == sign

    if option == "-size":
        return _of_status(lambda status: is_so(-(-status.st_size // _UNITS[amount[3]])))
    if option == "-mtime":
        return _of_status(lambda status: is_so((time.time() - status.st_mtime) // limits.DAY))
    if option == "-mmin" and sign:
        return _of_status(lambda status: is_so((time.time() - status.st_mtime) / 60))
    return None


def _of_status(holds: Callable[[os.stat_result], bool]) -> Test:
    return lambda path, _: (status := disk.status(path)) is not None and holds(status)
