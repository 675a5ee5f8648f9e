"""The sandbox closes the credential stores that the analysis knows."""

import os

from openguardrails.contract import data_files
from openguardrails.effects import place_table
from openguardrails.effects.places import Places
from openguardrails_policies import PLACES
from openguardrails_sandbox.srt.entries import Entry, credential_stores


def closed(places):
    return {os.path.join(*entry).rstrip("/") for entry in credential_stores(places)}


def test_the_sandbox_and_the_analysis_agree(home, workspace):
    places = Places(str(workspace))
    listed = {path.replace("~", str(home), 1) for path in place_table.paths("credentials")}
    assert listed <= closed(places)
    assert {"/etc/kubernetes/*.conf", *places.credential_stores()} <= closed(places)
    assert {places.of(path.replace("*", "x")) for path in closed(places)} == {"credentials"}


def test_no_other_store_at_a_fixed_place_is_known_only_to_the_analysis():
    patterns = data_files.read(PLACES)["places"]["credentials"]["patterns"]
    assert [pattern for pattern in patterns if not pattern.startswith("**/")] == [
        "/proc/[^/]+/(?:task/[^/]+/)?(?:environ|mem)",  # a sandbox has its own /proc
        "/Library/Keychains",  # macOS keeps trusted certificates there too
        "/(?:[a-z]:|mnt/[a-z])/Windows/System32/config",  # Windows itself locks it
    ]


def test_a_moved_host_is_closed_in_both(monkeypatch, tmp_path, workspace):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "other"))
    places = Places(str(workspace))
    for path in (f"{tmp_path}/codex/auth.json", f"{tmp_path}/other/.gemini/oauth_creds.json"):
        assert path in closed(places) and places.of(path) == "credentials"


def test_the_stores_in_a_windows_home_are_closed(monkeypatch, tmp_path, workspace):
    (tmp_path / "c/Users/sam/.ssh").mkdir(parents=True)
    monkeypatch.setattr(place_table, "WINDOWS_HOMES", f"{tmp_path}/[a-z]/Users/*")
    entries = [entry for entry in credential_stores(Places(str(workspace))) if "/Users/sam/" in entry.path]
    assert entries == [Entry(f"{tmp_path}/c/Users/sam/.ssh")]
