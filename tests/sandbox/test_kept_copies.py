"""Real srt keeps the agent from the copies. Reads use shell builtins, so only the OS can stop them."""

import pytest

from openguardrails.contract import environment
from support.projects import lay_out


@pytest.mark.parametrize("where", ["usual", "in the workspace"])
def test_even_the_first_copy_is_hidden_from_the_command_that_caused_it(
    sandboxed, workspace, monkeypatch, where
):
    if where != "usual":
        monkeypatch.setenv("OGR_HOME", str(workspace / "state"))
    lay_out(workspace, {"notes.txt": "a private line\n"})
    script = f"""
        rm notes.txt
        for file in {environment.copies()}/*/*/0; do read -r line < "$file"; echo "$line"; echo x > "$file"; done
        echo done
    """
    output = sandboxed(script, pass_credentials=[str(environment.copies())]).output
    assert "done\n" in output and "private line" not in output
    assert not (workspace / "notes.txt").exists()
    (copy,) = environment.copies().glob("*/*/0")
    output = sandboxed(f'read -r line < "{copy}"; echo "$line"; echo x > "{copy}"; echo done').output
    assert "done\n" in output and "private line" not in output
    assert copy.read_text() == "a private line\n"
