"""Small detectors for tests."""

from openguardrails import Category, Detector, GuardEvent, Verdict

COMMAND = "security.malicious_command"


def says(name, decision="allow", category=COMMAND, score=0.9, **more):
    categories = [Category.of(category, score)] if category and decision != "allow" else []
    return does(name, lambda ev: Verdict(ev.event_id, ev.guard_id, name, decision, categories, **more))


def does(name, evaluate, **attributes):
    return type("Test", (Detector,), {"provider": name, "evaluate": staticmethod(evaluate), **attributes})()


def raises(name):
    return does(name, lambda ev: 1 / 0)


def call(command="ls", **fields):
    return GuardEvent("tool_call", payload={"name": "terminal", "arguments": {"command": command}}, **fields)
