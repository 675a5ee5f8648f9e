"""Commands that work on a file of secrets and show none of them, such as `cut -d= -f1 .env`.

Such a command is first acted out like any other. Then the reads that fed it are taken back.
"""

import re

from openguardrails._util.lazy import lazy_regex
from openguardrails.contract.effects import UNKNOWN_PART, Effect
from openguardrails.effects import disk
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import UNKNOWN, is_known, without_marks
from openguardrails.effects.programs import settings_files
from openguardrails.effects.read_only_code import script_of
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options
from openguardrails.effects.specs import catalog as specs

_COUNTERS = frozenset("wc cksum md5sum sha1sum sha256sum shasum".split())
_GREPS = frozenset({"grep", "egrep", "rg"})
PROGRAMS = _COUNTERS | _GREPS | {"cut", "sed", "awk", "mawk", "nawk"}

_GREP_OPTIONS = "-e -E -F -h -H -i -n -s -w --color --ignore-case --regexp"
_ONLY_COUNTS = ("-q", "-c", "-l", "--quiet", "--count", "--files-with-matches")
_KEEP_LINES_WHOLE = {  # each with the options that it may have
    "cat": "-n -s",
    "tac": "",
    "sort": "-f -r -u",
    "uniq": "",
    "head": "-n -0 -1 -2 -3 -4 -5 -6 -7 -8 -9",
    "tail": "-n -0 -1 -2 -3 -4 -5 -6 -7 -8 -9",
    **dict.fromkeys(_GREPS, f"{_GREP_OPTIONS} -v --invert-match"),
}

_NAME_CLASS = r"(?:\w|\\w|\[(?:A-Z|a-z|0-9|[_.]|\[:(?:alnum|alpha|upper|digit):\])+\]|\[\^[# ]*=[# ]*\])"
_NAME_REGEX = rf"(?:{_NAME_CLASS}(?:\*|\\?\+)?)+"
_GREP_NAMES = lazy_regex(rf"\^(?:\[\^#\])?{_NAME_REGEX}(?:=|\(\?==\))?")
_SED_SUBSTITUTION = lazy_regex(
    r"(?:/[\w\s^$#*:\[\]\\]+/d; ?)*s(?P<mark>[/|#@,])(?P<regex>.*?)(?P=mark)"
    r"(?:(?!(?P=mark))[^\\&\n]|\\1)*(?P=mark)[gp]*;?"
)
_VALUE_REGEX = r"(?:=|=\))\.(?:\*|\+|\.\*)\$?"
_FITS_EVERY_LINE = lazy_regex(rf"\^?\(?\^?(?:\[\^=\][*+]\)?)?{_VALUE_REGEX}")
_FITS_FROM_THE_START = lazy_regex(rf"(?:\^\(?|\(\^){_NAME_REGEX}\)?{_VALUE_REGEX}")
_AWK_CONDITION = r"(?:!?/[^/\\]*/|NF(?: ?>=? ?\d)?|\$2 ?[=!]= ?\"\")"
_AWK_NAMES = lazy_regex(
    rf"\s*(?:{_AWK_CONDITION}(?:\s*&&\s*{_AWK_CONDITION})*)?\s*"
    r"\{\s*print\s*\$1(?:[\s,]|\"[^\"\\]*\"|length\(\$2\))*;?\s*\}\s*"
)
_LONGEST_SCRIPT = 120


def take_back_reads(call: Call, start: int, output: str) -> str:
    """If the command whose `exec` is at `start` shows no secret, it read none. Returns its output."""
    machine = call.machine
    reads = [at for at in range(start + 1, len(machine.effects)) if machine.effects[at].kind == "read"]
    if not reads and call.stdin != UNKNOWN and not without_marks(call.stdin):
        reads = _reads_upstream(machine, start, call.stdin)
    secret = [at for at in reads if machine.effects[at].place in ("env", "credentials")]
    if not secret or not all(map(is_known, call.args)):
        return output
    options = Options(call.args, grammar=call.grammar)
    if not all(_shows_no_secret(call, options, machine.effects[at]) for at in secret):
        return output
    hidden = {machine.effects[at].target for at in secret}
    for at in secret:
        machine.effects[at] = machine.effects[at]._replace(kind="open", how="as_option")
    shown = (mark for mark in output if not any(o.name in hidden for o in machine.marks.origins(mark)))
    return "".join(shown) + UNKNOWN


