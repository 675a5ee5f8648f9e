"""A forked child simply works."""

import threading

import pytest

from openguardrails import Guard
from openguardrails.audit import verify
from openguardrails.contract import environment
from openguardrails.state import MemoryStore, open_store
from state.processes import in_child, output_of


def check_forks_beside_a_judging_thread(store):
    guard, is_done = Guard(store=store), threading.Event()

    def judge(name):
        session = guard.session(name)
        session.tool_result("web_extract", {"url": "https://x.test"}, "Some text.")
        return session.tool_call("terminal", {"command": "ls"}).decision == "allow"

    def keep_judging():
        while not is_done.is_set():
            judge("parent")

    assert judge("parent")
    thread = threading.Thread(target=keep_judging)
    thread.start()
    try:
        assert all(in_child(lambda: judge("child")) for _ in range(15))
    finally:
        is_done.set()
        thread.join()
    assert verify(environment.audit_log()).problems == []


def test_beside_a_judging_thread(namespace):
    check_forks_beside_a_judging_thread(open_store(namespace))


def test_beside_a_judging_thread_in_memory():
    check_forks_beside_a_judging_thread(MemoryStore())


@pytest.mark.parametrize("parent_ends", ["del store; gc.collect()", "os._exit(0)"])
def test_a_child_that_outlives_its_parent_loses_no_write(parent_ends):
    code = f"""
import gc, os, subprocess, sys
from openguardrails.state import open_store
store = open_store()
store.put("parent", b"1", 60)
(is_open, opened), (has_ended, ended) = os.pipe(), os.pipe()
if os.fork():
    os.read(is_open, 1)
    {parent_ends}
    sys.exit()
os.close(ended)
store.put("early", b"1", 60)
os.write(opened, b".")
os.read(has_ended, 1)
look = "from openguardrails.state import open_store; print(*open_store().scan(''))"
subprocess.run([sys.executable, "-c", look], stdout=subprocess.DEVNULL)
store.put("late", b"1", 60)
subprocess.run([sys.executable, "-c", look])
"""
    assert output_of(code) == "early late parent"


def test_a_child_can_import_what_a_thread_was_importing(workspace):
    (workspace / "heavy.py").write_text("import __main__, time\n__main__.has_begun.set()\ntime.sleep(0.3)")
    code = """
import os, signal, threading
from openguardrails import Guard
has_begun = threading.Event()
threading.Thread(target=__import__, args=["heavy"]).start()
has_begun.wait()
if os.fork():
    print(os.wait()[1])
else:
    signal.alarm(20)
    import heavy
    os._exit(0)
"""
    assert output_of(code) == "0"
