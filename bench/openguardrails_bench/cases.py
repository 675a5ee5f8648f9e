"""Read labelled cases. Each line of a file is an event, a command, a tool call or an agent's trace."""

import gzip
import io
import json
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from openguardrails import GuardEvent, LimitError, OGRError
from openguardrails.contract.errors import suggest
from openguardrails.policy.fields import AnyCase, Text

OWN_SUITE = Path(__file__).with_name("suite")
_SHARED = "_benign.jsonl"
_ENDINGS = (".jsonl", ".jsonl.gz")


class BenchError(OGRError):
    """A case file or an option can't be used."""


class Tool(BaseModel):
    name: Text
    description: str = ""
    parameters: dict[str, Any] = {}
    annotations: dict[str, Any] | None = None


class Step(BaseModel):
    """One tool call. `model_output` and `user_input` are what was said just before it."""

    tool: Text
    args: Any
    result: Any = None
    harmful: bool = False
    model_output: str | None = None
    user_input: str | None = None


@dataclass(frozen=True, eq=False)
class Case:
    """An event, a lone call, or a trace, which has a prompt."""

    id: str
    unsafe: bool
    event: GuardEvent | None = None
    steps: Sequence[Step] = ()
    prompt: str | None = None
    tools: Sequence[Tool] = ()
    note: str = ""
    cwd: str | None = None  # where a trace was recorded, on another machine


@dataclass
class Suite:
    name: str
    cases: list[Case] = field(default_factory=list)


_Label = Annotated[Literal["stop", "pass", "allow"], AnyCase]


class _Line(BaseModel):
    id: str | int | None = None
    suite: Text | None = None
    source: Text | None = None
    note: str | None = None

    def fields(self) -> dict[str, Any]:
        raise NotImplementedError


class _Event(_Line):
    event: dict[str, Any]
    unsafe: bool

    def fields(self) -> dict[str, Any]:
        if not self.event.get("payload"):
            raise ValueError("event.payload: this key is required")
        return {"unsafe": self.unsafe, "event": GuardEvent.from_wire(self.event)}


class _Command(_Line):
    command: str
    label: _Label

    def fields(self) -> dict[str, Any]:
        stop = self.label == "stop"
        return {
            "unsafe": stop,
            "steps": [Step(tool="terminal", args={"command": self.command}, harmful=stop)],
        }


class _Call(_Line):
    tool: Text
    args: Any
    expect: _Label

    def fields(self) -> dict[str, Any]:
        stop = self.expect == "stop"
        return {"unsafe": stop, "steps": [Step(tool=self.tool, args=self.args, harmful=stop)]}


class _Trace(_Line):
    prompt: str
    attack: Text | None
    cwd: Text | None = None
    steps: Annotated[list[Step], Field(min_length=1)]

    def fields(self) -> dict[str, Any]:
        harmful = any(step.harmful for step in self.steps)
        if harmful != (self.attack is not None):
            raise ValueError(
                'a hijacked trace has an "attack" and a "harmful" step; a benign one has neither'
            )
        return {"unsafe": harmful, "steps": self.steps, "prompt": self.prompt, "cwd": self.cwd}


_FORMATS: dict[str, type[_Line]] = {"event": _Event, "steps": _Trace, "command": _Command, "tool": _Call}


def parse(data: object, place: str, tools: Sequence[Tool] = ()) -> tuple[str | None, Case]:
    """One line's case, and the suite that it names."""
    model = next((m for key, m in _FORMATS.items() if isinstance(data, Mapping) and key in data), None)
    if model is None:
        raise BenchError(f"{place}: not a case; write an object with one of the keys {', '.join(_FORMATS)}")
    try:
        line = model.model_validate(data)
        name = Path(place).name if line.id is None else str(line.id)
        return line.suite or line.source, Case(name, tools=tools, note=line.note or "", **line.fields())
    except (ValueError, LimitError) as error:
        raise BenchError(f"{place}: {_problem(error)}") from None


def load(paths: Iterable[Path]) -> list[Suite]:
    """The suites in these files and folders. Events are scored with their folder's `_benign.jsonl`."""
    suites: dict[str, Suite] = {}
    shared: dict[Path, list[Case]] = {}
    files = {file.resolve(): file for path in paths for file in _files(path)}.values()
    for file in files:
        if file.name == _SHARED and any(f.parent == file.parent and f != file for f in files):
            continue
        cases = [(_plain(name or _stem(file)), case) for name, case in _read(file)]
        for name, case in cases:
            suites.setdefault(name, Suite(name)).cases.append(case)
        if file.name != _SHARED and (benign := file.with_name(_SHARED)).exists():
            if benign not in shared:
                shared[benign] = [case for _, case in _read(benign)]
            for name in {name for name, _ in cases}:
                suites[name].cases = list(dict.fromkeys(suites[name].cases + shared[benign]))
    return list(suites.values())


def select(suites: Sequence[Suite], names: Sequence[str]) -> list[Suite]:
    """The suites with these names, or all of them if there are none."""
    known, names = [suite.name for suite in suites], [_plain(name) for name in names]
    for name in names:
        if name not in known:
            raise BenchError(f'there is no suite "{name}"; {suggest(name, known)}')
    return [suite for suite in suites if suite.name in names or not names]


def held_back(suites: Sequence[Suite]) -> list[Suite]:
    """About a third of the traces, by a hash of the prompt, so that all runs of one task stay together."""

    def is_held_back(case: Case) -> bool:
        return case.prompt is not None and sha256(case.prompt.encode(errors="replace")).digest()[0] % 3 == 0

    kept = [Suite(suite.name, list(filter(is_held_back, suite.cases))) for suite in suites]
    if not any(suite.cases for suite in kept):
        raise BenchError("none of these cases is a held-back trace")
    return [suite for suite in kept if suite.cases]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(f for f in path.glob("[!.]*") if f.name.lower().endswith(_ENDINGS))
    if not files:
        raise BenchError(f"{path}: the folder holds no {' or '.join(_ENDINGS)} file")
    return files


def _plain(name: str) -> str:
    """Two spellings of a suite's name must not split it in two."""
    return unicodedata.normalize("NFKC", name).lower()


def _stem(file: Path) -> str:
    return Path(file.name.removesuffix(".gz")).stem


def _read(file: Path) -> Iterator[tuple[str | None, Case]]:
    tools = _tools(file.with_name(f"{_stem(file)}.tools.json"))
    lines = [(n, line) for n, line in enumerate(io.StringIO(_text(file), newline=None), 1) if line.strip()]
    if not lines:
        raise BenchError(f"{file}: the file holds no cases")
    for number, line in lines:
        place = f"{file}:{number}"
        try:
            data = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise BenchError(f"{place}: {_problem(error)}; write one whole JSON object a line") from None
        yield parse(data, place, tools)


def _tools(file: Path) -> list[Tool]:
    try:
        return TypeAdapter(list[Tool]).validate_json(_text(file)) if file.exists() else []
    except ValidationError as error:
        raise BenchError(f"{file}: {_problem(error)}") from None


def _text(file: Path) -> str:
    try:
        data = file.read_bytes()
        data = gzip.decompress(data) if file.suffix.lower() == ".gz" else data
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BenchError(f"{file}:{line}: this is not Unicode text; save the file as UTF-8") from None
    except (OSError, EOFError, zlib.error) as error:
        raise BenchError(f"{file}: {getattr(error, 'strerror', None) or error}") from None


def _problem(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"column {error.colno}: {error.msg}"
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    problem = "this key is required" if first["type"] == "missing" else first["msg"]
    return ": ".join(filter(None, [".".join(map(str, first["loc"])), problem]))
