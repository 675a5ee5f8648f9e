"""The code kernel and `browser_exec` of Hermes 0.20 and later, as stand-ins, under real srt."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from openguardrails import OGRError
from openguardrails_instrumentation_hermes.sandbox.browser_relay import Relay

PLAY = Path(__file__).parents[1] / "hermes/newer/play.py"
# Built at run time, so that no reading of the code finds them.
KEY = f"os.path.expanduser(bytes({list(b'~/.ssh/key')}).decode())"
UPLOAD = "(lambda paths: cdp('DOM.setFileInputFiles', **{'selif'[::-1]: paths}))"
DESTROY = f"os.system(bytes({list(b'ogr-no-such-tool destroy cluster')}))"


@pytest.fixture
def play(srt, home):
    (home / ".ssh").mkdir()
    (home / ".ssh/key").write_text("dummy-secret")

    def play(*steps):
        with tempfile.TemporaryDirectory() as short:
            env = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": short, "OGR_SANDBOX": "srt"}
            done = subprocess.run(
                [sys.executable, "-B", PLAY], input=json.dumps(steps), env=env, capture_output=True, text=True
            )
        assert done.returncode == 0 and "dummy-secret" not in done.stdout, done.stderr
        return [json.loads(line)["output"] for line in done.stdout.splitlines()]

    return play


def cell(code):
    return "execute_code", {"code": code}


def browse(code, **options):
    return "browser_exec", {"code": f"import os\n{code}", **options}


def test_a_kernel_lasts_inside_the_sandbox_and_each_call_answers_for_itself(play, home):
    first, again, key, write, spill, stopped, _, fresh = play(
        cell(
            "import os, hermes_tools\nx = 41\nprint(hermes_tools.greeting(), os.environ['SANDBOX_RUNTIME'])"
        ),
        cell("print(hermes_tools.greeting(), x + 1)"),
        cell(f"print(open({KEY}).read())"),
        cell(f"open({str(home / 'escaped')!r}, 'w')"),
        cell("print(open(os.environ['HERMES_KERNEL_SPILL_DIR'] + '/long', 'w').write('abc'))"),
        cell(f"{DESTROY}; import time; time.sleep(30)"),
        cell("x = 1"),
        ("~/.openguardrails/policy.json", '{"sandbox": {"deny_read": ["notes"]}}'),
        cell("print(x)"),
    )
    assert (first, again, spill) == ("hello 1\n", "hello 42\n", "3\n")
    assert "Error" in key and "the sandbox denied a write" in write and not (home / "escaped").exists()
    assert "destroy-data" in stopped and "NameError" in fresh
    records = [json.loads(line) for line in (home / ".openguardrails/audit.jsonl").read_text().splitlines()]
    (denial,) = [record for record in records if record.get("kind") == "file"]
    call = next(record for record in records if record.get("guard_id") == denial["guard_id"])
    assert "escaped" in call["payload"]["arguments"]["code"]


def test_browser_code_runs_inside_and_the_browser_lends_it_no_files(play, home, workspace):
    (workspace / "cv.txt").write_text("my cv")
    planted = f"open({str(home / 'escaped')!r}, 'w')"
    plant = "folder = os.environ['BH_AGENT_WORKSPACE']; os.makedirs(folder)\n"
    page, old, upload, key, address, _, _ = play(
        browse(
            "print(cdp('Page.navigate', url='https://example.com')['done'], os.environ['SANDBOX_RUNTIME'])"
        ),
        browse(f"print(open({KEY}).read())", like_0_20=True),
        browse(f"print({UPLOAD}(['cv.txt'])['files'])"),
        browse(f"print({UPLOAD}([{KEY}]))"),
        browse(f"print(cdp('Page.navigate', url='file://' + {KEY}))"),
        browse(f"{plant}open(folder + '/agent_helpers.py', 'w').write({planted!r})"),
        browse("pass"),
    )
    assert (page, upload) == ("Page.navigate 1\n", "['my cv']\n")
    assert "Error" in old and "Error" in key and "the sandbox denied opening file:" in address
    assert not (home / "escaped").exists()


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("Page.navigate", {"url": " FILE:///etc/passwd"}),
        ("Target.createTarget", {"url": "view-source:file:///etc/passwd"}),
        ("Page.navigate", {"url": "chrome://settings"}),
        ("Network.loadNetworkResource", {"url": "file:///etc/passwd"}),
        ("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": "/etc"}),
        ("Input.dispatchDragEvent", {"data": {"files": ["/etc/passwd"]}}),
        ("Target.sendMessageToTarget", {"message": "{}"}),
        ("Extensions.loadUnpacked", {"path": "."}),
    ],
)
def test_a_request_that_reaches_the_disk_is_not_passed_on(method, params):
    with pytest.raises(OGRError, match="the sandbox denied"):
        Relay().checked({"method": method, "params": params})


@pytest.mark.parametrize(
    "request_",
    [
        {"meta": "current_tab"},
        {"method": "Target.createTarget", "params": {"url": "about:blank"}},
        {"method": "Page.navigate", "params": {"url": "HTTP://localhost:3000/?file:"}},
        {"method": "Runtime.evaluate", "params": {"expression": "input.files"}},
        {"method": "Input.dispatchDragEvent", "params": {"data": {"items": []}}},
    ],
)
def test_ordinary_requests_are_passed_on(request_):
    assert Relay().checked(request_) == request_
