"""What real Hermes runs or sends with no hook on the way."""

import json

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
