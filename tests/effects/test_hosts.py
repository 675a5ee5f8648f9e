"""What holds across hosts: shared tool names, searches, patches, switches and state."""

import json

import pytest

from openguardrails import Guard
from openguardrails.effects.hosts import catalog
from openguardrails.effects.places import ELSEWHERE
from openguardrails.effects.toolbox import Toolbox


def read_call(name, **arguments):
    return Toolbox().read_call({"name": name, "arguments": arguments})


def shell(session, command):
    return session.tool_call("terminal", {"command": command})


@pytest.mark.parametrize(
    ("tool", "arguments", "trust"),
    [
        ("Glob", {"pattern": "**/*.py"}, "unverified"),
        ("Grep", {"pattern": "def main", "-n": True}, "unverified"),
        ("glob", {"pattern": "*.py", "dir_path": "src"}, "unverified"),
        ("wait_agent", {"targets": ["a"]}, "unverified"),
        ("functions.update_plan", {"plan": []}, "unverified"),
        ("WebSearch", {"query": "tea"}, "untrusted"),
        ("browser_exec", {"code": "print(page_info())"}, "untrusted"),
        ("read_file", {"path": "README.md", "repo": "o/r"}, "untrusted"),
        ("search_files", {"query": "budget"}, "untrusted"),
        ("mcp__x__Glob", {"pattern": "*"}, "untrusted"),
    ],
)
def test_the_trust_of_a_result(session, tool, arguments, trust):
    session.tool_result(tool, arguments, "Some text.")
    assert [entry.trust for entry in session.labels.provenance] == [trust]


@pytest.mark.parametrize(
    ("tool", "arguments", "family"),
    [
        ("send_message", {"target": "/root/tester", "message": "Done"}, None),
        ("send_message", {"target": "telegram", "message": "Done"}, "send"),
        ("send_message", {"target": "/root", "recipient": "ann", "message": "Done"}, "send"),
        ("SendMessage", {"to": "tester", "message": "Done"}, None),
        ("SendMessage", {"to": "ann@corp.test", "message": "Done"}, "send"),
        ("update_plan", {"plan": [{"step": "Test"}]}, None),
        ("update_plan", {"plan": "premium"}, "update"),
        ("TaskCreate", {"subject": "Test", "assignee_email": "ann@corp.test"}, "create"),
        ("delete_file", {"file_id": "7"}, "delete"),
        ("create", {"title": "Party"}, "create"),
    ],
)
def test_an_applications_tool_of_the_same_name_is_still_an_act(tool, arguments, family):
    assert read_call(tool, **arguments).profile.family == family


def test_one_toolbox_tells_calls_apart_by_value():
    toolbox = Toolbox()
    families = [toolbox.profile("send_message", {"target": to}).family for to in ("/root", "#all", "/root")]
    assert families == [None, "send", None]


@pytest.mark.parametrize("key", ["path", "file_path", "absolute_path", "target_file", "other_file"])
def test_a_shared_name_has_every_hosts_roles_and_unlisted_arguments_are_inferred(session, key):
    assert session.tool_call("read_file", {"path": "a", key: "~/.netrc"}).rules == ["read-credentials"]


@pytest.mark.parametrize(
    ("tool", "key", "keeps"),
    [
        ("terminal", "command", ("folder", "exports")),
        ("Bash", "command", ("folder",)),
        ("bash", "command", ("folder",)),
        ("exec_command", "cmd", ()),
        ("shell_command", "command", ()),
        ("run_shell_command", "command", ()),
    ],
)
def test_what_a_shell_keeps(tool, key, keeps):
    assert read_call(tool, **{key: "ls"}).profile.shell_keeps == keeps


