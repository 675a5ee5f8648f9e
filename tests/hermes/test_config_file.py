"""Switching the plugin on and off in `config.yaml`, as people really write it."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from openguardrails import OGRError
from openguardrails_instrumentation_hermes.install.config_file import switch, switched

RESTORED = [
    "",
    "# only a comment\n",
    "model: x  # mine\n",
    "---\nmodel:\n  default: |\n    two\n    lines\n",
    "plugins:\n  enabled:\n  - other  # why\n  # - old\nmodel: x\n",
    "plugins:  # mine\n    enabled:   # in order\n        - other\n",
    "plugins:\n  enabled: []\n",
    "plugins:\n  enabled: [a, 'b']  # two\n",
    "plugins:\n  enabled: [\n    a,\n  ]\n",
    "plugins:\n    # no others\n    disabled: [a]\n",
    "plugins: {enabled: [a]}\n",
    '{\n "plugins": {"enabled": ["a"]}\n}',
    "other:\n  plugins:\n    enabled: [ogr-guard]\nname: caf\u00e9 \U0001f600\nplugins:\n  enabled:\n    - a\n",
]
EQUIVALENT = [
    "model: x",
    "plugins:\n",
    "plugins:",
    "plugins: null  # none\nmodel: x\n",
    "plugins: {}\n",
    "plugins:\n  enabled:\nmodel: x\n",
    "plugins:\n  enabled: ~\n",
    "{}",
    '{"model": "x", "plugins": null}',
    '{"plugins": {"enabled": null}}',
    "plugins:\n  disabled:\n    - ogr-guard  # for now\n",
    "plugins:\n  enabled: [ogr-guard, a, ogr-guard]\n  disabled: [b, 'ogr-guard']\n",
]


def lists(text):
    plugins = (yaml.safe_load(text) or {}).get("plugins") or {}
    return ["ogr-guard" in (plugins.get(key) or ()) for key in ("enabled", "disabled")]


@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"]
)
def test_on_and_off_again_loses_nothing_and_twice_is_once(saved):
    for text in RESTORED + EQUIVALENT:
        on = switched(saved(text), on=True)
        off = switched(on, on=False)
        assert (lists(on), lists(off)) == ([True, False], [False, False])
        assert (switched(on, on=True), switched(off, on=False)) == (on, off)
        assert off == saved(text) if text in RESTORED else off.count("#") == text.count("#")


@given(
    names=st.lists(st.sampled_from(["a", "ogr-guard-2", "x: y", "- z"]), max_size=3),
    flow=st.sampled_from([True, False, None]),
    indent=st.integers(2, 6),
)
def test_any_layout_that_a_program_writes(names, flow, indent):
    text = yaml.dump(
        {"a": 1, "plugins": {"enabled": names, "z": [1]}}, default_flow_style=flow, indent=indent
    )
    on = switched(text, on=True)
    assert yaml.safe_load(on)["plugins"]["enabled"] == ["ogr-guard", *names]
    assert switched(on, on=False) == text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"plugins: [a\n", "not valid YAML"),
        (b"- a\n", "must each be a mapping"),
        (b"plugins:\n  enabled: a\n", "must be a list"),
        (b"mine: &names [a]\nplugins:\n  enabled: *names\n", "by hand"),
        ("model: x\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_edited_is_left_with_the_reason(tmp_path, content, cause):
    (file := tmp_path / "config.yaml").write_bytes(content)
    with pytest.raises(OGRError, match=cause):
        switch(file, on=True)
    assert file.read_bytes() == content


def test_a_link_and_a_mode_are_kept(tmp_path):
    (file := tmp_path / "real.yaml").write_text("model: x\n")
    file.chmod(0o640)
    (link := tmp_path / "config.yaml").symlink_to(file)
    assert [switch(link, on=True), switch(link, on=True)] == [True, False]
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o640 and "ogr-guard" in file.read_text()
