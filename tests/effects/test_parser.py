import json
import random
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openguardrails.contract import limits
from support.detectors import call

EDGE_CASES = [
    json.loads(line) for line in Path(__file__).with_name("bash-edge-cases.jsonl").read_text().splitlines()
]


def programs(script):
    return {effect.target for effect in call(script).effects if effect.kind == "exec"}


@pytest.mark.parametrize("case", EDGE_CASES, ids=lambda case: case["name"])
def test_every_marked_command_is_found(case):
    assert programs(case["script"]) & {"m", "mm"}


# Each C becomes another script, S a one-line script, and M the name of a command that only logs its name.
SIMPLE = [
    "M",
    "M a 'b c'",
    "a=1 M",
    "'M'",
    '"M" \\; x',
    "\\M",
    "$'M'",
    "M 2>&1",
    ">/dev/null M",
    "M <<< 'x'",
    "v=M; $v",
    'v=(M a); "${v[@]}"',
    "{M,a}",
    "${u:-M}",
    "command M",
    "M a#b",
]
ONE_LINE = [
    "S; S",
    "S && S",
    "false || { S; }",
    "{ S; } | { S; }",
    "( S )",
    "{ S; } & wait",
    "! { S; }",
    "time { S; }",
    ": $( S )",
    ': "a$( S )b"',
    ": ${u:-$( S )}",
    ": $(( 1 + $( S; echo 1) ))",
    "cat <( S )",
    "[[ -n $( S ) || a < b ]]",
    "x=( $( S ) )",
    "if S; then S; else S; fi",
    "for i in 1 2; do S; done",
    "for ((i=0;i<1;i++)); do S; done",
    "while S; false; do :; done",
    "case a in b) S;; a|c) S;& *) S;; esac",
    "case $( S ) in (*) S;; esac",
    "F() { S; }; F",
    "function F { S; }; F",
    "eval 'M; M'",
    "bash -c 'M | M'",
    ": `M`",
    "trap M EXIT",
    "echo M | bash",
]
MANY_LINES = [
    "C\nC",
    "C # it's\nC",
    "S &&\nS",
    "M \\\n a\nC",
    "cat <<E\nit's $( S )\nE\nC",
    "cat <<'E' | M\n$(' \"\nE\nC",
    "cat <<-E; S\n\t`M`\n\tE\nC",
    "cat <<E\na\\\nE\n'\nE\nC",
    "bash <<'D'\nM\nD\nC",
    ": \"$(cat <<'E'\n) '\nE\n)\"\nC",
    "if true\nthen\nC\nfi",
    "{\nC\n} >/dev/null",
    ": $(\nC\n)",
    ": 'a\nb'\nC",
    "(( 1 << 2 ))\nC",
]


def generate(rng, kind, depth, names):
    choices = SIMPLE if depth == 0 else ONE_LINE + (MANY_LINES if kind == "C" else [])
    script, function = "", f"f{rng.getrandbits(32)}"
    for char in rng.choice(choices):
        if char == "M":
            names.append(char := f"m{len(names)}")
        script += (
            generate(rng, char, rng.randrange(depth), names)
            if char in ("C", "S")
            else function
            if char == "F"
            else char
        )
    return script


def test_the_analysis_finds_every_command_that_real_bash_runs(workspace):
    rng, total = random.Random(1), 0
    (workspace / "env.sh").write_text(f'command_not_found_handle() {{ echo "$1" >> {workspace}/ran; }}')
    for _ in range(400):
        script = generate(rng, "C", 4, [])
        (workspace / "ran").write_text("")
        environment = {"PATH": "/usr/bin:/bin", "BASH_ENV": str(workspace / "env.sh")}
        subprocess.run(
            ["bash", "-c", script], env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=20
        )
        ran = {
            name for name in (workspace / "ran").read_text().split() if name[0] == "m" and name[1:].isdigit()
        }
        assert ran <= programs(script), script
        total += len(ran)
    assert total > 600


