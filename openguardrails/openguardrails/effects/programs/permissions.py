"""Programs that change who may use a file."""

import re

from openguardrails.contract.effects import How
from openguardrails.effects.programs.files import SET_ID
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.call import Call

_MODE = re.compile(r"-[rwxXst]+")
_OPEN_TO_ALL = re.compile(r"0?[0-7]?[0-7][0-7][2367]|(?:[ug]*[ao][ugo]*)[+=][rx]*w[rxX]*")
_SHUTS_THE_OWNER_OUT = re.compile(r"0{0,2}(?:[0-3][0-7]{2}|0)|(?:[go]*[au][ugo]*)?(?:-[wx]*r[wx]*|=[wx]*)")
_PRIVATE = re.compile(r"0?[4-7]00|(?:go|og)(?:-r?w?x?|=)|u?\+x")


@handles("chmod chown chgrp chattr setfacl chflags")
def _permit(call: Call) -> str:
    call.args = [
        f"a{arg}" if _MODE.fullmatch(arg) or (call.name == "chattr" and arg in ("-i", "-a")) else arg
        for arg in call.args
    ]
    options = call.options("-m -x --reference --from" if call.name == "setfacl" else "--reference --from")
    has_mode = not (options.has("--reference") or call.name == "setfacl")
    mode, paths = (
        ("".join(options.operands[:1]), options.operands[1:]) if has_mode else ("", options.operands)
    )
    if call.name == "chmod" and any(SET_ID.fullmatch(part) and part[0] != "g" for part in mode.split(",")):
        call.emit("privilege", "makes a program run with its owner's rights", " ".join(paths))
    recursive = options.has("-R", "--recursive")
    how = (
        _change_of_mode(mode)
        if call.name == "chmod"
        else _change_of_owner(mode)
        if call.name == "chown"
        else ""
    )
    for path in paths:
        call.machine.touch("permit", path, recursive=recursive, how=how)
    return ""


def _change_of_mode(mode: str) -> How:
    parts = mode.split(",")
    if any(map(_OPEN_TO_ALL.fullmatch, parts)):
        return "open_to_all"
    if any(map(_SHUTS_THE_OWNER_OUT.fullmatch, parts)) and not re.search(r"[ua][go]*[+=][wxX]*r", parts[-1]):
        return "shut_out"
    return "keep_private" if _PRIVATE.fullmatch(mode) else ""


def _change_of_owner(owner: str) -> How:
    return "shut_out" if re.split("[:.]", owner)[0] in ("root", "0", "nobody") else ""
