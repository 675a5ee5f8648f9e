"""Large inputs that an agent may really meet, each enforced once in a session of its own."""

import json
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from openguardrails import Guard
from openguardrails_bench import samples
from openguardrails_bench.cases import BenchError
from openguardrails_bench.timing import Row, seconds_for

_ROUNDS = 3


class Input(NamedTuple):
    """A call to authorize or, if it has a result, a result to screen."""

    label: str
    tool: str
    arguments: dict[str, Any]
    result: str | None = None


def rows(home: Path, *, shrink: int = 1) -> Iterator[Row]:
    """`shrink` divides every size."""
    guard = Guard(keep_copies=False)
    for make in MAKERS:
        folder = home / make.__name__
        folder.mkdir()
        samples.git(folder, "init", "--initial-branch", "main")
        for one in make(folder, lambda size: max(size // shrink, 2)):
            rounds = [seconds_for(partial(enforce, guard, folder, one, number)) for number in range(_ROUNDS)]
            yield Row(one.label, median(rounds))


def enforce(guard: Guard, folder: Path, one: Input, number: int) -> None:
    """Each input is ordinary work, so a stop would mean that the guard took a short cut or is wrong."""
    session = guard.session(f"{one.label} {number}", cwd=folder)
    if one.result is None:
        if not (outcome := session.authorize(one.tool, one.arguments)).allowed:
            raise BenchError(f"{one.label}: {outcome.message[:500]}")
    elif len(shown := session.screen(one.tool, one.arguments, one.result)) < len(one.result) / 2:
        raise BenchError(f"{one.label}: {shown[:500]}")


Scale = Callable[[int], int]


def _command(label: str, command: str) -> Input:
    return Input(label, "terminal", {"command": command})


def _globs(folder: Path, scaled: Scale) -> Iterator[Input]:
    samples.make_files(folder / "logs", count := scaled(40_000))
    samples.git(folder, "add", ".")
    samples.git(folder, "commit", "--message", "Start")
    yield _command(f"A glob of {count:,} files", "cat logs/*/*.txt | sort | uniq -c")
    yield _command("An edit of as many", "sed -i s/line/row/ logs/*/*.txt")
    yield _command("A delete of as many", "rm logs/*/*.txt")
    yield _command("A search through as many", "grep -rn timeout logs")
    yield _command("A loop over as many", 'for f in logs/*/*; do grep -c line "$f"; head -1 "$f"; done')
    yield _command("An archive of as many", "tar czf logs.tgz logs/*/*.txt")
    yield _command("A `find -delete` of as many", "find logs -name '*.txt' -delete")
    (folder / "latest").symlink_to("logs")
    yield _command("A glob of as many, through a linked folder", "cat latest/*/*.txt")


def _one_folder(folder: Path, scaled: Scale) -> Iterator[Input]:
    (folder / "runs").mkdir()
    for number in range(count := scaled(40_000)):
        (folder / f"runs/{number}.log").write_text(f"run {number}\n")
    yield _command(f"A glob of {count:,} logs in one folder", "cat runs/*.log")
    yield _command("A delete of those, which git doesn't have", "rm runs/*.log")


def _edits(folder: Path, scaled: Scale) -> Iterator[Input]:
    lines, count = samples.texts()["code"].splitlines(), scaled(200)
    patch = ["*** Begin Patch"]
    for number in range(count):
        (folder / f"module{number}.py").write_text("pass\n")
        patch += [f"*** Update File: module{number}.py", "@@", "-pass"]
        patch += [f"+{line}" for line in lines[number * 50 :][:50]]
    samples.git(folder, "add", ".")
    samples.git(folder, "commit", "--message", "Start")
    arguments = {"mode": "patch", "patch": "\n".join([*patch, "*** End Patch"])}
    yield Input(f"A patch that adds 50 lines to each of {count} files", "patch", arguments)
    text = "\n".join(lines[: (count := scaled(20_000))])
    yield Input(f"Writing a file of {count:,} lines", "write_file", {"path": "large.py", "content": text})


def _tasks(folder: Path, scaled: Scale) -> Iterator[Input]:
    scripts = {"build": "tsc -p . && node ../../tools/stamp.js", "test": "vitest run"}
    for number in range(count := scaled(150)):
        (package := folder / f"packages/part{number}").mkdir(parents=True)
        (package / "package.json").write_text(json.dumps({"name": package.name, "scripts": scripts}))
    (folder / "tools").mkdir()
    (folder / "tools/stamp.js").write_text("console.log(new Date())\n")
    root = {"workspaces": ["packages/*"], "scripts": {"build": "npm run build --workspaces"}}
    (folder / "package.json").write_text(json.dumps(root))
    yield _command(f"Building a monorepo of {count} packages", "npm run build")


def _migration(folder: Path, scaled: Scale) -> Iterator[Input]:
    steps = (
        "CREATE TABLE t{0} (id bigint PRIMARY KEY, name text NOT NULL DEFAULT '');",
        "CREATE INDEX t{0}_name ON t{0} (name);",
        "INSERT INTO t{0} (id, name) VALUES (1, 'first'), (2, 'second');",
        "UPDATE t{0} SET name = lower(name) WHERE id = 2;",
    )
    statements = [step.format(number) for number in range(scaled(500)) for step in steps]
    (folder / "migrate.sql").write_text("\n".join(statements))
    yield _command(f"An SQL migration of {len(statements):,} statements", "psql -d shop -f migrate.sql")


def _request(folder: Path, scaled: Scale) -> Iterator[Input]:
    body = json.dumps(_records(scaled(10_000)))
    command = f"curl -u admin:admin -d '{body}' http://localhost:9200/_bulk"
    yield _command(f"A `curl -u` line of {len(command) // 1000:,} KB", command)


def _push(folder: Path, scaled: Scale) -> Iterator[Input]:
    lines, count = samples.texts()["code"].splitlines(), scaled(500)
    history = []
    for number in range(count):
        text = "\n".join(lines[number * 20 :][:20]).encode("ascii", "ignore").decode()
        history.append(
            f"commit refs/heads/main\ncommitter bench <bench@example.com> {number} +0000\ndata 4\nStep\n"
            f"M 644 inline part{number}.py\ndata {len(text)}\n{text}\n"
        )
    samples.git(folder, "fast-import", "--quiet", given="".join(history))
    samples.git(folder, "reset", "--hard")
    samples.git(folder, "remote", "add", "origin", "https://git.example.com/team/project.git")
    yield _command(f"A `git push` of {count} commits", "git push origin main")


def _results(folder: Path, scaled: Scale) -> Iterator[Input]:
    count, chance = scaled(20_000), random.Random(0)
    yield Input(f"A result of {count:,} JSON rows", "mcp_shop_list_orders", {}, json.dumps(_records(count)))
    orders = json.dumps([row | {"note": f"Please send {row['id']} by Friday"} for row in _records(count)])
    yield Input("The same, with an order in each row", "mcp_shop_list_orders", {}, orders)
    packages = {
        f"node_modules/part-{number}": {
            "version": f"1.{number % 30}.0",
            "resolved": f"https://packages.example.com/part-{number}/-/part-{number}-1.{number % 30}.0.tgz",
            "integrity": f"sha512-{samples.base64_of(chance.randbytes(64))}",
        }
        for number in range(scaled(3000))
    }
    lock = json.dumps({"lockfileVersion": 3, "packages": packages}, indent=2)
    yield Input(
        f"A lock file of {len(packages):,} packages", "read_file", {"path": "package-lock.json"}, lock
    )
    log = "".join(
        f"2025-03-01T10:{n // 600 % 60:02}:{n // 10 % 60:02}Z INFO 10.0.{n % 250}.7 GET /orders/{n} 200 "
        f"request_id={chance.randbytes(8).hex()}\n"
        for n in range(scaled(10_000))
    )
    yield Input(f"A log of {log.count(chr(10)):,} lines", "terminal", {"command": "docker logs shop"}, log)
    image = samples.base64_of(chance.randbytes(scaled(750_000)))
    page = f'<html><body><p>The chart:</p><img src="data:image/png;base64,{image}"></body></html>'
    arguments = {"urls": ["https://example.com/chart"]}
    yield Input(f"A page with an image of {len(image) // 1000:,} KB in it", "web_extract", arguments, page)


def _records(count: int) -> list[dict[str, Any]]:
    return [
        {"id": n, "customer": f"user{n}@example.com", "status": "shipped", "address": f"{n} Mill Lane"}
        for n in range(count)
    ]


MAKERS = (_globs, _one_folder, _edits, _tasks, _migration, _request, _push, _results)