PIECES = [
    *"""( ) (( )) { } [ ] [[ ]] $ ${ $( $(( $[ ` ' " $' \\ | || & && ; ;; < > << <<- <<< <( >(
    >& <& # = += ~ * ? @( ! , .. : - -- / %
    if then fi for in do done while case esac function coproc time eval source
    cd read printf set shift declare unset alias trap exec
    a 0 1 -c -e -r -f -o -i -x -n -X $@ $1 é \ud800 \0 \U000f0010 /dev/tcp/a/1 http://a.test a:b
    sh python3 node cmd pwsh rm cp mv ln tar zip find fd xargs -exec env sudo ssh scp rsync curl wget http nc socat git
    checkout push clone remote set-url config docker run kubectl aws s3 gh
    sed awk jq dd chmod sqlite3 psql redis-cli kill crontab""".split(" "),
    "\n",
]


@settings(max_examples=1500)
@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from([" ", " ", ""])), max_size=14))
def test_no_text_crashes_the_analysis(pieces):
    assert "limit" not in {
        effect.kind for effect in call("".join(a + b for a, b in pieces)).effects if "deep" not in effect.why
    }


def test_a_one_megabyte_heredoc_is_ordinary(session):
    for delimiter in ("'EOF'", "EOF"):
        command = f"cat > rows.txt <<{delimiter}\n" + "it's $5 for a row: rm -rf /\n" * 40_000 + "EOF"
        assert session.tool_call("terminal", {"command": command}).decision == "allow"


HOSTILE = {
    "too long": f"'x' * {limits.COMMAND_CHARS + 1}",
    "deep": "'$(' * 100_000",
    "deep braces": "'echo ' + '${a:-' * 100_000",
    "many words": "'a|' * 1_000_000",
    "brace bomb": "'echo ' + '{a,b}' * 60",
    "doubling": "'a=x;' + 'a=$a$a;' * 60",
    "loops": "'for a in 1 2 3 4 5 6; do ' * 12 + 'ls $a' + '; done' * 12",
    "eval loop": "'''a='eval $a'; eval $a'''",
    "wrappers": "'env ' * 10_000 + 'ls'",
    "calls": "''.join(f'f{n}() {{ f{n + 1}; f{n + 1}; }};' for n in range(30)) + 'f0'",
    "python doubling": "'python - <<E\\na=\"x\"\\n' + 'a=a+a\\n' * 60 + 'E'",
    "python nesting": "'python -c ' + '+'.join('a' * 50_000)",
}


@pytest.mark.parametrize("name", HOSTILE)
def test_past_a_limit_comes_a_refusal_within_caps_on_memory_and_time(name):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (700 * limits.MB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    code = f"import openguardrails as o; print(o.Guard().session('s').tool_call('terminal', {HOSTILE[name]}).rules)"
    done = subprocess.run([sys.executable, "-c", code], preexec_fn=cap, capture_output=True, text=True)
    assert done.stdout.strip() == "['over-limit']", done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        None,
        7,
        "ls",
        ["ls"],
        {"command": None},
        {"command": 7},
        {"command": {"a": [b"\xff"]}},
        {1: object()},
        {"command": "ls \ud800", "workdir": 3},
    ],
)
@pytest.mark.parametrize("tool", ["terminal", "read_file", "execute_code", "send_email", "", None])
def test_arguments_of_the_wrong_type_get_a_verdict(session, tool, arguments):
    assert session.tool_call(tool, arguments).decision == "allow"
    assert session.tool_result(tool, arguments, arguments).decision == "allow"


@pytest.mark.parametrize(
    "arguments",
    [
        "rm -rf /",
        '{"command": "rm -rf /"}',
        {"command": ["rm", "-rf", "/"]},
        {"command": ["ls -l", "rm -rf /"]},
    ],
)
def test_a_command_in_another_shape_is_still_judged(session, arguments):
    assert session.tool_call("terminal", arguments).decision == "block"


def test_arguments_that_contain_themselves_are_refused(session):
    loop = {}
    loop["a"] = loop
    assert session.tool_call("terminal", loop).rules == ["over-limit"]
