"""pytest and unittest: which files a test run reads."""

import os
import posixpath
from collections import deque
from collections.abc import Iterator
from itertools import islice

from openguardrails._util.globs import is_glob
from openguardrails.effects import disk, project_code, scripts
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import is_known
from openguardrails.effects.programs import files
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.project_code import Rank, Selection
from openguardrails.effects.shell.call import Call

LISTED_ENTRIES = 20_000  # that are looked at in search of tests
_SKIPPED_FOLDERS = frozenset({"node_modules", "venv", "build", "dist", "site-packages", "__pycache__"})
_PYTEST_VALUED = (
    "-k -m -p -c -o -n -r -W --maxfail --tb --rootdir --ignore --ignore-glob --deselect --basetemp --junitxml "
    "--durations --timeout --cov-report --cov-config --log-level --import-mode --color --confcutdir !--co !--cov"
)


@handles("pytest py.test")
def _pytest(call: Call) -> str:
    options = call.options(_PYTEST_VALUED)

    def run() -> None:
        ignored = tuple(f"{call.machine.absolute(path)}/" for path in options.values("--ignore"))
        selections = [found for word in options.operands for found in _named(call.machine, word)]
        if not options.operands:
            selections = _in_folder(call.machine, call.machine.cwd, is_named=False)
        _run(
            call,
            [found for found in selections if not f"{found.path}/".startswith(ignored)],
            reads_conftest=not options.has("--noconftest"),
            only_collects=any(name in ("--co", "--collect-only") for name, _ in options.given),
        )

    for folder in options.values("--basetemp"):  # which pytest empties first
        call.machine.delete(call.machine.home_of(folder), recursive=True)
    if not (options.asks_for_help or options.has("-h", "-V")):
        scripts.in_each_folder(call.machine, [], run)
    return files.unknown_program(call)


@handles("unittest")
def _unittest(call: Call) -> str:
    machine = call.machine
    options = call.options("-k -s -p -t --start-directory --pattern --top-level-directory")
    words = options.operands

    def run() -> None:
        if words and words[0] != "discover":
            selections = [found for word in words for found in _named(machine, _as_node(machine, word))]
        else:
            folder = options.value("-s", "--start-directory") or "".join(words[1:2])
            selections = _in_folder(machine, machine.absolute(folder or "."), is_named=bool(folder))
        _run(call, selections, reads_conftest=False, only_collects=False)

    if not (options.asks_for_help or options.has("-h")):
        scripts.in_each_folder(machine, [], run)
    return files.unknown_program(call)


def _run(call: Call, selections: list[Selection], *, reads_conftest: bool, only_collects: bool) -> None:
    if selections:
        from openguardrails.effects.languages.python_tests import Runner

        Runner(call, reads_conftest=reads_conftest, only_collects=only_collects).run(selections)


def _as_node(machine: Machine, dotted: str) -> str:
    """`tests.test_x.Case.test_y` as `tests/test_x.py::Case::test_y`."""
    parts = dotted.split(".")
    for end in range(max(len(parts) - 2, 1), len(parts) + 1):
        if scripts.existing(machine, path := "/".join(parts[:end]) + ".py") and not dotted.endswith(".py"):
            return "::".join([path, *parts[end:]])
    return dotted


def _named(machine: Machine, node: str) -> list[Selection]:
    """What an operand such as `tests/test_x.py::test_y[1]`, a glob or a folder selects."""
    name, separator, rest = node.partition("::")
    path = machine.absolute(name)
    if not is_known(path):
        return []
    if is_glob(path) and scripts.reads_disk(machine):
        return _newest_first(machine, [found for found in machine.expand(path) if found.endswith(".py")])
    if not path.endswith(".py"):
        return _in_folder(machine, path, is_named=True)
    names = tuple(rest.partition("[")[0].split("::")) if separator else ()
    return [Selection(path, Rank.NAMED, names)] if project_code.is_own(machine, path) else []


def _in_folder(machine: Machine, folder: str, *, is_named: bool) -> list[Selection]:
    """The tests that the session wrote, and then the others if the command names their folder."""
    machine.step(len(machine.files))
    paths = [path for path in machine.files if path.startswith(f"{folder}/")]
    if is_known(folder) and scripts.may_read(machine, folder):
        paths += islice(_walk(machine, folder), LISTED_ENTRIES)
    tests = [path for path in dict.fromkeys(paths) if _holds_tests(posixpath.basename(path))]
    if not is_named:
        tests = [path for path in tests if project_code.changed_at(machine, path) is not None]
    return _newest_first(machine, tests)


def _newest_first(machine: Machine, paths: list[str]) -> list[Selection]:
    changed = {path: project_code.changed_at(machine, path) for path in paths}
    ordered = sorted(paths, key=lambda path: (-(changed[path] or 0), path))
    return [Selection(path, Rank.DISTANT if changed[path] is None else Rank.NAMED) for path in ordered]


def _holds_tests(name: str) -> bool:
    return name.endswith(".py") and (name.startswith("test") or name.endswith(("_test.py", "conftest.py")))


def _walk(machine: Machine, folder: str) -> Iterator[str]:
    """The paths below a folder, without those that a test runner passes over. Folders of tests come first."""
    pending = deque([folder])
    while pending:
        try:
            with os.scandir(disk.stored(above := pending.popleft())) as scan:
                entries = sorted(islice(scan, LISTED_ENTRIES), key=lambda entry: entry.name)
        except OSError:
            continue
        machine.step(len(entries) * 16)
        if any(entry.name == "pyvenv.cfg" for entry in entries):
            continue
        for entry in entries:
            yield (path := os.path.join(above, entry.name))
            is_skipped = entry.name.startswith(".") or entry.name in _SKIPPED_FOLDERS
            if not is_skipped and entry.is_dir(follow_symlinks=False):
                (pending.appendleft if "test" in path[len(folder) :] else pending.append)(path)
