"""Converters of pictures, video and documents. Their specs name the usual files, and these find the others."""

import re
from itertools import pairwise

from openguardrails.effects.programs.files import unknown_program
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.call import Call

_FFMPEG_VALUED = re.compile(r"-(?!(?:y|n|[avsd]n|shortest|hide_banner|stats|no\w+)$)[a-z/]")
_NEVER_A_VALUE = ("startup", "git")
_WITH_FORMAT = re.compile(r"(?!mpr:)[A-Za-z]\w{1,8}:(?!//|-$)(.+)")  # as in `png:out`; `mpr:` is in memory


@handles("jpegoptim pngquant exiftool qpdf mogrify")
def _converter(call: Call) -> str:
    return unknown_program(call)


@handles("ffmpeg")
def _ffmpeg(call: Call) -> str:
    """Each word that is neither an option nor an option's value is an output. The spec has the last."""
    machine, outputs, doubtful = call.machine, [], []
    for previous, word in pairwise(["", *call.args]):
        if previous == "-i":
            if word.startswith("file:"):
                call.read([word.removeprefix("file:")])
        elif not (_FFMPEG_VALUED.match(previous) or re.match("-.", word)):
            outputs.append(word)
        elif machine.place_of(machine.absolute(word)) in _NEVER_A_VALUE:
            doubtful.append(word)  # the option before it may be a flag that we don't know
    for word in doubtful + outputs if "-y" in call.args else ():
        if word.startswith("file:") or not (word in ("-", *outputs[-1:]) or ":" in word):
            machine.write(word.removeprefix("file:"), call.inputs())
    return unknown_program(call)


@handles("magick convert")
def _magick(call: Call) -> str:
    """`-write` names one more output, and any output may begin with its format."""
    outputs = [word for option, word in pairwise(call.args) if option in ("-write", "+write")]
    paths = [word for word in outputs if ":" not in word and word != "-"]
    if "identify" not in call.args:
        paths += [found[1] for word in outputs + call.args[-1:] if (found := _WITH_FORMAT.fullmatch(word))]
    for path in paths:
        call.machine.write(path, call.inputs())
    return unknown_program(call)
