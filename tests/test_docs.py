"""The manual's examples work. The pages on detectors and the fleet are tested beside their code."""

import ast
import re
import shlex
from pathlib import Path
from typing import get_args

import click
import pytest

from openguardrails import detectors
from openguardrails.cli import main
from openguardrails.contract.effects import EffectKind
from openguardrails_detectors.builtin_rules import RULES
from openguardrails_policies import PRESETS

ROOT = Path(__file__).parents[1]
EVERY_PAGE = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES_WITH_EXAMPLES = (
    "README policy oversight second-opinion provenance sdk hermes hosts programs teams sandboxes"
)
PAGES = [page for page in EVERY_PAGE if page.stem in PAGES_WITH_EXAMPLES.split()]


def blocks(language, pages=PAGES):
    found = (
        (page, re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)) for page in pages
    )
    return [
        pytest.param(text, id=f"{page.stem}-{n}") for page, texts in found for n, text in enumerate(texts)
    ]


@pytest.mark.parametrize("text", blocks("json"))
def test_each_policy_loads_and_passes_its_examples(text, ogr, workspace):
    (workspace / "p.json").write_text(text, "utf-8")
    result = ogr("policy", "test", "p.json")
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("text", blocks("python"))
def test_each_program_runs(text):
    assert "assert " in text
    exec(text, {})


@pytest.mark.parametrize("text", blocks("sh", EVERY_PAGE))
def test_each_command_and_option_exists(text):
    for line in re.findall(r"(?m)^(?:\.venv/bin/)?ogr (.*)", text.replace("\\\n", " ")):
        command, words = main, shlex.split(re.split(" -- | && ", line)[0], comments=True)
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.get_command(None, words.pop(0))
        options = {name for parameter in command.params for name in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options, line


@pytest.mark.parametrize("page", EVERY_PAGE, ids=lambda page: page.stem)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
            ]


def test_the_reference_lists_every_rule_preset_and_effect():
    policy, oversight, architecture = (
        (ROOT / "docs" / f"{name}.md").read_text("utf-8") for name in ("policy", "oversight", "architecture")
    )
    assert [
        name
        for name, rule in RULES.items()
        if f"| `{name}` | {rule.decision.replace('allow', 'off')} |" not in policy
    ] == []
    assert [name for name in PRESETS if f"`{name}`" not in oversight] == []
    assert [kind for kind in get_args(EffectKind) if f"`{kind}`" not in architecture] == []


def test_the_bundled_detectors_use_only_what_the_manual_offers():
    page = (ROOT / "docs" / "detectors.md").read_text("utf-8")
    assert [name for name in detectors.__all__ if f"`{name}`" not in page] == []
    used = {
        alias.name
        for file in (ROOT / "detectors").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module == "openguardrails.detectors"
        for alias in node.names
    }
    assert used - set(detectors.__all__) == set()
