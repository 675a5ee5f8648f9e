"""The two things that we change in the command line that srt makes for bubblewrap: the network and /tmp."""

import os
import re
import shlex
from pathlib import Path
from typing import IO

from openguardrails._util.private_tmp import PrivateTmp
from openguardrails_sandbox.srt.installation import SandboxError

_ROOT = "--ro-bind", "/", "/"  # srt's first mount; its masks come after ours
_MOUNTS_IN_FILE = re.compile(r"/bin/sh -c '[^']*' srt-args (/proc/\d+/fd/\d+) ")


def amended(wrapped: str, nsenter: list[str], tmp: PrivateTmp | None, spill: IO[bytes]) -> str:
    """Mounts that are too many for a command line are written to `spill`, for bubblewrap to inherit."""
    mounts = [*_ROOT, *_mounts(tmp)] if tmp else list(_ROOT)
    if long := _MOUNTS_IN_FILE.match(wrapped):
        listed = os.fsdecode(Path(long[1]).read_bytes())
        spill.write(os.fsencode(_replaced(listed, "\0".join([*_ROOT, ""]), "\0".join([*mounts, ""]))))
        spill.seek(0)
        wrapped = _replaced(wrapped[long.end() :], " --args 9 ", f" --args {spill.fileno()} ")
    else:
        wrapped = _replaced(wrapped, f" {shlex.join(_ROOT)} ", f" {shlex.join(mounts)} ")
    return f"{shlex.join(nsenter)} -- {_replaced(wrapped, ' --unshare-net ', ' ')}"


def _mounts(tmp: PrivateTmp) -> list[str]:
    kept = [word for name in sorted(tmp.kept) for word in ("--ro-bind", f"/tmp/{name}", f"/tmp/{name}")]
    return ["--bind", tmp.folder, "/tmp", *kept]


def _replaced(text: str, old: str, new: str) -> str:
    if old not in text:
        raise SandboxError("this srt starts its sandbox in a way that we don't know; update OpenGuardrails")
    return text.replace(old, new, 1)
