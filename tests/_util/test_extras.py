"""The advice for a missing extra is a command that works."""

import json
import re
import shlex
import subprocess
import sys
from importlib.metadata import metadata
from pathlib import Path

import pytest

from openguardrails._util import extras
from openguardrails.contract import errors

EXTRAS = sorted(set(metadata("openguardrails").get_all("Provides-Extra")) - {"all", "dev"})


def advice(extra):
    return shlex.split(re.search("`(.*)`", errors.missing_extra(extra))[1])


@pytest.mark.parametrize("extra", EXTRAS)
def test_it_names_the_extras_packages_and_never_ours(extra):
    python, *_, last = words = advice(extra)
    assert python == sys.executable and words[1:4] == ["-m", "pip", "install"]
    assert last != "install" and not any(word.startswith("openguardrails") for word in words)


@pytest.mark.parametrize("has_pip", [True, False], ids=["pip", "uv"])
def test_the_installer_takes_it(monkeypatch, has_pip):
    if not has_pip:
        monkeypatch.setattr(extras, "find_spec", lambda _: None)
    program, *words = advice("server")
    command = [Path(sys.executable).parent / program, *words, "--dry-run", "--no-index"]
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_pipx_and_hermes_have_their_own_way(monkeypatch, tmp_path):
    (tmp_path / "pipx_metadata.json").write_text(json.dumps({}))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert advice("redis") == ["pipx", "inject", "--force", tmp_path.name, "redis>=5"]
    monkeypatch.setattr(
        errors, "__file__", "/home/a/.hermes/plugins/ogr-guard/.venv/x/openguardrails/errors.py"
    )
    assert advice("redis") == ["ogr", "install", "hermes", "--extra", "redis"]
