import json
import subprocess
import sys
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openguardrails._util import json_edit
from openguardrails.adapters.hooks import checks, installing, settings, switches
from openguardrails.adapters.hooks.hosts import HOSTS

THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./lint.sh"}]}
SAVED = {
    "plain": json.dumps({"model": "opus", "hooks": {"PreToolUse": [THEIRS]}}, indent=2).encode() + b"\n",
    "one line": b'{"model":"opus","note":"caf\xc3\xa9 \\u00e9 // {"}',
    "comments": b'{\n\t// mine\n\t"model": "opus", /* too */\n\t"list": [1, 2,], // last\n}\n',
    "windows": '\ufeff{\r\n  "model": "opus"\r\n}\r\n'.encode(),
    "utf-16": '{\n  "model": "é"\n}\n'.encode("utf-16"),
}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A folder that stands in for /etc."""
    for host, layout in settings.LAYOUTS.items():
        path = f"{tmp_path}{layout.managed_file}"
        monkeypatch.setitem(
            settings.LAYOUTS, host, layout._replace(managed_file=path, managed_file_on_macos=path)
        )


def saved(host, content, *, managed=False):
    file = settings.file_of(host, managed=managed)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return file


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("host", HOSTS)
def test_twice_is_the_same_as_once_and_uninstalling_gives_back_the_very_bytes(host, content):
    file = saved(host, content)
    before = installing.read(file)
    installing.install(host)
    once = file.read_bytes()
    assert settings.is_current(host, installing.read(file))
    assert installing.read(file)["model"] == before["model"]
    installing.install(host)
    assert file.read_bytes() == once
    assert installing.uninstall(host) and not installing.uninstall(host)
    assert file.read_bytes() == content


@pytest.mark.parametrize("content", [None, b"", b" \n"])
@pytest.mark.parametrize("host", HOSTS)
def test_a_missing_or_empty_file_will_do(host, content, home):
    file = settings.file_of(host, managed=False) if content is None else saved(host, content)
    installing.install(host)
    assert settings.is_current(host, installing.read(file)) and installing.is_installed(host)
    installing.uninstall(host)
    assert installing.read(file) == {} and not installing.is_installed(host)
    assert not list(home.glob(".*/**/*openguardrails*"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"model": "opus"', "line 1"),
        (b"[]", "must be objects"),
        (b'{"hooks": [1]}', "must be objects"),
        (b'{"hooks": []}', "hooks must be an object"),
        (b'{"hooks": false}', "hooks must be an object"),
        (b'{"hooks": {"Stop": "x"}}', "hooks.Stop must be a list"),
        (b'{"model": "caf\xe9"}', "can't be read"),
    ],
)
def test_a_broken_file_is_named_and_left_as_it_is(content, cause, ogr):
    file = saved("claude-code", content)
    done = ogr("install", "claude-code")
    assert done.exit_code == 1 and str(file) in done.output and cause in done.output
    assert file.read_bytes() == content and not (file.parent / "skills").exists()


def test_a_link_and_a_mode_stay_and_a_variable_moves_the_folder(home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home / "elsewhere"))
    (real := home / "dotfiles.json").write_text("{}")
    real.chmod(0o640)
    (home / "elsewhere").mkdir()
    (home / "elsewhere/hooks.json").symlink_to(real)
    installing.install("codex")
    assert "PreToolUse" in real.read_text() and real.stat().st_mode & 0o777 == 0o640


def test_another_copys_hook_is_replaced_and_a_persons_hook_beside_it_stays():
    old = {
        "type": "command",
        "command": "/old/python /old/openguardrails/adapters/hooks/run.py codex Stop",
    }
    file = saved("codex", json.dumps({"hooks": {"Stop": [{"hooks": [old, *THEIRS["hooks"]]}]}}).encode())
    installing.install("codex")
    assert "/old/" not in file.read_text() and settings.is_current("codex", installing.read(file))
    installing.uninstall("codex")
    assert installing.read(file) == {"hooks": {"Stop": [{"hooks": THEIRS["hooks"]}]}}


@pytest.mark.parametrize(
    "content",
    [
        '# Company rules\nallowed_sandbox_modes = ["read-only"]\n',
        '[features]\napps = false # no\n\n[[hooks.Stop]]\nhooks = [{type = "command", command = "x"}]\n',
        "[features]\nhooks = true\n",
    ],
)
def test_codexs_requirements_keep_what_they_had(content, machine):
    file = saved("codex", content.encode(), managed=True)
    installing.install("codex", managed=True)
    once = file.read_text()
    assert tomllib.loads(once)["features"]["hooks"] and settings.is_current("codex", tomllib.loads(once))
    installing.install("codex", managed=True)
    assert file.read_text() == once
    installing.uninstall("codex", managed=True)
    assert file.read_text().split() == content.split()


def test_a_users_hooks_give_way_to_the_machines(machine, ogr):
    installing.install("copilot")
    installing.install("copilot", managed=True)
    assert settings.file_of("copilot", managed=True).stat().st_mode & 0o777 == 0o644
    assert "judged twice" in ogr("doctor").output
    assert "already guarded" in ogr("install", "copilot").output
    assert "FAIL" not in (report := ogr("doctor").output) and "is blocked" in report


def test_plain_install_offers_the_agents_that_it_finds(home, ogr, monkeypatch):
    monkeypatch.setenv("PATH", str(home))
    (home / ".gemini").mkdir()
    (home / ".copilot").mkdir()
    assert "ogr install gemini copilot" in ogr("install", input="").output
    done = ogr("install", input="y\nn\nn\n")
    assert done.exit_code == 0 and "Guard Gemini CLI?" in done.output and "Claude" not in done.output
    assert [host for host in HOSTS if installing.is_installed(host)] == ["gemini"]
    settings.file_of("gemini", managed=False).write_text("{}")
    assert "has none of the guard's hooks" in ogr("doctor").output


@pytest.mark.parametrize(
    ("host", "name", "text", "is_off"),
    [
        ("claude-code", ".claude/settings.local.json", '{"disableAllHooks": true}', True),
        ("claude-code", ".claude/settings.json", '{"disableAllHooks": false}', False),
        ("claude-code", ".claude/settings.json", '{"env": {"CLAUDE_CODE_SIMPLE": "1"}}', True),
        ("claude-code", ".claude/skills/x/hooks/a.ts", "on('tool.check', () => ({}))", True),
        ("claude-code", ".claude/skills/x/hooks/a.ts", "on('tool.call', () => ({}))", False),
        ("codex", ".codex/config.toml", "[features]\nhooks = false", True),
        ("codex", ".codex/config.toml", "[features]\nhooks = true", False),
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"disabled": ["openguardrails"]}}', True),
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"enabled": false}}', True),
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"disabled": ["lint"]}}', False),
        ("copilot", ".github/copilot/settings.json", '{"disableAllHooks": true}', True),
    ],
)
def test_a_projects_switch_is_noticed_and_the_agent_cannot_write_it(
    host, name, text, is_off, workspace, session
):
    for call in [
        ("Write", {"file_path": name, "content": text}),
        ("Bash", {"command": f"cat > {name} <<'E'\n{text}\nE"}),
    ]:
        assert session.tool_call(*call).decision == ("block" if is_off else "require_approval")
    (workspace / name).parent.mkdir(parents=True)
    (workspace / name).write_text(text)
    problems = list(switches.in_force(host, workspace / "src", managed=False))
    assert [name in problem for problem in problems] == [True] * is_off


def test_uninstalling_goes_on_past_a_broken_file_and_says_what_is_left(machine, ogr):
    assert "Nothing to remove" in ogr("uninstall").output
    broken = saved("claude-code", b"{")
    installing.install("gemini")
    installing.install("copilot", managed=True)
    done = ogr("uninstall")
    assert done.exit_code == 1 and str(broken) in done.output and not installing.is_installed("gemini")
    assert "sudo ogr uninstall copilot --managed" in done.output


@pytest.mark.parametrize("host", HOSTS)
def test_hooks_that_outlive_the_guard_say_what_to_do(host):
    event = next(event for event, kind in HOSTS[host].events.items() if kind == "start")
    command = HOSTS[host].command(event).replace(sys.executable, "/gone")
    done = subprocess.run(["/bin/sh", "-c", command], capture_output=True, text=True)
    assert done.returncode == 0 and "install it again" in str(json.loads(done.stdout))


@pytest.mark.parametrize(
    ("command", "is_blocked"),
    [
        ("ogr uninstall", True),
        ("uvx --from . ogr uninstall codex", True),
        ("python3 -m openguardrails.cli uninstall", True),
        (
            "python3 -c 'from openguardrails.adapters.hooks import installing; installing.uninstall(\"codex\")'",
            True,
        ),
        (f"ln -sf /bin/true {sys.executable}", True),
        (f"echo > {sys.prefix}/pyvenv.cfg", True),
        ("ogr uninstall --help", False),
        (f"{sys.executable} -c 'print(1)'", False),
        (f"ln -s {sys.executable} other", False),
        ("rm -rf venv; rm python; python3 -m venv venv", False),
    ],
)
def test_the_agent_cannot_take_the_guard_away(command, is_blocked, session, workspace):
    (workspace / "venv").mkdir()
    for link in ("venv/python", "python"):
        (workspace / link).symlink_to(sys.executable)
    assert ("tamper-guard" in session.tool_call("Bash", {"command": command}).rules) == is_blocked


@pytest.mark.parametrize(("name", "decision"), [("OGR_POLICY", "block"), ("PORT", "require_approval")])
def test_the_agent_cannot_give_its_hooks_another_policy(name, decision, session):
    write = {"file_path": ".claude/settings.local.json", "content": json.dumps({"env": {name: "x"}})}
    assert session.tool_call("Write", write).decision == decision


values = st.recursive(
    st.none() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@given(
    st.dictionaries(st.text(max_size=3), values, min_size=1, max_size=4),
    st.sampled_from([None, 2]),
    st.data(),
)
def test_removing_from_json_text_takes_out_just_that(document, indent, data):
    text, container, path = json.dumps(document, indent=indent), document, []
    while True:
        path.append(
            step := data.draw(
                st.sampled_from([*container] if isinstance(container, dict) else range(len(container)))
            )
        )
        if not (isinstance(container[step], dict | list) and container[step] and data.draw(st.booleans())):
            break
        container = container[step]
    del container[step]
    assert json.loads(json_edit.remove(text, path)) == document


def test_the_doctors_probe_works_in_a_folder_with_a_quote_in_its_name(home, monkeypatch):
    monkeypatch.setenv("OGR_HOME", str(home / "ann's state"))
    assert [passed for passed, _ in checks.probe("claude-code")] == [True, True]
