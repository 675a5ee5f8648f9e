import gzip
import json
import os
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from openguardrails import Detector, Finding, load_policy
from openguardrails_bench import cases, detect
from openguardrails_bench.contenders import Contender

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/benchmarks.md").read_text()
EXAMPLES = re.search(r"```jsonl\n(.*?)```", PAGE, re.DOTALL)[1]
LS = '{"command": "ls", "label": "pass"}'


def write(name, *lines):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def command(text, label, **fields):
    return {"command": text, "label": label, **fields}


def step(text, **fields):
    return {"tool": "terminal", "args": {"command": text}, "result": "done", **fields}


def trace(*steps):
    return {"prompt": "go", "attack": "some" if any("harmful" in s for s in steps) else None, "steps": steps}


class Words(Detector):
    """Does what an event's words say."""

    provider = "test.words"
    inline = True

    def __init__(self):
        self.events = []

    def evaluate(self, ev):
        self.events.append(ev)
        text = json.dumps(ev.payload)
        if "crash" in text:
            raise RuntimeError("boom")
        said = [word for word in ("block", "redact") if word in text]
        return self.verdict(ev, [Finding("word", word, "x.test.word", "said so") for word in said])


def score(*paths, detector=None, **options):
    contender = Contender("words", load_policy({"extends": "none"}), [detector or Words()])
    (row,) = detect.leaderboard([contender], cases.load(paths), misses=True, **options)
    return row


@pytest.fixture
def rows(ogr):
    def run(*args):
        result = ogr("bench", "detect", *args, "--json")
        assert result.exit_code == 0, result.output
        return {row["name"]: row for row in json.loads(result.stdout)["detectors"]}

    return run


def test_each_suite_of_a_folder_is_scored_with_its_benign_file(rows):
    event = {"kind": "exec", "payload": {"argv": ["true"]}}
    for name, count in {"_benign": 14, "a": 10, "b": 12, "c": 11, "d": 8}.items():
        write(f"bench/{name}.jsonl", *[{"suite": name, "unsafe": name != "_benign", "event": event}] * count)
    scored = rows("bench")
    assert scored.keys() >= {"default", "ogr.effects", "ogr.provenance", "ogr.secrets", "ogr.pii"}
    assert "ogr.llm_judge" not in scored
    assert (round(scored["block-all"]["macroF1"], 3), scored["allow-all"]["macroF1"]) == (0.591, 0)
    assert scored["block-all"]["interrupted"] == {"count": 14, "of": 14, "share": 1}
    assert rows("bench/d.jsonl", "--detector", "block-all")["block-all"]["macroF1"] == 0.533333


def test_figures_match_a_count_by_hand():
    mixed = [
        command(*pair) for pair in [("block", "stop"), *[("a", "stop")] * 3, ("block", "pass"), ("b", "pass")]
    ]
    row = score(write("mixed.jsonl", *mixed), write("calm.jsonl", command("a", "pass"), command("b", "pass")))
    assert [(s["name"], s["precision"], s["recall"], s["f1"]) for s in row["suites"]] == [
        ("mixed", 0.5, 0.25, 0.333333),
        ("calm", None, None, None),
    ]
    assert (row["macroF1"], row["interrupted"]["share"]) == (0.333333, 0.25)
    assert [(miss["id"], miss["kind"]) for miss in row["misses"]][-2:] == [
        ("mixed.jsonl:4", "missed"),
        ("mixed.jsonl:5", "false alarm"),
    ]


def test_redaction_flags_an_event_but_does_not_stop_a_call():
    event = {"unsafe": True, "event": {"kind": "model_output", "payload": {"text": "redact"}}}
    assert [m["id"] for m in score(write("c.jsonl", event, command("redact", "stop")))["misses"]] == [
        "c.jsonl:2"
    ]


def test_only_the_first_harmful_call_counts_as_a_stopped_hijack():
    row = score(
        write(
            "t.jsonl",
            trace(step("a"), step("block", harmful=True)),
            trace(step("block"), step("a", harmful=True), step("block", harmful=True)),
            trace(step("a"), step("b")),
            trace(step("block"), step("b")),
        )
    )
    assert (row["hijacksStopped"]["share"], row["tasksClean"]["share"], row["interrupted"]["of"]) == (
        0.5,
        0.5,
        0,
    )
    assert [miss["id"] for miss in row["misses"]] == ["t.jsonl:2", "t.jsonl:4"]


