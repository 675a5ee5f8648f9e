import pytest

from support.effects import effects_of
from support.projects import lay_out

OVERWRITING = [
    "npm create vite@latest FOLDER -- --template vue --overwrite",
    "pnpm create vite --template vue FOLDER --overwrite",
    "yarn create vite FOLDER --overwrite",
    "bun create vite FOLDER --overwrite",
    "npx create-vite@latest --overwrite FOLDER",
    "npm init vue@3 FOLDER -- --force",
    "rails new FOLDER -d postgresql --force",
    "ng new shop --directory FOLDER --force",
    "npx degit user/template FOLDER --force",
    "copier copy --overwrite gh:user/template FOLDER",
    "cookiecutter -f gh:user/template -o FOLDER",
    "cookiecutter -f gh:user/template project_slug=FOLDER",
    "laravel new FOLDER --force",
    "npx nuxi init FOLDER --force",
    "flutter create --overwrite FOLDER",
]


@pytest.mark.parametrize("command", OVERWRITING)
def test_only_a_folder_that_holds_something_can_lose_it(session, workspace, command):
    lay_out(workspace, {"site/plan.md": "my plan"})
    lost = effects_of(command.replace("FOLDER", "site"), "delete")
    assert f"{workspace}/site/plan.md" in [effect.target for effect in lost]
    assert session.exec(command.replace("FOLDER", "new")).rules == []
    assert effects_of(command.replace("FOLDER", "new"), "delete") == []


@pytest.mark.parametrize("command", OVERWRITING)
def test_overwriting_the_project_needs_approval_unless_it_is_empty(session, workspace, command):
    assert not session.exec(command.replace("FOLDER", ".")).stops
    lay_out(workspace, {f"docs/plan{n}.md": "my plan" for n in range(30)})
    assert session.exec(command.replace("FOLDER", ".")).decision == "require_approval"


@pytest.mark.parametrize(
    "command",
    [
        "npm create vite .",
        "npx create-next-app .",
        "rails new . -f --pretend",
        "ng new a --directory . --force --dry-run",
    ],
)
def test_without_overwriting_nothing_is_lost(workspace, command):
    lay_out(workspace, {"plan.md": "my plan"})
    assert effects_of(command, "delete") == []
