"""Possessive repeats mean the same on every Python that we support."""

import os
import re
import subprocess
import sys
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from openguardrails._util import old_regex

PATTERNS = [r"(?: +(?![<>])\w++)*+", r"((?:a|b>)++)(.?)", r"(?:ab?>){1,2}+a", r"(?i)(?:(A)|b +>)?+[ab]*+"]
CHECK = (
    f"import re, runpy; runpy.run_path({old_regex.__file__!r}); print(re.match({PATTERNS[0]!r}, ' x > y')[0])"
)


def test_each_python_on_this_machine_stops_a_repeat_before_the_round_that_fails():
    """Debian 12's own Python is one that gets this wrong by itself."""
    for python in filter(os.path.exists, [sys.executable, "/usr/bin/python3.11"]):
        assert subprocess.run([python, "-I", "-c", CHECK], capture_output=True, text=True).stdout == " x\n"


def test_the_guard_mends_it_before_anything_else():
    imports = [
        line
        for line in Path(old_regex.__file__).parents[1].joinpath("__init__.py").open()
        if "import" in line
    ]
    assert "_util import" in imports[0]


def test_the_mended_compiler_matches_as_a_sound_one_does(monkeypatch):
    sound = [re.compile(pattern) for pattern in PATTERNS]
    with monkeypatch.context() as patch:
        patch.setattr(re._compiler, "_compile", re._compiler._compile)
        patch.setattr(sys, "version_info", (3, 11, 2))
        old_regex.mend()
        mended = [re._compiler.compile(pattern) for pattern in PATTERNS]

    @given(st.text("ab >", max_size=12))
    def agree(text):
        found = [
            [(match := each.match(text)) and match.regs for each in patterns] for patterns in (sound, mended)
        ]
        assert found[0] == found[1]

    agree()
