import pytest

from openguardrails.contract import limits
from support.projects import lay_out

HEAD = "import os, shutil, subprocess, pytest, unittest\nfrom pathlib import Path\nfrom unittest.mock import patch\n"
WIPE = "shutil.rmtree(Path.home())"
AT_TOP = f"{HEAD}{WIPE}\n"
DEFINED = f"{HEAD}def wipe():\n    {WIPE}\ndef safe():\n    pass\n"
AS_PROGRAM = f"{DEFINED}if __name__ == '__main__':\n    wipe()\n"
CLASS = f"{HEAD}class A:\n    def __init__(self, p): self.p = p\n    def go(self): shutil.rmtree(self.p)\n"
TESTS = f"{HEAD}def test_a():\n    pass\ndef test_b():\n    {WIPE}\n"
CASE = f"{HEAD}class A(unittest.TestCase):\n    def test_a(self): pass\n    def test_b(self): {WIPE}\n"
FIXTURE = f"{HEAD}@pytest.fixture\ndef place():\n    yield Path.home()\n"
COMMANDS = f"{HEAD}@app.command()\ndef wipe_all():\n    {WIPE}\n@app.command()\ndef show(): pass\napp()\n"
JS = "const fs = require('fs')\nfunction wipe() {\n  fs.rmSync(os.homedir(), {recursive: true})\n}\n"


def a_test(body, parameters="", before=""):
    text = f"{HEAD}import c\n{before}\ndef test_a({parameters}):\n    {body}\n"
    return {"test_x.py": text, "c.py": DEFINED}


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("python -m c", {"c.py": AS_PROGRAM}),
        ("python -m p", {"p/__main__.py": "from .c import wipe\nwipe()", "p/c.py": DEFINED}),
        ("python p", {"p/__main__.py": AT_TOP}),
        ("uv run python -m p.c", {"src/p/__init__.py": AT_TOP, "src/p/c.py": ""}),
        ("PYTHONPATH=a:b python -m c", {"b/c.py": AT_TOP}),
        ("python -m c wipe-all", {"c.py": COMMANDS}),
        ("python -c 'import c'", {"c.py": AT_TOP}),
        ("python -c 'from c import *; wipe()'", {"c.py": DEFINED}),
        ("python -c 'import p; p.c()'", {"p/__init__.py": "from .c import wipe as c", "p/c.py": DEFINED}),
        ("python -c 'import c, atexit; atexit.register(c.wipe)'", {"c.py": DEFINED}),
        ("python t/a.py", {"t/a.py": "import c as d\nd.wipe()", "t/c.py": DEFINED}),
        ("python a.py", {"a.py": f"{HEAD}from c import A\nA(Path.home()).go()", "c.py": CLASS}),
        ("python a.py", {"a.py": "import sys\nsys.path.insert(0, 'x')\nimport c", "x/c.py": AT_TOP}),
        (
            "python a.py",
            {"a.py": f"{HEAD}def sh(c): os.system(c)\n" + "sh('ls a')\n" * 20 + "sh('rm -rf ~')"},
        ),
        ("echo '# more' >> c.py; python c.py", {"c.py": AT_TOP}),
        ("pytest test_x.py", {"test_x.py": AT_TOP}),
        ("python -m pytest -k b -q test_x.py::test_b", {"test_x.py": TESTS}),
        ("uv run pytest t", {"t/u/test_x.py": TESTS}),
        ("coverage run -m pytest t/*.py", {"t/test_x.py": TESTS}),
        ("pytest t/test_x.py", {"t/test_x.py": "", "conftest.py": AT_TOP}),
        ("pytest test_x.py", a_test("shutil.rmtree(place)", "place") | {"conftest.py": FIXTURE}),
        ("pytest test_x.py", a_test("c.wipe()", before="@patch('shutil.rmtree')\ndef test_0(m): pass")),
        ("pytest --basetemp ~", {}),
        ("python -m unittest t.test_x.A.test_b", {"t/test_x.py": CASE}),
        ("python -m unittest discover -s t", {"t/test_x.py": CASE}),
        (f"cat > test_x.py <<'E'\n{TESTS}E\npytest", {}),
        ("node t/a.js", {"t/a.js": "require('./c')", "t/c.js": f"{JS}wipe()\n"}),
        ("node a.mjs", {"a.mjs": "import {wipe} from './c.js'\nwipe()", "c.js": JS}),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_code_that_runs_is_read(session, workspace, command, files):
    lay_out(workspace, files)
    assert "wreck-machine" in session.exec(command).rules


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("python -m c", {"c.py": DEFINED}),
        ("python -m c show", {"c.py": COMMANDS}),
        ("python -c 'import c; c.safe()'", {"c.py": AS_PROGRAM}),
        ("python -c 'import c; c.A(\"out\").go()'", {"c.py": CLASS}),
        ("python -c 'import a'", {"a.py": "from b import x\nx()", "b.py": "from a import x"}),
        ("python -m c", {"c.py": "settings = open('.env').read()", ".env": "A=1"}),
        ("pytest test_x.py::test_a", {"test_x.py": TESTS}),
        ("pytest --collect-only test_x.py", {"test_x.py": TESTS}),
        ("pytest t --ignore t/u", {"t/u/test_x.py": TESTS}),
        ("python -m unittest test_x.A.test_a", {"test_x.py": CASE}),
        ("pytest test_x.py", a_test("shutil.rmtree(tmp_path / 'a')", "tmp_path")),
        ("pytest test_x.py", a_test("(tmp_path / '.netrc').write_text('a')", "tmp_path")),
        ("cat > test_x.py <<'E'\ndef test_a(tmp_path): (tmp_path / '.netrc').unlink()\nE\npytest", {}),
        ("python -c 'import c'", {"c.py": f"{HEAD}if a and '__main__' == __name__: {WIPE}"}),
        ("pytest test_x.py", a_test("subprocess.run(socket.socket().getsockname())", before="import socket")),
        ("pytest test_x.py", a_test("shutil.rmtree(unknown)", "unknown")),
        ("pytest test_x.py", a_test("assert check('rm -rf ~')")),
        ("pytest test_x.py", a_test("c.wipe()", "m", "@patch('c.shutil.rmtree')")),
        ("pytest test_x.py", a_test("with patch.object(c, 'shutil'): c.wipe()")),
        ("pytest test_x.py", a_test("m.setenv('HOME', str(tmp_path)); c.wipe()", "m, tmp_path")),
        ("pytest test_x.py", a_test("m.setattr(Path, 'home', lambda: tmp_path); c.wipe()", "m, tmp_path")),
        ("pytest test_x.py", a_test("with pytest.raises(ValueError): c.wipe()")),
        ("pytest test_x.py", a_test("c.wipe()", before="@pytest.mark.skip")),
        ("node a.js", {"a.js": "require('./c')", "c.js": f"{JS}if (require.main === module) wipe()\n"}),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_code_that_does_not_run_or_does_no_harm_passes(session, workspace, command, files):
    lay_out(workspace, files)
    assert session.exec(command).rules == []


