"""The advice for a missing extra is a command that works."""

import re
import shlex
import subprocess
import sys
from importlib.metadata import metadata

import pytest

from openguardrails.contract import errors

EXTRAS = sorted(set(metadata("openguardrails").get_all("Provides-Extra")) - {"all", "dev"})


def advice(extra):
    return shlex.split(re.search("`(.*)`", errors.missing_extra(extra))[1])


@pytest.mark.parametrize("extra", EXTRAS)
def test_it_names_the_extras_packages_and_never_ours(extra):
    python, *_, last = words = advice(extra)
    assert python == sys.executable and words[1:4] == ["-m", "pip", "install"]
    assert last != "install" and not any(word.startswith("openguardrails") for word in words)


def test_the_command_is_accepted():
    assert subprocess.run([*advice("server"), "--dry-run", "--no-index"], capture_output=True).returncode == 0


def test_the_copy_inside_hermes_has_its_own_way(monkeypatch):
    monkeypatch.setattr(errors, "__file__", "/home/a/.hermes/plugins/ogr-guard/.venv/x/errors.py")
    assert advice("redis") == ["ogr", "install", "hermes", "--extra", "redis"]
