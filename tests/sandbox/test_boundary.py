"""The boundary as real srt enforces it. Reads use shell builtins, so only the OS can stop them."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from openguardrails import load_policy
from openguardrails.contract import environment
from openguardrails_sandbox.srt import installation
from openguardrails_sandbox.srt.boundary import Boundary
from openguardrails_sandbox.srt.cell import Command
from openguardrails_sandbox.srt.installation import SandboxError
from openguardrails_sandbox.srt.runner import Runner
from openguardrails_sandbox.srt.settings import coverage

SECRET = "dummy-secret"


def put(path, text=SECRET):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n")
    return path


def read(*paths):
    return "".join(f'read -r line < "{path}" && echo "$line"; ' for path in paths) + "echo done"


def events(kind):
    records = map(json.loads, environment.audit_log().read_text().splitlines())
    return [record for record in records if record.get("kind") == kind]


def settle(runner):
    """Wait until the next sandboxes are ready, so that what follows happens after their masks were made."""
    assert [spare.result() for spare in runner._spares]


def test_output_status_and_temp_files_work_as_usual(sandboxed, workspace):
    result = sandboxed('echo out; echo err >&2; pwd; echo kept > "$(mktemp)"; : > made; exit 7')
    assert (result.output, result.status) == (f"out\nerr\n{workspace}\n", 7)
    assert sandboxed('cat "$TMPDIR"/tmp.*; ls').output == "kept\nmade\n"
    assert sandboxed("kill -TERM $$").status == 128 + signal.SIGTERM
    assert sandboxed("ls /proc/self/fd").output.split() == list("0123")  # its three streams, and the listing


def test_credential_stores_are_unreadable_unless_passed(sandboxed, home):
    names = ".ssh/id_ed25519", ".netrc", ".hermes/auth.json", ".hermes/profiles/work/.env"
    stores = [put(home / name) for name in names]
    output = sandboxed(read(*stores, put(home / "notes", "public"))).output
    assert SECRET not in output and "public\ndone" in output
    assert sandboxed(read(*stores), pass_credentials=["~/.netrc"]).output.count(SECRET) == 1


def test_a_waiting_sandbox_is_used_while_nothing_changes(sandboxed, runner, workspace):
    (workspace / ".git" / "hooks").mkdir()
    sandboxed("true")
    ready = runner._spares[0].result()[0].process
    assert sandboxed("exit 5").status == ready.returncode == 5


def test_a_denied_path_that_changed_a_moment_ago_is_still_denied(sandboxed, runner, home, workspace):
    (workspace / ".git" / "hooks").mkdir()
    token, vault = put(home / "token"), put(home / "vault" / "key").parent
    (home / "link").symlink_to(put(home / "first"))
    denied = ["~/token", "~/later", "~/vault", "~/link", "**/secrets/**", "*.pem", "~/keys/*/private"]

    def replace_twice():  # the second file may get the first one's inode
        for _ in range(2):
            put(home / "new").replace(token)
        return token

    def remake_folder():
        shutil.rmtree(vault)
        return put(vault / "key")

    def point_elsewhere():
        (home / "link").unlink()
        (home / "link").symlink_to(put(home / "second"))
        return home / "link"

    created = home / "later", workspace / "a/secrets/db", workspace / "b/c.pem", home / "keys/x/private"
    for change in replace_twice, remake_folder, point_elsewhere, *(lambda p=p: put(p) for p in created):
        sandboxed("true", deny_read=denied)
        settle(runner)
        output = sandboxed(read(change()), deny_read=denied).output
        assert SECRET not in output and output.endswith("done\n")


def test_a_tightened_policy_binds_the_next_command(sandboxed, runner, home, site):
    script = f"{read(put(home / 'notes'))}; curl -sf --noproxy '' {site.url}"
    assert SECRET in sandboxed(script, egress_allowlist=[site.entry]).output
    settle(runner)
    assert SECRET not in sandboxed(script, deny_read=["~/notes"]).output
    assert site.hits == ["/"]


def test_a_denied_write_is_explained_and_recorded(sandboxed, home):
    result = sandboxed("echo x > ~/outside; mkdir -p ~ /usr; rm -f ~/absent; echo x > /dev/null")
    assert not (home / "outside").exists()
    assert result.output.count("denied a write") == 1 and f"write to {home}/outside" in result.output
    [event] = events("file")
    assert (event["guard_id"], event["decision"]) == ("action-1", "block")


def test_a_denied_connection_is_explained_and_recorded(sandboxed, site):
    result = sandboxed(f"curl -sp --noproxy '' {site.url}")
    assert (result.status, site.hits) == (56, [])
    assert f"denied a connection to {site.entry}" in result.output and "ogr " not in result.output
    [event] = events("network")
    assert (event["guard_id"], event["decision"]) == ("action-1", "block")
    assert f"ogr sandbox allow {site.entry}" in str(event)
    assert sandboxed(f"curl -s --noproxy '*' {site.url}", egress_allowlist=["127.0.0.1:1"]).status == 7


def test_a_read_only_policy_leaves_only_the_scratch_folder(sandboxed, home):
    for name in ".npm/_logs", ".claude/debug":
        (home / name).mkdir(parents=True)
    script = 'for d in . ~ ~/.npm/_logs ~/.claude/debug /tmp "$TMPDIR"; do [ -w "$d" ] && echo "$d"; done'
    [writable] = sandboxed(script, workspace_write=[], watch_execs=False).output.split()
    assert "/ogr-" in writable


def test_the_guard_and_srt_stay_read_only_inside_a_writable_folder(sandboxed, home, workspace):
    import openguardrails

    found = installation.locate(str(workspace))
    own = [Path(openguardrails.__file__), found.library, Path(found.programs["node"]), Path(sys.prefix)]
    policy = workspace / "policy.json"
    own += [policy, environment.home(), put(home / ".hermes/config.yaml")]
    checkout = own[0].parents[2]
    block = {"workspace_write": ["~", str(checkout), str(found.library.parents[5])], "watch_execs": False}
    policy.write_text(json.dumps({"sandbox": block}))
    script = f'for p in {" ".join(map(str, own))} {workspace}; do [ -w "$p" ] && echo "$p"; done'
    assert sandboxed(script, policy=policy).output.split() == [str(workspace)]


@pytest.mark.parametrize("watch_execs", [True, False])
def test_deny_write_holds_for_present_and_absent_paths_and_git_still_works(sandboxed, workspace, watch_execs):
    subprocess.run(["git", "init", "-q"], check=True)
    kept = [
        put(workspace / name) for name in ("a/server.pem", ".git/hooks/pre-push", "sub/.vscode/tasks.json")
    ]
    attempts = "".join(f"echo changed > {path}; " for path in [*kept, "prod.env", ".git/hooks/pre-commit"])
    script = f"{attempts} : > new; git add -A && git ls-files"
    result = sandboxed(script, deny_write=["*.pem", "prod.env"], watch_execs=watch_execs)
    assert result.status == 0 and "a/server.pem\nnew\nsub/.vscode/tasks.json\n" in result.output
    assert {path.read_text() for path in kept} == {SECRET + "\n"}
    assert not (workspace / "prod.env").is_file() and not (workspace / ".git/hooks/pre-commit").exists()


def test_new_settings_files_and_new_glob_matches_are_refused(sandboxed, workspace):
    (workspace / "here").symlink_to(".")
    (workspace / "link").symlink_to(".zshrc")
    script = ": > .mcp.json; mkdir .vscode; : > here/.bashrc; : > link; : > new.pem; : > fine"
    sandboxed(script, deny_write=["*.pem"])
    assert sorted(os.listdir(workspace)) == [".git", "fine", "here", "link"]


def test_nothing_is_left_behind(sandboxed, runner, workspace):
    sandboxed("true", deny_write=["absent"])
    runner.close()
    assert os.listdir(workspace) == [".git"] and not os.path.exists(runner.scratch)


def test_secret_variables_stay_outside_unless_passed(sandboxed, monkeypatch):
    for name in "GITHUB_TOKEN", "PGPASSWORD", "MY_API_KEY", "NPM_TOKEN":
        monkeypatch.setenv(name, SECRET)
    monkeypatch.setenv("DATABASE_URL", f"postgres://app:{SECRET}@db/app")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "it's\n$plain")
    script = 'echo "$TOKENIZERS_PARALLELISM"; env | grep dummy-'
    assert sandboxed(script, pass_env=["NPM_*"]).output == f"it's\n$plain\nNPM_TOKEN={SECRET}\n"


def test_limits_that_make_no_denial_are_explained(sandboxed, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://app:dummy@db.test/app")
    assert "withholds $DATABASE_URL" in sandboxed('echo "${DATABASE_URL}"').output
    assert "withholds" not in sandboxed('echo "$DATABASE_URL"', pass_env=["DATABASE_URL"]).output
    assert "its own localhost" in sandboxed("false localhost:8123").output
    assert "its own localhost" not in sandboxed("no-such-program localhost:8123").output
    assert sandboxed("true localhost:8123").output == ""


def test_denied_drafts_and_git_settings_get_one_fitting_note(sandboxed, home, workspace):
    drafts = sandboxed("touch ~/.hermes-tmp.a1 ~/.hermes-tmp.2.bQ 2>/dev/null").output
    assert drafts.count("sandbox denied") == drafts.count(f"denied a write to {home}.") == 1
    (workspace / ".git/config").touch()
    settings = sandboxed("echo x > .git/config").output
    assert "Git's settings were not saved" in settings and "unprotected" not in settings


def test_resource_limits_are_applied(sandboxed):
    limits = {"cpus": 0.5, "memory_mb": 200, "pids": 64}
    before = os.sched_getaffinity(0)
    script = f"nproc; ulimit -Hu; {sys.executable} -c 'bytearray(300 << 20)'"
    output = sandboxed(script, resource_limits=limits).output
    assert output.startswith("1\n64\n") and "MemoryError" in output
    assert os.sched_getaffinity(0) == before


def test_commands_run_side_by_side_with_their_own_denials(sandboxed):
    sandboxed("true")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: sandboxed(f": > ~/file{n}"), range(8)))
    for n, result in enumerate(results):
        assert result.output.count("denied a write") == 1 and f"/file{n}." in result.output


def test_a_dead_srt_is_started_again_and_still_confines(sandboxed, runner, home, site):
    sandboxed("true", egress_allowlist=[site.entry])
    settle(runner)
    runner._shared.sidecar.process.kill()
    runner._shared.sidecar.process.wait()
    sandboxed(f": > ~/outside; curl -s --noproxy '' {site.url}", egress_allowlist=[site.entry])
    assert site.hits == ["/"] and not (home / "outside").exists()


@pytest.mark.parametrize(
    ("broken", "complaint"),
    [("bwrap", "did not start .no namespaces"), ("node", "srt failed .Error: no namespaces")],
)
def test_a_sandbox_that_cannot_start_runs_nothing(srt, tmp_path, workspace, monkeypatch, broken, complaint):
    said = "no namespaces" if broken == "bwrap" else "Error: no namespaces"
    put(tmp_path / "fake/bin" / broken, f"#!/bin/sh\necho '{said}' >&2; exit 1").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "fake/bin"), prepend=os.pathsep)
    runner = Runner(str(workspace))
    with pytest.raises(SandboxError, match=complaint):
        runner.start(
            Boundary.of(load_policy(), str(workspace)), Command(["touch", "ran"], str(workspace), os.environ)
        )
    runner.close()
    assert not (workspace / "ran").exists()


def test_a_program_planted_in_the_project_is_not_taken_for_srts_own(srt, workspace, monkeypatch):
    put(workspace / "node_modules/.bin/bwrap", "#!/bin/sh").chmod(0o755)
    monkeypatch.setenv("PATH", str(workspace / "node_modules/.bin"), prepend=os.pathsep)
    assert str(workspace) not in installation.locate(str(workspace)).programs["bwrap"]


def test_a_missing_or_old_srt_is_named_with_the_fix(srt, tmp_path, monkeypatch):
    package = tmp_path / "old"
    put(package / "package.json", json.dumps({"name": "@anthropic-ai/sandbox-runtime", "version": "0.0.21"}))
    put(package / "dist/srt", "#!/bin/sh").chmod(0o755)
    monkeypatch.setenv("PATH", str(package / "dist"), prepend=os.pathsep)
    with pytest.raises(SandboxError, match=r"0\.0\.21 is older.*npm install -g"):
        Runner(".")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxError, match=r"needs `srt`.*npm install -g"):
        Runner(".")


def test_the_home_folder_is_no_workspace(home):
    boundary = Boundary.of(load_policy(), str(home))
    assert boundary.writable == ()
    assert coverage(boundary)[0].status == "unenforced"


def test_a_link_inside_the_workspace_opens_nothing_else(home, workspace):
    (workspace / "build").symlink_to(home)
    policy = load_policy({"sandbox": {"workspace_write": [".", "build"]}})
    assert Boundary.of(policy, str(workspace)).writable == (str(workspace),)
