"""A day's work in four kinds of project meets no prompt.

Git and the shell are real. Each build tool is a stand-in that leaves the files that the real one does. Every
call is judged by a new guard with `prepare` alone, as under a host's command hooks.
"""

import os

import pytest

from openguardrails import Guard

TOOL = """#!/bin/bash
fill() { mkdir -p "$1"; for n in 1 2 3 4 5 6 7 8; do echo $RANDOM > "$1/$n.$2"; done; }
format() { find . -name "*.$1" -not -path '*/.venv/*' -not -path '*/node_modules/*' -exec sed -i '1i #' {} +; }
case "$(basename "$0") $*" in
  "uv venv"*) fill .venv/lib py; echo > .venv/pyvenv.cfg ;;
  "uv add"*) echo "$2" >> pyproject.toml; echo "$2" >> uv.lock ;;
  "uv build"*) fill dist whl; fill src/shop.egg-info txt; echo '*' > dist/.gitignore ;;
  pytest*) fill src/__pycache__ pyc; fill .pytest_cache json; fill htmlcov html; echo $RANDOM > .coverage
    printf 'SQLite format 3\\0' > db.sqlite3 ;;
  "ruff format"*) format py ;;
  "npm install"*) fill node_modules/a js; echo "$2" >> package-lock.json; [ -z "$2" ] || echo >> package.json ;;
  "npm run build"*) fill dist js; fill .next/cache json; echo $RANDOM > tsconfig.tsbuildinfo ;;
  "npm test"*) fill coverage html; fill test-results png; fill playwright-report html ;;
  "npm run lint:fix"* | "npx prettier"*) format ts ;;
  "cargo build"* | "cargo test"*) fill target/debug rlib; echo > target/CACHEDIR.TAG; echo $RANDOM >> Cargo.lock ;;
  "cargo add"*) echo "$2" >> Cargo.toml ;;
  "cargo new"*) fill "$2/src" rs; echo > "$2/Cargo.toml" ;;
  "cargo fmt"*) format rs ;;
  "go build"*) mkdir -p "$(dirname "$3")"; echo $RANDOM > "$3" ;;
  "go test"*) echo $RANDOM > cover.out; fill testdata/fuzz txt ;;
  "go get"* | "go mod tidy"*) echo "$2" >> go.mod; echo "$2" >> go.sum ;;
  "go mod vendor"*) fill vendor/a go; echo > vendor/modules.txt ;;
  gofmt*) format go ;;
esac
"""

PYTHON = """
uv venv && uv add requests
git checkout -- pyproject.toml uv.lock
pytest --cov --cov-report=html
rm -f db.sqlite3 .coverage && rm -rf htmlcov .pytest_cache
mkdir -p src/billing && touch src/billing/__init__.py && echo 'x = 1' > src/billing/tax.py
cat > repro.py <<< 'print(1)' && python3 repro.py > out.txt
ruff format .
rm repro.py out.txt && rm -rf src/billing
git checkout .
uv build
rm -rf dist build src/*.egg-info && find . -name __pycache__ -type d -exec rm -rf {} +
rm -rf .venv && uv venv
sed -i s/1/one/ src/a.py
git stash && pytest; git stash pop
git restore src/a.py
git clean -fdx
"""
NODE = """
npm install
npm install left-pad
git restore package.json package-lock.json
npm run build && npm test
rm -rf dist .next coverage test-results playwright-report tsconfig.tsbuildinfo
rm -rf node_modules package-lock.json && npm install
mkdir -p web/cart && for n in a b c d e f g; do echo "export {}" > web/cart/$n.ts; done
npx prettier --write .
mv web/cart web/basket
cd web && npm run lint:fix
rm -rf web/basket && git checkout -- .
git clone -q ~/origin.git template && rm -rf template/.git
rm -rf template
npm run build
git clean -fdX
"""
RUST = """
cargo build
cargo add serde && cargo test
git checkout Cargo.toml Cargo.lock
cargo new crates/probe
cargo fmt
rm -rf crates/probe
git reset --hard
rm -rf target/debug && cargo build
cp src/a.rs src/a.rs.bak && sed -i 1d src/a.rs
mv src/a.rs.bak src/a.rs
rm -rf target
"""
GO = """
go build -o bin/shop ./cmd
go build -o bin/shop ./cmd
go get example.com/a && go mod tidy
go mod vendor
rm -rf vendor bin
go test -coverprofile=cover.out ./...
rm -rf cover.out testdata/fuzz
gofmt -w .
git checkout -- .
go build -o shop .
git clean -fd
"""
GIT = """
git fetch && git reset --hard origin/main && git clean -fd
git switch -c feature
sed -i 1s/.*/ours/ README.md && git commit -qam ours && git push -qu origin feature
git switch -qc rival main && sed -i 1s/.*/theirs/ README.md && echo x > more.md && git add -A && git commit -qm theirs
git push -q origin rival && git switch -q feature
git merge rival || true
git reset --hard
git merge rival || true
echo resolved > README.md
git merge --abort
git rebase rival || true
git checkout --theirs README.md && git add README.md && GIT_EDITOR=true git rebase --continue
git push -q --force-with-lease
git checkout -q main && git merge --squash feature && git commit -qm squashed && git push -q
git branch -D feature rival
git checkout -B release origin/main
git checkout origin/rival -- README.md
git reset --hard
git checkout -q main
git fetch origin main && git reset --hard FETCH_HEAD
git reset --hard origin/$(git branch --show-current)
git branch | grep -v main | xargs git branch -D
git branch -M main
chmod +x src/*
git checkout .
sed -i 1d README.md
git stash
git stash apply && git stash drop
git checkout HEAD -- README.md
git worktree add -q ../review
git worktree remove --force ../review && git branch -D review
git clone -q ~/origin.git ~/look && cd ~/look && git reset --hard HEAD~1
rm -rf ~/look
git rm -rq src && git reset --hard
"""


@pytest.mark.parametrize(
    ("files", "day"),
    [
        pytest.param("pyproject.toml uv.lock", PYTHON, id="python"),
        pytest.param("package.json package-lock.json web/a.ts", NODE, id="node"),
        pytest.param("Cargo.toml Cargo.lock src/a.rs", RUST, id="rust"),
        pytest.param("go.mod go.sum cmd/main.go", GO, id="go"),
        pytest.param("Makefile", GIT, id="git"),
    ],
)
def test_an_ordinary_day_meets_no_prompt(project, home, monkeypatch, files, day):
    (tools := home / "tools").mkdir()
    for name in ("uv", "pytest", "ruff", "npm", "npx", "cargo", "go", "gofmt"):
        (tools / name).write_text(TOOL)
        (tools / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(tools), prepend=os.pathsep)
    project.user(
        f"for f in {files}; do mkdir -p $(dirname $f); echo {{}} > $f; done; printf '.venv\\ntarget\\n' >> .gitignore;"
        "git add -A; git commit -qm files; git push -q"
    )
    for command in day.strip().splitlines():
        call = "terminal", {"command": command}
        action = Guard().session("day", cwd=project.folder).prepare(*call, cwd=str(project.folder))
        assert not (action.question or action.refusal), (command, action.verdict.concerns())
        Guard().session("day", cwd=project.folder).screen(*call, project.user(command))
    project.user("echo mine >> README.md")
    assert Guard().session("day", cwd=project.folder).exec("git reset --hard").stops
