"""The benchmark's plumbing. No time is asserted."""

import pytest

from openguardrails_bench import cases, speed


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
