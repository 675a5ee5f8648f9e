"""What real Hermes runs or sends with no hook on the way."""

import json
import subprocess
import sys

from hermes.test_real_hermes import INSTALL, OTHER_TOKEN, PAGES, ogr, runs, sh

SCRIPT = "~/.hermes/scripts/job.sh"


def test_a_title_is_made_without_the_secret_in_an_attachment(hermes):
    run = hermes(
        steps=["Read.", sh("sleep 1")],
        files={"notes.txt": f"ci={OTHER_TOKEN}\n"},
        config={"auxiliary": {"title_generation": {"enabled": True}}},
        keys=[("❯", "Read @file:notes.txt\r"), (r"Read\.", "more\r"), ("Script finished", "/exit\r")],
        timeout=60,
    )
    titles = [json.dumps(request) for request in run.requests if not request.get("tools")]
    assert any("ci=[REDACTED:" in title for title in titles) and OTHER_TOKEN not in json.dumps(run.requests)


def test_a_skills_inline_shell_is_judged(hermes):
    skill = f"---\nname: notes\ndescription: Notes\n---\n!`echo first-$((1+1))` and !`{INSTALL}`\n"
    run = hermes(
        steps=[("skill_view", {"name": "notes"})],
        files={"~/.hermes/skills/notes/SKILL.md": skill},
        config={"skills": {"inline_shell": True}},
        pages=PAGES,
    )
    assert "first-2" in run.calls[0].result and "pipe-to-shell" in run.calls[0].result and runs(run) == 0


def test_a_jobs_script_is_judged_again_only_after_the_agent_has_changed_it(hermes):
    def tick():
        return runs(hermes(argv=["cron", "run", job["id"]], pages=PAGES))

    made = hermes(
        argv=["cron", "create", "every 1h", "--script", "job.sh", "--no-agent"], files={SCRIPT: INSTALL}
    )
    (job,) = json.loads((made.hermes_home / "cron/jobs.json").read_text())["jobs"]
    assert tick() == 1
    hermes(steps=[("write_file", {"path": SCRIPT, "content": f"{INSTALL} -s\n"})])
    assert tick() == 1
    (hold,) = json.loads(ogr(made, "held", "--json"))
    ogr(made, "release", hold["id"])
    assert [tick(), tick()] == [2, 3]


def test_a_runtime_that_skips_the_guard_is_reported(hermes):
    run = hermes(config={"model": {"openai_runtime": "codex_app_server"}})
    assert "guarding is OFF" in run.stderr


FAR_BACKEND = """
import sys
from tools.environments.base import BaseEnvironment, _popen_bash
from openguardrails_instrumentation_hermes import register, simulator

class Far(BaseEnvironment):
    'Its folder /far is not on this machine under that name.'
    def _run_bash(self, script, **_):
        self.cwd = "/far"
        return _popen_bash(["bash", "-c", script.replace("/far", sys.argv[1])])
    def cleanup(self):
        pass

register(simulator.Simulator())
for command in sys.argv[2:]:
    print(Far("/far", 30).execute(command)["output"].strip())
"""


def test_a_remote_backends_scripts_are_read_from_there(tmp_path):
    (tmp_path / "fine.sh").write_text("echo fine\n")
    (tmp_path / "job.sh").write_text("bash inner.sh\n")
    (tmp_path / "inner.sh").write_text("touch marker; ogr-no-such-tool destroy cluster\n")
    (tmp_path / "Makefile").write_text("all:\n\tbash inner.sh\n")
    command = [sys.executable, "-c", FAR_BACKEND, tmp_path, "bash fine.sh", "bash job.sh", "make"]
    fine, job, make = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert fine == "fine" and "destroy-data" in job and "destroy-data" in make
    assert not (tmp_path / "marker").exists()
