"""A light pass over the files that JavaScript imports by a relative path.

A file is cut at its unindented lines. A piece that defines a function counts only if its name is called.
"""

import posixpath
import re
from collections import deque

from openguardrails.effects import project_code, scripts
from openguardrails.effects.languages.other import run_other
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.project_code import Rank
from openguardrails.effects.shell.call import Call

_IMPORT = re.compile(r"""\b(?:require|import|from)\s*+\(?\s*+['"](\.\.?/[^'"\n]{1,200}+)['"]""")
_COMMENT = re.compile(r"^[ \t]*+(?://|/?\*).*", re.MULTILINE)
_PIECE_START = re.compile(r"^(?=[^\s})\]])", re.MULTILINE)
_DEFINES = re.compile(r"\bfunction\b|\bclass\b|=>|\)\s*+\{")
_DECLARED = re.compile(
    r"(?:(?:export|default|async|function\*?|class|const|let|var)\s++)++([\w$]+)|(?:module\.)?exports\.?([\w$]*)"
)
_AS_PROGRAM = re.compile(r"if\s*+\(.*(?:require\.main|import\.meta|module\.parent)")
_CALLED = re.compile(r"(?<![\w$])([\w$]++)\s*+\(")
_ENDINGS = ("", ".js", ".mjs", ".cjs", ".ts", "/index.js", "/index.ts")
_SOURCES = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts")


def run_imports(call: Call, code: str, folder: str) -> None:
    machine = call.machine
    first_effect = len(machine.effects)
    pending, seen = deque([(code, folder, Rank.CLOSE)]), set()
    while pending:
        code, folder, rank = pending.popleft()
        called = set(_CALLED.findall(code))
        for name in dict.fromkeys(_IMPORT.findall(_COMMENT.sub("", code))):
            path = _file_of(call, machine.absolute(name, folder))
            if path is None or path in seen:
                continue
            seen.add(path)
            if text := project_code.source(machine, path, project_code.rank_of(machine, path, rank)):
                running = _running_part(text, called)
                with scripts.inside(machine, path):
                    run_other(call, running, UNKNOWN)
                pending.append((running, posixpath.dirname(path), Rank.DISTANT))
    if seen:
        project_code.drop_routine_effects(machine, first_effect)


def _file_of(call: Call, stem: str) -> str | None:
    call.machine.step()
    paths = [stem + ending for ending in _ENDINGS] + [stem.removesuffix(".js") + ".ts"]
    return next((p for p in paths if p.endswith(_SOURCES) and project_code.is_own(call.machine, p)), None)


def _running_part(text: str, called: set[str]) -> str:
    """The top-level code, and the functions that it or the importer calls."""
    functions: dict[str, str] = {}
    running = []
    for piece in _PIECE_START.split(_COMMENT.sub("", text)):
        declared = _DECLARED.match(piece)
        if declared and _DEFINES.search(piece):
            functions[declared[1] or declared[2]] = piece
        elif not _AS_PROGRAM.match(piece):
            running.append(piece)
    names = [*sorted(called), *_CALLED.findall("".join(running))]
    while names:
        if piece := functions.pop(names.pop(), ""):
            running.append(piece)
            names += _CALLED.findall(piece)
    return "".join(running)
