import codecs
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import rapidjson
from hypothesis import given
from hypothesis import strategies as st

from openguardrails import OGRError, PolicyError, load_policy
from openguardrails._util import json_edit
from openguardrails.policy.editing import add_entry, preview

ALLOW, HOSTS = ["config_rules", "allow"], ["sandbox", "egress_allowlist"]
ENTRY = {"command": "dropdb scratch"}
WRITTEN = """// Ours: see "allow": [ below
{
    "extends": "strict", /* } */
    "config_rules": {
        "allow": [
            {"command": "make clean"} // safe ]
        ]
    }
}
"""
EDITED = WRITTEN.replace("} // safe ]", '}, // safe ]\n            {"command": "dropdb scratch"}')


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "mine.json"
    path.write_text(WRITTEN)
    return path


def commands(source=None):
    return [entry.command for entry in load_policy(source).config_rules.allow]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_only_the_entry_is_new(file, mark, encoding, newline):
    file.write_bytes(mark + WRITTEN.replace("\n", newline).encode(encoding))
    add_entry(ALLOW, ENTRY, file)
    assert file.read_bytes() == mark + EDITED.replace("\n", newline).encode(encoding)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("{}", '{"a": {"b": [1]}}'),
        ('{"a": null}', '{"a": {"b": [1]}}'),
        ('{"b": [], "a": {"b": [0,],},}', '{"b": [], "a": {"b": [0, 1,],},}'),
        ('{"x": {"a": {"b": []}}}', '{"x": {"a": {"b": []}}, "a": {"b": [1]}}'),
        ('{"\\u0061": {"b": [/* none */]}}', '{"\\u0061": {"b": [/* none */1]}}'),
        ('{\n\t"x": 0 // why\n}\n', '{\n\t"x": 0, // why\n\t"a": {\n\t\t"b": [1]\n\t}\n}\n'),
        ('{"a": {"b": [\n  // none\n]}}', '{"a": {"b": [\n  // none\n  1\n]}}'),
    ],
)
def test_an_item_is_laid_out_like_its_neighbours(before, after):
    assert json_edit.append(before, ["a", "b"], [1]) == after


VALUES = st.recursive(
    st.none() | st.integers(-9, 9) | st.text('ab"\\/*]},: é', max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("abc"), inner, max_size=2),
    max_leaves=4,
)


@given(VALUES, st.lists(VALUES, max_size=2), VALUES, st.sampled_from(["\n", " ", ' // "b": [\n', "/*]*/"]))
def test_any_layout_gains_exactly_the_item(other, items, item, gap):
    text = json.dumps({"b": other, "a": {"a": other, "b": items}}, indent=1).replace("\n", gap)
    edited = json_edit.append(text, ["a", "b"], [item])
    data = rapidjson.loads(edited, parse_mode=rapidjson.PM_COMMENTS)
    assert data == {"b": other, "a": {"a": other, "b": [*items, item]}}
    remaining = iter(edited)
    assert all(character in remaining for character in text)


def test_with_no_file_the_users_own_is_made(home):
    assert preview(ALLOW, ENTRY).policy.config_rules.allow[-1].command == "dropdb scratch"
    assert not (home / ".openguardrails").exists()
    added = add_entry(ALLOW, ENTRY)
    assert (added.path, added.next_step()) == (home / ".openguardrails/policy.json", "")
    assert commands() == ["dropdb scratch"]
    assert added.path.stat().st_mode & 0o777 == 0o600


def test_a_preset_is_extended_and_the_person_is_told(monkeypatch):
    monkeypatch.setenv("OGR_POLICY", "autonomous")
    inherited = commands()
    added = add_entry(ALLOW, ENTRY)
    assert commands(added.path) == [*inherited, "dropdb scratch"]
    assert commands() == inherited
    assert f"OGR_POLICY={added.path}" in added.next_step()


def test_a_link_and_its_files_mode_stay(file, home):
    (home / "base.json").write_text("{}")
    file.write_text('{"extends": "base.json"}')
    file.chmod(0o640)
    (link := home / "link.json").symlink_to(file)
    add_entry(ALLOW, ENTRY, link)
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o640
    assert commands(link) == ["dropdb scratch"]
    assert sorted(os.listdir(file.parent)) == ["home", "mine.json"]


def test_a_list_that_replaces_keeps_what_it_inherited(file, tmp_path):
    (tmp_path / "base.json").write_text('{"sandbox": {"egress_allowlist": ["a.example", "b.example"]}}')
    file.write_text('{"extends": "base.json"}')
    assert not add_entry(HOSTS, "b.example", file).is_new
    assert add_entry(HOSTS, "c.example", file).is_new
    assert load_policy(file).sandbox.egress_allowlist == ["a.example", "b.example", "c.example"]


def test_an_entry_is_added_once(file):
    assert [add_entry(ALLOW, ENTRY, file).is_new for _ in range(2)] == [True, False]
    assert file.read_text() == EDITED


def test_edits_at_the_same_time_all_land(file):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: add_entry(ALLOW, {"command": f"job {n}"}, file), range(4)))
    assert sorted(commands(file)) == ["job 0", "job 1", "job 2", "job 3", "make clean"]


def test_a_bad_entry_or_file_changes_nothing(file, tmp_path):
    with pytest.raises(PolicyError, match="unknown key"):
        add_entry(ALLOW, {"comand": "x"}, file)
    assert file.read_text() == WRITTEN
    file.write_text("{")
    with pytest.raises(PolicyError, match=r"mine\.json: line 1"):
        add_entry(ALLOW, ENTRY, file)
    with pytest.raises(PolicyError, match="no such file"):
        add_entry(ALLOW, ENTRY, tmp_path / "typo.json")


def test_an_agent_cannot_edit(file, monkeypatch):
    monkeypatch.setenv("XDG_OGR_AGENT", "1")
    with pytest.raises(OGRError, match="only a person"):
        add_entry(ALLOW, ENTRY, file)
    assert file.read_text() == WRITTEN
