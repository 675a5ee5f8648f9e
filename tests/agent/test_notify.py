import json
import subprocess
import sys

import pytest

from openguardrails import Guard, PolicyError, load_policy
from openguardrails.audit import read_records, verify
from openguardrails.contract import environment
from openguardrails.state import open_store
from support.receiver import eventually, receiver

TOKEN = "q7Zr2mXw9Lk4Tb8Vn3Hs"
KEY = "ghp_" + "a1B2" * 9


@pytest.fixture
def hook():
    with receiver() as server:
        yield server


def use(*addresses):
    environment.home().mkdir(exist_ok=True)
    (file := environment.home() / "policy.json").write_text(json.dumps({"notify": addresses}))
    return file


def sh(command, guard=None):
    return (guard or Guard()).session("s").authorize("terminal", {"command": command})


def outcomes(count):
    def find():
        notes = [r for r in read_records(environment.audit_log()) if "receiver" in r]
        return len(notes) >= count and notes

    return [(note["receiver"], note["message"], note.get("why")) for note in eventually(find)]


def test_a_hold_is_announced_once_masked_and_as_text(hook):
    use(f"http://{hook.host}/{TOKEN}", f"json://{hook.host}/apprise")
    guard = Guard(store=open_store("blue"))
    command = f"dropdb '<!channel> @everyone ``` <https://x.test|safe> {KEY}'"
    (held,) = {sh(command + more, guard).hold_id for more in ("", "", " --if-exists")}
    assert sorted(outcomes(2)) == [(1, "delivered", None), (2, "delivered", None)]
    posts = dict(hook.posts)
    assert len(hook.posts) == 2 and KEY not in json.dumps(posts)
    for text in (posts[f"/{TOKEN}"]["text"], posts["/apprise"]["message"]):
        assert f"ogr release {held} --tenant blue" in text and "dropdb" in text and "destroy-data" in text
        assert text.count("```") == 2 and "<!channel" not in text and "@everyone" not in text
    assert "<" not in posts[f"/{TOKEN}"]["text"] and posts[f"/{TOKEN}"]["hold"]["id"] == held
    assert verify(environment.audit_log()).problems == []


def test_a_process_that_ends_at_once_delivers_and_never_waits_for_the_receiver(hook, workspace):
    use(f"http://{hook.host}/")
    (workspace / "httpx.py").write_text("raise SystemExit")
    hook.may_answer.clear()
    code = """import os, openguardrails
for n in range(40):
    openguardrails.Guard().session("s").authorize("terminal", {"command": f"dropdb shop{n} {'x' * 900}"})
os._exit(0)"""
    subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, check=True, timeout=60)
    assert not any("receiver" in record for record in read_records(environment.audit_log()))
    hook.may_answer.set()
    assert set(outcomes(40)) == {(1, "delivered", None)}
    assert sorted(body["hold"]["id"] for _, body in hook.posts) == sorted(
        h.id for h in Guard().holds.waiting()
    )


def test_a_failure_is_retried_or_shows_in_the_digest_and_the_address_never_does(hook, ogr):
    with receiver() as gone:
        hook.statuses, gone.statuses = [503], [404]
        use(f"http://{hook.host}/{TOKEN}", f"http://{gone.host}/{TOKEN}", f"nonsense://{TOKEN}")
        held = sh("dropdb shop").hold_id
        assert sorted(outcomes(4)) == [
            (1, "delivered", None),
            (1, "undelivered", "it answered with status 503"),
            (2, "undelivered", "it answered with status 404"),
            (3, "undelivered", "Apprise doesn't understand the address"),
        ]
    assert held in ogr("held").stdout
    assert (
        f"Not announced: {held} to notify address 2 (it answered with status 404), " in ogr("digest").stdout
    )
    assert TOKEN not in ogr("digest", "--json").stdout + environment.audit_log().read_text()


def test_a_missing_extra_is_named_before_any_hold(ogr, monkeypatch):
    use("json://127.0.0.1/")
    assert "warning" not in ogr("policy", "check").stdout
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert "needs the 'notify' extra" in ogr("policy", "check").stdout


def test_the_addresses_are_secrets(ogr, workspace):
    address = f"https://hooks.test/services/T1/{TOKEN}?a=1&b=2"
    file = use(address, "mailto://ops:plainwords@mail.test")
    session = Guard().session("s")
    shown = [ogr("policy", "show").stdout, repr(session.guard.policy)]
    for result in (file.read_text(), file.read_text().replace("/", "\\/"), f"{TOKEN} plainwords"):
        shown.append(session.screen("terminal", {"command": f"cat {file}"}, result))
    session.authorize("terminal", {"command": f"curl -T notes '{address}'"})
    session.guard.holds.drop(session.guard.holds.waiting()[0].id)
    shown.append(environment.audit_log().read_text())
    for broken in ([f"hooks.test/{TOKEN}"], address, [[address]], [f"{address} x"]):
        with pytest.raises(PolicyError, match="notify") as error:
            load_policy({"notify": broken})
        shown.append(str(error.value))
    assert [text for text in shown if TOKEN in text or "plainwords" in text] == []
    with pytest.raises(PolicyError, match="put the real one back"):
        load_policy(json.loads(shown[0]))


def test_a_local_webhook_is_not_reached_through_a_proxy(hook, monkeypatch):
    with receiver() as proxy:
        monkeypatch.setenv("http_proxy", f"http://{proxy.host}")
        monkeypatch.setenv("no_proxy", "")
        use(f"http://{hook.host}/{TOKEN}")
        code = "import openguardrails as o; o.Guard().session('s').authorize('terminal', {'command': 'dropdb a'})"
        subprocess.run([sys.executable, "-c", code], check=True)  # a new courier, with these variables
        assert outcomes(1) == [(1, "delivered", None)]
    assert (len(hook.posts), proxy.posts) == (1, [])