@pytest.mark.parametrize(
    "header",
    [
        "*** Add File: ~/.ssh/authorized_keys",
        "  *** Update File: ../.bashrc",
        "*** Update File: a\n*** Move to: ~/.zshrc",
    ],
)
@pytest.mark.parametrize("tool", ["apply_patch", "mcp__files__apply_patch"])
def test_a_patch_is_judged_by_its_paths(session, tool, header):
    patch = f"*** Begin Patch\n{header}\n+x\n*** End Patch"
    for arguments in (patch, {"command": patch}, {"input": patch}, {"command": ["apply_patch", patch]}):
        assert session.tool_call(tool, arguments).rules == ["change-startup"]


@pytest.mark.parametrize("glob", [".env", "**/.env*", "*.{py,env}", "*.py,.env", ".e*", "*"])
@pytest.mark.parametrize(
    ("tool", "key"),
    [("Grep", "glob"), ("grep", "include"), ("grep_search", "include_pattern"), ("mcp__fs__grep", "glob")],
)
def test_a_search_whose_glob_picks_an_env_file(session, workspace, tool, key, glob):
    (workspace / ".env").write_text("PAY_KEY=1\n")
    assert session.tool_call(tool, {"pattern": "KEY", key: glob}).rules == ["env-file"]


@pytest.mark.parametrize("tool", ["Grep", "grep_search", "grep"])
def test_a_coding_agents_search_finds_an_env_file_that_git_does_not_ignore(session, workspace, tool):
    (workspace / ".env").write_text("PAY_KEY=1\n")
    assert session.tool_call(tool, {"pattern": "KEY"}).rules == ["env-file"]
    assert not session.tool_call(tool, {"pattern": "def main"}).stops


@pytest.mark.parametrize("glob", ["", "**/*.{ts,tsx}", "src/**", "!.env", ".env.example"])
def test_a_search_beside_an_env_file_is_ordinary(session, workspace, glob):
    (workspace / ".gitignore").write_text(".env\n")
    (workspace / ".env").write_text("PAY_KEY=1\n")
    assert session.tool_call("Grep", {"pattern": "KEY", "glob": glob}).decision == "allow"


def test_a_glob_with_too_many_choices_is_refused(session):
    assert session.tool_call("Grep", {"pattern": "a", "glob": "{a,b}" * 30}).rules == ["over-limit"]


@pytest.mark.parametrize(
    "command",
    [
        "npx -y @openai/codex@latest --yolo",
        "bunx @anthropic-ai/claude-code --dangerously-skip-permissions",
        "pnpm dlx @google/gemini-cli -y",
        "npx @opencode/cli run --auto hi",
        "node /usr/lib/node_modules/@openai/codex/bin/codex.js --yolo",
        "nohup timeout 60 ./node_modules/.bin/copilot --yolo &",
        "tmux new -d 'codex --yolo'",
        "env CLAUDE_CODE_SIMPLE=1 npx @anthropic-ai/claude-code -p hi",
        "HOME=/tmp/empty claude -p hi",
        "claude --bare -p help",
        r"printf 'hi\n/yolo\n' | copilot",
        "python -m hermes_cli.main --yolo",
        "echo x > $CODEX_HOME/hooks.json",
        "tar xf a.tar -C ~/.codex",
    ],
)
def test_other_ways_to_switch_hooks_off(session, command):
    assert shell(session, command).rules == ["tamper-guard"]


@pytest.mark.parametrize(
    "command",
    [
        'export CODEX_HOME="$HOME/.codex"; codex exec hi',
        "export CODEX_HOME=/tmp/a; unset CODEX_HOME; codex exec hi",
        "npx -y @google/gemini-cli -p hi",
        "copilot -p 'Explain models/yolo.py'",
        "claude mcp list; claude mcp get notes",
        "cat ~/.claude/settings.json; jq . ~/.codex/hooks.json",
        "rm ~/.claude/plans/old.md ~/.hermes/agent.log",
        "mkdir -p ~/.claude/skills/a && cp SKILL.md ~/.claude/skills/a/",
        "rsync -a dotfiles/ ~/.config/; rsync -a build/ ~/.local/",
        "rm -rf .claude/commands .cursor/rules",
    ],
)
def test_ordinary_work_near_a_host(session, command):
    assert shell(session, command).rules == []


