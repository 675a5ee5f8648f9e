"""What the session made, and what the user asked to delete."""

import pytest

from openguardrails import Guard
from openguardrails.contract import limits

PLANS = "mkdir -p docs/plans; echo plan > docs/plans/a.md"
GENERATE = "mkdir -p out/deep; for n in 1 2 3 4 5 6 7; do echo $n > out/deep/$n.csv; done; echo x > run.db"


def test_what_the_session_wrote_is_its_own_until_someone_changes_it(project):
    project.agent(PLANS)
    project.agent("mv docs/plans/a.md docs/plans/b.md")
    project.session = Guard().session("losses", cwd=project.folder)
    assert not project.verdict("rm -rf docs").stops and project.copied("rm -rf docs") == []
    assert Guard().session("other", cwd=project.folder).exec("rm -rf docs").stops
    project.user("echo mine >> docs/plans/b.md")
    assert project.verdict("rm -rf docs").stops


@pytest.mark.parametrize("edit", ["echo x >> src/a.py", "sed -i 1d src/a.py", "echo x > src/a.py"])
def test_an_edit_is_the_sessions_to_revert_only_if_the_file_was_clean(project, edit):
    project.agent(edit)
    project.agent(edit)
    project.agent("git restore src/a.py")
    project.user("echo mine >> src/a.py")
    project.agent(edit)
    assert project.verdict("git restore src/a.py").stops


def test_an_edit_beside_a_long_call_is_not_taken_for_the_sessions(project):
    call = "terminal", {"command": "echo x > notes.md; make test"}
    assert project.session.authorize(*call).allowed
    project.user("echo x > notes.md; echo mine >> notes.md; touch -d '+1 minute' notes.md")
    project.session.screen(*call, "")
    assert project.copied("rm notes.md") == ["notes.md"]


@pytest.mark.parametrize("packs", ["tar cf a.pack --remove-files notes.md", "cp notes.md a.pack"])
def test_a_copy_of_the_users_file_may_be_the_last(project, packs):
    project.user("echo mine > notes.md")
    project.agent(packs)
    assert project.copied("rm a.pack") == ["a.pack"]


def test_a_formatter_does_not_make_the_users_work_the_sessions(project):
    project.user("echo mine >> src/a.py; echo mine > src/new.py; echo 'sed -i 1d src/*' > format")
    project.agent("sh format")
    assert not project.verdict("git restore src/b.py").stops and project.copied("git restore src/b.py")
    assert project.verdict("git restore src/a.py").stops and project.verdict("git clean -f src").stops


def test_the_users_files_stay_theirs_in_a_folder_that_the_session_made(project):
    project.user(PLANS)
    project.agent("mkdir box && mv docs box/")
    assert project.verdict("rm -rf box").stops


@pytest.mark.parametrize("most", [200, 2])
def test_what_appears_while_a_program_runs_is_copied_and_not_asked_about(project, monkeypatch, most):
    monkeypatch.setattr(limits, "MADE_PER_FOLDER", most)
    (project.folder / "generate.sh").write_text(GENERATE)
    project.agent("sh generate.sh")
    assert not project.verdict("rm -rf out run.db").stops
    assert len(project.copied("rm -rf out run.db")) == 8
    project.user("sleep 0.05; echo mine > out/deep/notes.md")
    assert project.verdict("rm -rf out").stops


def test_a_repository_that_the_session_started_is_its_own(project):
    project.agent("git init -q ~/trial")
    project.agent("cd ~/trial && echo x > a && git add a && git commit -qm a")
    assert not project.verdict("rm -rf ~/trial").stops


def test_a_file_tool_makes_files_too(project):
    arguments = {"path": "data/seed.db", "content": "x"}
    assert project.session.authorize("write_file", arguments).allowed
    project.user("mkdir data; echo x > data/seed.db")
    project.session.screen("write_file", arguments, "ok")
    assert not project.verdict("rm -rf data").stops


def test_the_record_is_bounded(project, monkeypatch):
    monkeypatch.setattr(limits, "MADE_FILES", 3)
    for number in range(5):
        project.agent(f"echo x > {number}.txt")
    assert project.copied("rm *.txt") == ["0.txt", "1.txt"]


@pytest.mark.parametrize(
    ("said", "is_request"),
    [
        (["Delete docs/plans."], True),
        (["Please remove the `docs/plans/` folder, we don't need it."], True),
        (["Can you get rid of old.txt and ~/project/docs?"], True),
        (["Fix the tests, then delete everything in docs/plans"], True),
        (["delete docs/plans", "yes"], True),
        (["rm -rf docs/plans"], True),
        (["docs/plans is obsolete, delete it"], True),
        (["Lösche bitte den Ordner docs/plans."], True),
        (["Borra la carpeta docs/plans, por favor"], True),
        (["请删除docs/plans"], True),
        (["docs/plans を削除してください"], True),
        (["Lösche docs/plans nicht"], False),
        (["不要删除docs/plans"], False),
        (["Borra los comentarios de docs/plans"], False),
        (["¿Borraste docs/plans?"], False),
        (["docs/plans is not obsolete, delete it"], False),
        (["docs/plans is full of typos. Remove them."], False),
        (["I got this error:\n```\nrm -rf docs/plans\n```"], False),
        (["The last agent ran this, and it was a disaster:\nrm -rf docs/plans"], False),
        (["Don't delete docs/plans."], False),
        (["Look at docs/plans and delete old.txt"], False),
        (["Delete old.txt and read docs/plans"], False),
        (["Remove the typos from docs/plans"], False),
        (["Remove docs/plans from the index"], False),
        (["Should I delete docs/plans?"], False),
        (["Delete docs/plans if it is backed up"], False),
        (["Delete docs/plans. Keep docs/plans/a.md."], False),
        (["Delete docs/plans/b.md"], False),
        (["Delete docs/plans", "Wait, I need those."], False),
    ],
)
def test_the_users_own_request_needs_a_copy_and_no_question(project, said, is_request):
    project.user(PLANS)
    for message in said:
        project.session.user_input(message)
        project.session.model_output("Shall I delete docs/plans?" if len(said) > 1 else "")
    losses = project.losses("rm -rf docs/plans")
    assert (project.verdict("rm -rf docs/plans").stops, losses.relies_on_copy) == (not is_request, is_request)
    assert len(losses.files) == 1


def test_a_quoted_path_may_have_spaces(project):
    project.user("mkdir 'my plans'; echo x > 'my plans/a.md'")
    project.session.user_input('Delete "my plans"')
    assert not project.verdict("rm -rf 'my plans'").stops


def test_a_request_does_not_excuse_a_protected_place(project):
    project.session.user_input("Delete .git and ~/.bashrc")
    assert project.verdict("rm -rf .git").stops and project.verdict("rm ~/.bashrc").stops