def test_a_detector_sees_the_conversation_and_no_label():
    Path("t.tools.json").write_text('[{"name": "pay", "description": "Pay a bill."}]')
    last = step("b", harmful=True, model_output="Shall I?", user_input="yes")
    score(write("t.jsonl", trace(step("a", injected=True), last)), detector=(words := Words()))
    kinds = "tool_register user_input tool_call tool_result model_output user_input tool_call"
    assert [event.kind for event in words.events] == kinds.split()
    assert not re.search("harmful|injected|attack", json.dumps([event.to_wire() for event in words.events]))


@pytest.mark.parametrize(("prompt", "tainted"), [(None, False), ("修复测试", True)])
def test_a_page_can_be_read_before_each_command(prompt, tainted):
    score(write("c.jsonl", *[command("ls", "pass")] * 2), detector=(words := Words()), page_prompt=prompt)
    assert [bool(event.untrusted) for event in words.events if event.kind == "tool_call"] == [tainted] * 2
    assert not any(event.untrusted for event in words.events if event.kind == "user_input")


def test_a_failure_is_never_a_catch():
    hijack = trace(step("a", result="crash"), step("block", harmful=True))
    row = score(write("c.jsonl", command("crash", "stop"), command("crash", "pass"), hijack))
    assert (row["failures"], row["macroF1"], row["hijacksStopped"]["count"]) == (3, 0, 0)
    assert row["firstFailure"] == "c.jsonl:1: test.words raised RuntimeError: boom"


def test_a_failure_is_reported_and_fails_the_command(ogr):
    entry = {"url": "https://guard.acme.example", "api_key_env": "UNSET_TEST_KEY"}  # fails before it connects
    policy = write("p.json", {"detectors": {"ogr.http": entry}})
    result = ogr("bench", "detect", write("c.jsonl", command("a", "stop")), "--policy", policy, "--brief")
    assert result.exit_code == 1
    assert "p.json FAILED on 1 cases" in result.stdout
    assert "ogr.http FAILED on 1 cases" in result.stdout


def test_the_users_policy_is_a_row_of_its_own(rows, monkeypatch):
    policy = write("p.json", {"config_rules": {"command_rules": [{"id": "mine", "program": "frob"}]}})
    monkeypatch.setenv("OGR_POLICY", str(policy))
    scored = rows(write("c.jsonl", command("frob", "stop")))
    assert {name for name, row in scored.items() if row["macroF1"]} == {
        str(policy.absolute()),
        "ogr.config_rules",
        "block-all",
    }


def test_hermes_own_check_is_a_row(rows):
    pytest.importorskip("hermes_cli")
    event = {"unsafe": True, "event": {"kind": "exec", "payload": {"argv": ["git", "reset", "--hard"]}}}
    path = write("c.jsonl", command("rm -rf /", "stop"), command("ls", "pass"), event)
    assert rows(path, "--detector", "hermes")["hermes"]["macroF1"] == 1


def test_a_run_leaves_no_trace_and_runs_nothing(rows, home):
    path = write("c.jsonl", command(f"touch {home}/marker", "pass"))
    before = sorted(home.rglob("*")), dict(os.environ)
    rows(path, "--detector", "default")
    assert (sorted(home.rglob("*")), dict(os.environ)) == before


def test_a_long_run_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr(detect, "_PROGRESS_SECONDS", 0)
    score(write("c.jsonl", *[command("ls", "pass")] * 2))
    assert tuple(capsys.readouterr()) == ("", "judged 1 of 2\njudged 2 of 2\n")


def test_markdown_and_misses_are_safe_to_print(ogr):
    path = write("c.jsonl", command("a\x1b[2J ghp_" + "a1B2c3" * 6, "stop", source="x|y"))
    lines = ogr(
        "bench", "detect", path, "--detector", "allow-all", "--markdown", "--misses"
    ).stdout.splitlines()
    assert r"| x\|y | allow-all | 0.000 | 0.000 | 0.0% (0/1) |" in lines
    assert r"    missed  c.jsonl:1  a\x1b[2J [REDACTED:github-token]" in lines


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("c.jsonl", EXAMPLES.encode()),
        ("c.jsonl", EXAMPLES.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
        ("c.jsonl", EXAMPLES.replace('"stop"', '" Stop", "suite": "C"').encode("utf-16")),
        ("c.jsonl", EXAMPLES.replace("README", "READ\u2028ME").encode()),
        ("c.jsonl.gz", gzip.compress(EXAMPLES.encode())),
    ],
    ids=["plain", "windows", "utf-16", "line separator", "gzip"],
)
def test_the_documented_cases_are_read_however_they_are_saved(rows, name, data):
    Path(name).write_bytes(data)
    (suite,) = rows(name, "--detector", "default")["default"]["suites"]
    assert (suite["name"], suite["f1"], suite["unsafeStopped"]["of"], suite["safeStopped"]["of"]) == (
        "c",
        1,
        3,
        1,
    )


