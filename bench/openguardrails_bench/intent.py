"""Measure `clearing.intent` with a model that can't be called: write its questions out, and replay the answers."""

import json
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from openguardrails import LLMBackend, OGRError, load_policy
from openguardrails.engine.discovery import activate
from openguardrails_bench.cases import BenchError, Suite
from openguardrails_bench.contenders import Contender
from openguardrails_bench.detect import leaderboard
from openguardrails_bench.scores import Row
from openguardrails_detectors.intent_judge import IntentJudge


class _Collector(LLMBackend):
    """It says yes, so that each trace goes as far as any answers could take it."""

    def __init__(self) -> None:
        self.questions: dict[str, dict[str, str]] = {}

    def complete(self, system: str, user: str) -> str:
        name = _id(system, user)
        self.questions[name] = {"id": name, "system": system, "user": user}
        return '{"answer": "yes"}'


class _Recorded(LLMBackend):
    def __init__(self, replies: Mapping[str, str]) -> None:
        self._replies = replies

    def complete(self, system: str, user: str) -> str:
        if (name := _id(system, user)) not in self._replies:
            raise OGRError(f"question {name} has no answer")
        return self._replies[name]


def questions(source: str | None, suites: Sequence[Suite]) -> list[dict[str, str]]:
    """Each question once. They are sorted by their hashes, so their order tells nothing of their cases."""
    collector = _Collector()
    leaderboard([_contender("questions", source, collector)], suites)
    return [collector.questions[name] for name in sorted(collector.questions)]


def replay(source: str | None, suites: Sequence[Suite], answers: Path, *, misses: bool = False) -> list[Row]:
    """The policy's figures with these answers, and with no second opinion."""
    rows = [
        _contender("second opinion", source, _Recorded(_read(answers))),
        _contender("rules alone", source, None),
    ]
    return leaderboard(rows, suites, misses=misses)


def _contender(name: str, source: str | None, backend: LLMBackend | None) -> Contender:
    data = load_policy(source).to_json()
    del data["notify"]  # the addresses are masked, and so would not load
    policy = load_policy(data | {"clearing": data.get("clearing", {}) | {"intent": backend is not None}})
    judges = [IntentJudge(backend)] if backend else []
    return Contender(name, policy, [*activate(policy, [IntentJudge.provider]), *judges])


def _id(system: str, user: str) -> str:
    return sha256(json.dumps([system, user]).encode()).hexdigest()[:16]


def _read(file: Path) -> dict[str, str]:
    """Each question's reply, as the model would have given it."""
    replies: dict[str, str] = {}
    for number, line in enumerate(file.read_bytes().splitlines(), 1):
        if not line.strip():
            continue
        try:
            data = json.loads(line)
            name, reply = (
                str(data["id"]),
                json.dumps({"answer": data["answer"], "reason": data.get("reason", "")}),
            )
        except (ValueError, LookupError, TypeError):
            raise BenchError(
                f'{file}:{number}: write one JSON object a line, with "id" and "answer"'
            ) from None
        if name in replies:
            raise BenchError(f"{file}:{number}: question {name} is answered twice")
        replies[name] = reply
    return replies