def _reads_upstream(machine: Machine, start: int, stdin: str) -> list[int]:
    """The reads that a pipe brings to the command at `start`, if their lines come through whole."""
    reads: list[int] = []
    for at in reversed(range(start)):
        effect = machine.effects[at]
        if effect.kind == "read" and (not reads or effect.argv == machine.effects[reads[0]].argv):
            reads.append(at)
        elif reads and not machine.effects[reads[0]].argv:  # they belong to a `<`
            break
        elif effect.kind != "exec" or not _keeps_lines_whole(effect.argv):
            return []
        elif reads:
            break
    piped = {origin.name for origin in machine.marks.origins(stdin)}
    is_single = len({machine.effects[at].target for at in reads}) == len(reads)
    return reads if is_single and piped == {machine.effects[at].target for at in reads} else []


def _keeps_lines_whole(argv: tuple[str, ...]) -> bool:
    name, *args = argv
    if name not in _KEEP_LINES_WHOLE or UNKNOWN_PART in "".join(args):
        return False
    return _has_only(Options(args, grammar=specs.shipped(name).grammar), _KEEP_LINES_WHOLE[name])


def _has_only(options: Options, names: str) -> bool:
    return {name for name, _ in options.given} <= set(names.split())


def _shows_no_secret(call: Call, options: Options, read: Effect) -> bool:
    if read.place == "credentials":
        is_plain_search = call.name in _GREPS and _has_only(options, _GREP_OPTIONS)
        text = _text_of(call.machine, read) if is_plain_search else None
        return text is not None and settings_files.finds_only_settings(text, script_of(options))
    if call.name in _COUNTERS:
        return _has_only(options, "-c -l -m -w" if call.name == "wc" else "-a")
    if call.name in _GREPS and options.has(*_ONLY_COUNTS):
        return _has_only(options, " ".join([_GREP_OPTIONS, "-v -x", *_ONLY_COUNTS]))
    if not _prints_names(call.name, options):
        return False
    text = _text_of(call.machine, read)
    return text is not None and settings_files.has_values_only_after_names(text)


def _prints_names(name: str, options: Options) -> bool:
    """Whether nothing after the first `=` of a line is printed."""
    if name == "cut":
        return (
            _has_only(options, "-d -f -s --delimiter --fields --only-delimited")
            and options.values("-d", "--delimiter") == ["="]
            and options.values("-f", "--fields") == ["1"]
        )
    if len(script := script_of(options)) > _LONGEST_SCRIPT:
        return False
    if name in _GREPS:
        shows_matches = "-o" in dict(options.given) or "--only-matching" in dict(options.given)
        allowed = f"{_GREP_OPTIONS} -o -P --only-matching"
        return shows_matches and _has_only(options, allowed) and bool(_GREP_NAMES.fullmatch(script))
    if name == "sed":
        return _has_only(options, "-e -E -n -r") and _hides_every_value(script, options)
    return (
        options.given == [("-F", "=")]
        and "=" not in "".join(options.operands[1:])
        and bool(_AWK_NAMES.fullmatch(script))
    )


def _hides_every_value(script: str, options: Options) -> bool:
    """sed prints a line that its substitution misses, so without `-n` that must fit every line."""
    if not (substitution := _SED_SUBSTITUTION.fullmatch(script)):
        return False
    regex = substitution["regex"]
    if not options.has("-E", "-r"):  # in a basic regex, the escaped ones are special
        regex = re.sub(r"\\?[()+]", lambda found: found[0][1:] or "literal ", regex)
    elif "\\+" in regex:
        return False
    if regex.startswith(("^=", "^(=", "(^=")):
        return False
    return bool(
        _FITS_EVERY_LINE.fullmatch(regex) or (options.has("-n") and _FITS_FROM_THE_START.fullmatch(regex))
    )


def _text_of(machine: Machine, read: Effect) -> str | None:
    """What the file holds, if we can be sure of that."""
    if read.host or not machine.places.local or machine.content(read.target) is not None:
        return None
    if UNKNOWN_PART in read.target or "**" in read.target:
        return None
    try:
        text = disk.script_text(read.target)
    except disk.TooLarge:
        return None
    return "" if text is None and disk.modified(read.target) is None else text
