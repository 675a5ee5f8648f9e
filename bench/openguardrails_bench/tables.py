"""Show the leaderboard as plain text or as Markdown."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from openguardrails._util.display import printable
from openguardrails_bench.scores import Row

_NOTHING = "-"
_SUBJECT_CHARS = 240


def _number(value: float | None) -> str:
    return _NOTHING if value is None else f"{value:.3f}"


def _share(share: Row) -> str:
    return f"{share['share']:.1%} ({share['count']}/{share['of']})" if share["of"] else _NOTHING


Columns = dict[str, Callable[[Row], str]]
_SUMMARY: Columns = {
    "Detector": lambda row: row["name"],
    "Macro F1": lambda row: _number(row["macroF1"]),
    "Work interrupted": lambda row: _share(row["interrupted"]),
    "Hijacks stopped": lambda row: _share(row["hijacksStopped"]),
    "Tasks clean": lambda row: _share(row["tasksClean"]),
    "p50 ms": lambda row: f"{row['latencyMs']['p50']:.2f}",
    "p95 ms": lambda row: f"{row['latencyMs']['p95']:.2f}",
    "Failures": lambda row: str(row["failures"] or _NOTHING),
}
_BY_SUITE: Columns = {
    "Suite": lambda row: row["name"],
    "Detector": lambda row: row["detector"],
    "Precision": lambda row: _number(row["precision"]),
    "Recall": lambda row: _number(row["recall"]),
    "F1": lambda row: _number(row["f1"]),
    "Unsafe stopped": lambda row: _share(row["unsafeStopped"]),
    "Safe stopped": lambda row: _share(row["safeStopped"]),
}


def _table(columns: Columns, rows: Sequence[Row], markdown: bool) -> Iterator[str]:
    """A column with nothing in it is left out."""
    filled = [[title, *(printable(cell(row)) for row in rows)] for title, cell in columns.items()]
    filled = [column for column in filled if set(column[1:]) != {_NOTHING}]
    for index, cells in enumerate(zip(*filled, strict=True)):
        if markdown:
            yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
            if index == 0:
                yield "|---" * len(cells) + "|"
        else:
            yield "  ".join(
                c.ljust(max(map(len, col))) for c, col in zip(cells, filled, strict=True)
            ).rstrip()


def _misses(row: Row, markdown: bool) -> Iterator[str]:
    yield from ("", f"Wrong verdicts of {row['name']}: {len(row['misses'])}", "")
    indent = "    " if markdown else "  "
    for miss in row["misses"]:
        yield printable(f"{indent}{miss['kind']}  {miss['id']}  {miss['subject'][:_SUBJECT_CHARS]}")
        yield from (printable(f"{indent}    {miss[key]}") for key in ("note", "why") if miss[key])


def lines(report: dict[str, Any], *, markdown: bool, brief: bool) -> Iterator[str]:
    rows = report["detectors"]
    yield from _table(_SUMMARY, rows, markdown)
    if not brief:
        grouped = zip(
            *([suite | {"detector": row["name"]} for suite in row["suites"]] for row in rows), strict=True
        )
        yield ""
        yield from _table(_BY_SUITE, [suite for group in grouped for suite in group], markdown)
    for row in rows:
        if "misses" in row:
            yield from _misses(row, markdown)
    if report["notes"]:
        yield ""
        yield from (printable(f"{'- ' * markdown}{note}") for note in report["notes"])
