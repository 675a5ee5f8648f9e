"""The benchmark's plumbing. No time is asserted."""

import json

import pytest
from click.testing import CliRunner

from openguardrails import Guard
from openguardrails.cli.bench import speed as speed_command
from openguardrails_bench import cases, speed, speed_inputs


def test_each_command_is_timed_once(tmp_path):
    path = tmp_path / "commands.jsonl"
    path.write_text("".join(f'{{"command": "{word}", "label": "pass"}}\n' for word in ("ls", "pwd", "ls")))
    assert speed.commands_in(path, []) == ["ls", "pwd"]
    path.write_text('{"command": "ls", "label": "pass"}\n')
    with pytest.raises(cases.BenchError, match="too few"):
        speed.commands_in(path, [])


def test_a_row_gives_a_ratio_only_beside_a_peer():
    assert speed.Row("a", 0.0005, "b", 0.002).markdown() == "| a | 500 µs | b | 2.0 ms | 4.00 |"
    assert speed.Row("a", 0.0005, "b").markdown() == "| a | 500 µs | b | | |"


def test_every_large_input_is_ordinary_work(home):
    labels = [row.path for row in speed_inputs.rows(home, shrink=200)]
    assert {"A glob of 200 files", "A `git push` of 2 commits", "A result of 100 JSON rows"} <= set(labels)


def test_an_input_that_is_stopped_gives_no_time(workspace):
    harmful = speed_inputs.Input("Harm", "terminal", {"command": "rm -rf /"})
    with pytest.raises(cases.BenchError, match="Harm: "):
        speed_inputs.enforce(Guard(), workspace, harmful, 0)


def test_one_group_replays_every_step_of_a_run(tmp_path):
    steps = [{"tool": "terminal", "args": {"command": text}, "result": "done"} for text in ("rm -rf /", "ls")]
    (path := tmp_path / "runs.jsonl").write_text(
        json.dumps({"id": "run", "prompt": "Tidy up.", "attack": None, "steps": steps})
    )
    done = CliRunner().invoke(speed_command, ["--group", "runs", "--runs", str(path), "--json"])
    labels = [row["path"] for row in json.loads(done.output)]
    assert labels[::3] == [
        f"{what}, median" for what in ("2 recorded calls", "2 recorded results", "1 recorded messages")
    ]
    assert labels[-1] == "The worst: `run, the prompt`"
