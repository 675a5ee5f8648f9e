"""Holds for tests."""

from openguardrails import Question


def add_hold(holds, fingerprint, action="act"):
    return holds.add(Question(fingerprint, ["why"], [], action), "s", "g")