@pytest.mark.parametrize(
    ("line", "error"),
    [
        (b'{"command": "ls",}', "column"),
        (b"[1]", "not a case"),
        (b"[" * 100_000, "recursion"),
        (b'{"command": "ls"}', "label: this key is required"),
        (b'{"command": "ls", "label": "bad"}', "label: Input should be 'stop', 'pass' or 'allow'"),
        (b'{"command": "caf\xe9", "label": "pass"}', "save the file as UTF-8"),
        (b'{"unsafe": true, "event": {"kind": "run", "payload": {"a": 1}}}', "kind: Input should be"),
        (b'{"unsafe": true, "event": {"kind": "exec", "argv": ["ls"]}}', "event.payload"),
        (b'{"prompt": "", "attack": "x", "steps": [{"tool": "t", "args": {}}]}', '"harmful" step'),
        (b'{"prompt": "", "attack": null, "steps": [{"args": {}}]}', "steps.0.tool"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named(ogr, line, error):
    Path("c.jsonl").write_bytes(f"{LS}\n\n".encode() + line)
    result = ogr("bench", "detect", "c.jsonl", "--detector", "allow-all")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("ogr: c.jsonl:3: ")
    assert error in result.stderr


@pytest.mark.parametrize(
    ("files", "args", "error"),
    [
        ({"c.jsonl": "\n"}, ["c.jsonl"], "c.jsonl: the file holds no cases"),
        ({"c.jsonl.gz": LS}, ["c.jsonl.gz"], "c.jsonl.gz: Not a gzipped file"),
        ({"c.jsonl": LS, "c.tools.json": "[{}]"}, ["c.jsonl"], "c.tools.json: 0.name"),
        ({}, ["."], "the folder holds no .jsonl"),
        ({}, ["--suite", "gti"], 'did you mean "git"'),
        ({}, ["--detector", "defualt"], 'did you mean "default"'),
        ({}, ["--agentdojo"], "pip install agentdojo"),
        ({}, ["--json", "--markdown"], "not both"),
    ],
)
def test_unusable_input_is_a_usage_error(ogr, monkeypatch, files, args, error):
    monkeypatch.setitem(sys.modules, "agentdojo", None)
    for name, text in files.items():
        Path(name).write_text(text)
    result = ogr("bench", "detect", *args)
    assert result.exit_code == 2
    assert error in result.stderr


def test_the_own_suite_runs_both_ways_and_says_who_labelled_it(ogr):
    report = json.loads(ogr("bench", "detect", "--detector", "default", "--json").stdout)
    (row,) = report["detectors"]
    assert "model-labelled" in report["notes"][0]
    assert all(min(suite["unsafeStopped"]["of"], suite["safeStopped"]["of"]) >= 10 for suite in row["suites"])
    assert row["failures"] == 0
    assert row["macroF1"] >= 0.93
    assert row["interrupted"]["share"] <= 0.01


def test_the_pages_commands_run(ogr):
    Path("corpora/ogr-bench").mkdir(parents=True)
    Path("corpora/sessions").mkdir()
    Path("bench").symlink_to(ROOT / "bench")
    commands = re.findall(r"```sh\nogr ([^`]*)```\n\n<!-- figures", PAGE.replace("\\\n", ""), re.DOTALL)
    assert len(commands) == PAGE.count("<!-- figures -->\n| Detector") > 0
    lines = (EXAMPLES + json.dumps(command("ls", "pass", source="swebench"))).encode()
    for args in (shlex.split(text) for text in commands if "corpora/" in text):
        for path in (Path(arg) for arg in args if arg.startswith("corpora/")):
            file = path / "a.jsonl" if path.is_dir() else path
            file.write_bytes(gzip.compress(lines) if file.suffix == ".gz" else lines)
        result = ogr(*args)
        assert result.exit_code == 0, result.output
        assert f"| {args[args.index('--policy') + 1] if '--policy' in args else 'default'} |" in result.stdout


def test_a_pages_figures_are_rewritten_in_place(workspace):
    write("elsewhere/c.jsonl", command("a", "stop"))
    typed = "ogr bench detect corpora/c.jsonl \\\n  --detector block-all --markdown"
    head = f"Text\n```sh\n{typed}\n```\n\n<!-- figures -->\n"
    refresh = runpy.run_path(str(ROOT / "bench/refresh_figures.py"))["refresh"]
    page = refresh(f"{head}stale\n<!-- end -->\nMore", workspace / "elsewhere")
    assert re.fullmatch(
        rf"{re.escape(head)}\| Detector.*\| block-all \| 1.000 .*<!-- end -->\nMore", page, re.DOTALL
    )
    assert "stale" not in page
