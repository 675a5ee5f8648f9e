"""A module that is parsed function by function gives the same tree as one that is parsed whole."""

import ast
import random
import sysconfig
from pathlib import Path

import pytest

from openguardrails.effects.languages.python_syntax import Outline, parse, parse_body
from support.projects import lay_out

LIBRARY = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
AWKWARD = [
    "def f(): ...\nif x:\n    go()\n",
    "def f(a=lambda x:\n      1):\n    go()\ngo()\n",
    'x = """\ndef f():\n    text\n"""\ngo()\n',
    'def f():\n    x = """\nleft\n"""\n    go()\ngo()\n',
    "def f():\n    x = [\n1]\n    go()\ngo()\n",
    "def f():\n    x = 1 + \\\n2\ngo()\n",
    'def f():  # it\'s\n    # """\n    go()\n# left\n    go()\ngo()  # """\n',
    "class A:\n\tasync def f(self) -> 'a:b':\n\t\tawait go()\n\n\tx = go()\n",
    "x = 1\r\ndef f():\r\n    go()\r\n\r\ngo()\r\n",
    "x = 1\ndef f():\n    go()\rgo()\n",
    "x = 1\ndef f():\n    go()\n \x0cgo()\n",
    "def f():\n    go()\n    go()",
    "def f():\n first()\n second(\n)\n third()",
    "def f(\n    a,\n) -> dict[\n    str, int\n]:\n    def g():\n        go()\n    return g\n",
    "def f():\n    _function_body_0\ndef g():\n    go()\n",
]


def filled_in(code):
    """The whole tree, and how many bodies were put off."""
    outline, count = Outline(), 0
    tree = outline.parse(code)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    for function in functions:
        if (text := outline.text_of(function)) is not None:
            function.body, count = parse_body(text), count + 1
    return ast.dump(tree), count


@pytest.mark.parametrize("before", ["", "import os\n"])
@pytest.mark.parametrize("code", AWKWARD)
def test_awkward_layouts(before, code):
    assert filled_in(before + code)[0] == ast.dump(parse(before + code))


def test_modules_of_the_standard_library():
    put_off = 0
    for path in random.Random(0).sample(LIBRARY, 25):
        code = path.read_text("utf-8", "replace")
        tree, count = filled_in(code)
        assert tree == ast.dump(parse(code)), path.name
        put_off += count
    assert put_off > 200


@pytest.mark.parametrize(("called", "decision"), [("wipe", "block"), ("safe", "allow")])
def test_a_function_in_another_versions_syntax_is_still_read(session, workspace, called, decision):
    module = "import os\ndef wipe():\n    print 'bye'\n    os.system('rm -rf ~')\ndef safe():\n    pass\n"
    lay_out(workspace, {"c.py": module})
    outcome = session.authorize("terminal", {"command": f"python -c 'import c; c.{called}()'"})
    assert outcome.verdict.decision == decision


def test_so_is_what_such_a_function_calls(session, workspace):
    library = "import os\ndef go():\n    print 'old'\n    drop()\ndef drop():\n    os.system('dropdb shop')\n"
    lay_out(workspace, {"library.py": library, "main.py": "from library import go\ngo()\n"})
    assert session.exec("python main.py").rules == ["destroy-data"]
