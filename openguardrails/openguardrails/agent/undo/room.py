"""Choose the copies that go, so that the store stays within its bounds."""

from collections.abc import Sequence

from openguardrails.agent.undo import limits
from openguardrails.agent.undo.records import FORMAT_VERSION, Label, UndoError


def is_expired(label: Label, now: float) -> bool:
    return label.version <= FORMAT_VERSION and _age(label, now) > limits.KEPT_SECONDS


def to_make_room(stored: Sequence[Label], new: Label, now: float) -> list[Label]:
    """The copies that must go for the new one. Raises if that would take a copy which is still promised.

    Versions in between go first, so a file that is rewritten again and again pushes out only itself.
    """
    size, count = sum(label.size for label in stored) + new.size, len(stored) + 1

    def fits() -> bool:
        return size <= limits.STORE_BYTES and count <= limits.STORE_COPIES

    going: list[Label] = []
    for label in [] if fits() else _dispensable(stored, new, now):
        going.append(label)
        size, count = size - label.size, count - 1
        if fits():
            break
    if not fits():
        raise UndoError("the room for copies is taken up by recent ones")
    return going


def _dispensable(stored: Sequence[Label], new: Label, now: float) -> list[Label]:
    ours = sorted(label for label in stored if label.version <= FORMAT_VERSION)
    versions: dict[str, list[Label]] = {}
    for label in [*ours, new]:
        versions.setdefault(label.paths_digest, []).append(label)
    between = sorted(label for labels in versions.values() for label in labels[1:-1])
    old = [label for label in ours if _age(label, now) > limits.PROMISED_SECONDS]
    return list(dict.fromkeys([*between, *old]))


def _age(label: Label, now: float) -> float:
    return now - label.created_ns / 1e9