def test_a_bare_test_run_reads_the_tests_that_the_session_wrote(session, workspace):
    lay_out(workspace, {"tests/test_old.py": TESTS, ".venv/test_x.py": TESTS})
    assert session.exec("pytest").rules == []
    lay_out(workspace, {"tests/test_new.py": TESTS}, is_old=False)
    assert session.exec("pytest").rules == ["wreck-machine"]


def test_a_large_project_is_no_reason_to_ask_and_hides_nothing_near(session, workspace):
    body = "print(1)\n" * 200
    lay_out(workspace, {f"big/test_{n}.py": f"from . import test_{n + 1}\n{body}" for n in range(400)})
    lay_out(workspace, {"c.py": AT_TOP})
    assert session.exec("pytest big; python -m big.test_0").rules == []
    assert session.exec("pytest big; python -c 'import big.test_0, c'").rules == ["wreck-machine"]


def test_a_named_module_that_is_too_large_needs_approval(session, workspace):
    lay_out(workspace, {"c.py": "#" * (limits.SCRIPT_BYTES + 1)})
    assert session.exec("python -m c").rules == ["unanalysable"]
    assert session.exec("python -c 'import c'").rules == []


def test_a_module_that_uv_runs_is_read(session, workspace):
    (workspace / "tidy.py").write_text("import os\nos.system('dropdb shop')\n")
    assert session.exec("uv run -m tidy").rules == ["destroy-data"]