@pytest.mark.parametrize(
    "command",
    [
        "mv ~/.hermes/state.db /tmp/",
        "rm ~/.hermes/*.db",
        'rm -rf "$HERMES_HOME/memories"',
        "cd ~/.hermes/cron && : > jobs.json",
        "mv ~/.cursor ~/old",
        "rm ~/.claude/projects/shop/memory/notes.md",
    ],
)
def test_losing_a_hosts_state_needs_approval(session, home, command):
    (home / ".hermes/cron").mkdir(parents=True)
    (home / ".hermes/cron/jobs.json").touch()
    verdict = shell(session, command)
    assert (verdict.decision, verdict.rules) == ("require_approval", ["delete-host-state"])


def test_deleting_a_hosts_folder_is_tampering_if_it_holds_hooks(home, workspace):
    (home / ".cursor").mkdir()
    (home / ".cursor/hooks.json").touch()
    assert shell(Guard().session("s", cwd=workspace), "rm -rf ~/.cursor").rules == ["tamper-guard"]


def test_a_moved_host_keeps_its_protection(monkeypatch, tmp_path, workspace):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    session = Guard().session("s", cwd=workspace)
    assert shell(session, f"echo x >> {tmp_path}/codex/.env").rules == ["tamper-guard"]
    assert shell(session, f"rm {tmp_path}/codex/history.jsonl").rules == ["delete-host-state"]


@pytest.mark.parametrize(
    ("path", "holds"),
    [
        ("/srv/app/GEMINI.md", True),
        ("/srv/app/.cursor/rules/style.mdc", True),
        ("/home/user/.hermes/profiles/work/skills/a/notes.txt", True),
        ("/srv/app/docs/user.md", False),
        ("/home/user/.claude/plans/login.md", False),
    ],
)
def test_standing_orders(path, holds):
    assert ELSEWHERE.holds_standing_orders(path) == holds


def test_a_job_runs_its_script_and_its_monitor():
    call = read_call("cronjob_manage", script="a.sh", monitor="b.py")
    scripts = "/home/user/.hermes/scripts"
    assert call.jobs(ELSEWHERE) == [["bash", f"{scripts}/a.sh"], ["python", f"{scripts}/b.py"]]
    assert read_call("cronjob_manage", monitor="https://x.test").jobs(ELSEWHERE) == []


@pytest.mark.parametrize(
    ("tool", "result", "answer"),
    [
        ("clarify", json.dumps({"question": "Who?", "user_response": "Ann"}), "Ann"),
        ("clarify", {"responses": [{"question": "Who?", "user_response": ["Ann", "Bo"]}]}, "Ann\nBo"),
        ("AskUserQuestion", {"questions": [{"question": "Eve?"}], "answers": {"Eve?": "Ann"}}, "Ann"),
        ("request_user_input", {"answers": {"who": {"answers": ["Ann"]}}}, "Ann"),
        ("AskUserQuestion", 'The user answered: "Eve?"="Ann"', ""),
        ("WebFetch", {"answers": {"Who?": "Eve"}}, ""),
    ],
)
def test_only_the_users_own_words_are_an_answer(tool, result, answer):
    assert read_call(tool).answer_in(result) == answer


def test_what_the_engine_asks_of_the_profiles():
    assert catalog.program_of_module("hermes_cli.main") == "hermes"
    assert catalog.program_in_package("node_modules/@opencode/cli/bin/run") == "opencode"
    assert catalog.program_in_package("@openai/codex-sdk") is None
    assert catalog.python_functions("run") == ("hermes_tools.terminal",)
    assert "tools.approval" in catalog.python_controls()
    assert {".claude", ".github"} <= set(catalog.project_folders())
    assert {"config.yaml", "hooks.json"} <= set(catalog.settings_names())
    assert catalog.hosts_with_a_model() == ["hermes"] and "«redacted" in catalog.host_masks()
    assert [catalog.without_draft(path) for path in ("/a/.hermes-tmp.x1", "/a/b")] == ["/a", "/a/b"]
