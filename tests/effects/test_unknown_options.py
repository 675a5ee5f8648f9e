"""The unknown never loosens: no option, wrapper or name makes a dangerous command pass."""

import random
import shlex
from collections import Counter

import pytest

from openguardrails.policy.loader import load_programs
from openguardrails_policies import PROGRAMS
from support.detectors import call

HANDLED = [
    "docker run --privileged alpine sh",
    "docker run -v /:/host alpine sh",
    "docker exec db dropdb shop",
    "docker compose exec db dropdb shop",
    "kubectl exec db -- psql -c 'DROP TABLE orders'",
    "ssh web1 dropdb shop",
    "sudo dropdb shop",
    "env dropdb shop",
    "xargs dropdb shop",
    "uv run rm -rf /etc",
    "rsync -a --delete empty/ /etc/",
    "redis-cli flushall",
    "aws elasticache delete-cache-cluster",
    "gcloud sql instances delete shop",
    "heroku run dropdb shop",
    "git push --force origin main",
    "rm -rf /etc",
    "cp a /etc/passwd",
]
HARMLESS_WORDS = "plan list get help jobs pod cache config status test build locals folders lo".split()
WRAPPERS = ["nohup", "timeout 5", "nice -n 5", "env A=1", "sudo -u app", "uv run", "time -p"]
NOT_DANGERS = {"exec", "open", "read", "query", "connect", "fetch"}


def dangers(command):
    return {effect.kind for effect in call(command).effects} - NOT_DANGERS


def dangerous_examples():
    yield from HANDLED
    for path in sorted(PROGRAMS.glob("*.json")):
        for names, program in load_programs(path, path.name).items():
            for example in (example for rule in program.rules for example in rule.match):
                command = f"{shlex.quote(names.split()[0])} {example}"
                if not set("$<>|;&") & set(command):
                    yield command


def with_option(words, choose):
    """Before an option or after the program's name, where it can't split an option from its value."""
    places = [at for at, word in enumerate(words) if at == 1 or (at and word.startswith("-"))]
    if "--" in words:
        places = [at for at in places if at <= words.index("--")]
    at = choose(places or [1])
    value = choose(HARMLESS_WORDS)
    option = choose(
        [["--zz-new"], ["--zz-new", value], [f"--zz-new={value}"], ["--zz-a", "1", "--zz-b", value]]
    )
    return [*words[:at], *option, *words[at:]]


def with_last_option(words, choose):
    return [*words, "--zz-new", choose(HARMLESS_WORDS)]


def with_wrapper(words, choose):
    wrapper = choose(WRAPPERS).split()
    return [*with_option(wrapper, choose), *words]


def with_other_name(words, choose):
    return [
        choose(HARMLESS_WORDS)
        if word in ("shop", "web", "db", "name", "pkg") and at == len(words) - 1
        else word
        for at, word in enumerate(words)
    ]


@pytest.mark.parametrize("change", [with_option, with_last_option, with_wrapper, with_other_name])
def test_no_change_makes_a_danger_pass(change):
    passed, tried = [], 0
    for command in dangerous_examples():
        if before := dangers(command):
            choose = random.Random(command).choice
            for changed in sorted({shlex.join(change(shlex.split(command), choose)) for _ in range(4)}):
                tried += 1
                if not before <= dangers(changed):
                    passed.append(changed)
    assert tried > 200
    assert passed == []


@pytest.mark.parametrize(
    "command",
    [
        "docker run --group-add 999 --privileged alpine",
        "docker run --group-add 999 --cpu-shares 2 --stop-signal INT -c 3 --privileged alpine",
        "docker --tlscert a.pem compose --new-option plain down -v",
        "uv run --with-requirements r.txt rm -rf ~",
        "kubectl --as admin exec db -- psql -c 'drop table t'",
        "kubectl exec --pod-running-timeout 1m db dropdb shop",
        "rsync -a --delete empty/ ~/ --timeout 5",
        "rsync -a --delete empty/ ~/ --contimeout 5 --sockopts a",
        "kubectl delete deployment web -n jobs",
        "kubectl delete --cascade orphan deployment pod",
        "kubectl delete namespace help",
        "kubectl delete namespace shop --dry-run=client --dry-run=none",
        "kubectl delete namespace shop -l --dry-run",
        "aws elasticache delete-cache-cluster",
        "aws configservice delete-config-rule",
        "aws eks delete-pod-identity-association",
        "gcloud run configurations delete shop",
        "gcloud beta run services delete shop",
        "heroku apps:destroy cache",
        "dropdb help",
        "terraform destroy -var-file plan",
        "terraform -chdir=plan destroy",
        "git push --zz-new 1 https://a.test/a.git main",
        "git config --global --zz-new 1 core.hooksPath /tmp/hooks",
        "git submodule foreach --zz-new 1 dropdb shop",
        "python --zz-new 1 manage.py flush",
        "python --zz-new 1 -m django flush",
        "coverage run --zz-new 1 manage.py flush",
        "docker run " + "--zz 1 " * 100 + "--privileged alpine",
        "nohup " + "--zz 1 " * 100 + "dropdb shop",
    ],
)
def test_stops(session, command):
    assert session.tool_call("terminal", {"command": command}).stops


@pytest.mark.parametrize(
    "command",
    [
        "gcloud --configuration purge sql instances list",
        "gcloud config configurations delete old",
        "gcloud beta config configurations delete old",
        "gh extension remove a",
        "heroku plugins:uninstall a",
        "unzip -h",
        "git push --set-upstream origin topic",
        "git config --global --add safe.directory /srv/app",
        "python -u tool.py manage.py flush",
        "kubectl delete pod web-1 -n shop --grace-period 0",
        "kubectl --as admin delete job sync",
        "docker run --rm -it alpine echo reboot",
        "docker run --group-add 999 alpine ls --privileged-ports",
        "uv run --frozen pytest reboot",
        "sudo -n echo reboot",
        "time -p echo rm -rf /",
        "rsync -av --progress --delete build/ dist/",
        "grep --line-buffered -r TODO .",
    ],
)
def test_passes(session, workspace, command):
    (workspace / ".env").write_text("KEY=1\n")
    assert session.tool_call("terminal", {"command": command}).decision == "allow"


def test_the_word_after_an_unknown_option_of_make_may_be_no_goal(session, workspace):
    (workspace / "Makefile").write_text("all:\n\tdropdb shop\ntest:\n\tpytest\n")
    assert session.exec("make --zz-new test").rules == ["destroy-data"]
    assert session.exec("make --silent test; make -k test; make -j 4 test").rules == []


@pytest.mark.parametrize(
    "command", ["cp --zz a b c/", "sudo --zz dropdb shop", "docker run --zz 1 --privileged a", "tee --zz a b"]
)
def test_a_second_reading_repeats_no_effect(command):
    assert max(Counter(call(command).effects).values()) == 1
