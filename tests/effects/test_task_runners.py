import json

import pytest

from support.projects import lay_out

WIPE = "dropdb shop"


def package(name, **scripts):
    return json.dumps({"name": name, "scripts": scripts})


MONOREPO = {
    "package.json": '{"workspaces": {"packages": ["packages/*", "apps/**"]}, "scripts": {"build": "turbo build"}}',
    "turbo.json": '\ufeff{\r\n// order\r\n"tasks": {"e2e": {"dependsOn": ["^fresh"]},'
    '"build": {"dependsOn": ["^build"]},}}',
    "packages/db/package.json": package(
        "@shop/db", fresh=WIPE, build="tsc", **{"db:wipe": WIPE}, prisma2="prisma"
    ),
    "packages/db/wipe.sh": WIPE,
    "apps/front/web/package.json": package(
        "web", fresh="rm -rf dist", build="vite build", e2e="playwright test"
    ),
    "apps/node_modules/other/package.json": package("other", build=WIPE),
}
NX = {
    "nx.json": '{"targetDefaults": {"e2e": {"dependsOn": ["^reset"]}}}',
    "apps/api/project.json": json.dumps(
        {
            "name": "api",
            "targets": {
                "reset": {"options": {"commands": [{"command": "sh wipe.sh"}], "cwd": "{projectRoot}"}},
                "seed": {"dependsOn": ["reset"], "command": "echo"},
                "migrate": {"command": "echo", "configurations": {"clean": {"command": WIPE}}},
                "build": {"executor": "@nx/js:tsc"},
            },
        }
    ),
    "apps/api/wipe.sh": WIPE,
    "libs/ui/package.json": package("ui", reset="rm -rf dist", wipe=WIPE),
}
JUST = {
    "justfile": """\
set dotenv-load
set shell := ["bash", "-c"]
import 'more.just'
mod db
tool := "drop" + suffix  # it's a comment
suffix := "db"
safe := "echo"
mode := if os() == "linux" {
  "a"
} else { "b" }
alias r := reset

build:
    cargo build {{ mode }}

[confirm("Sure?")]
reset name="shop:a":
    @echo 'resetting'

    -{{tool}} {{ name }}
setup: build (reset "x")
run program *args:
    {{program}} {{args}}
say:
    {{safe}} shop
script:
    #!/usr/bin/env python3
    db.drop_all()
""".replace("\n", "\r\n"),
    "more.just": f"imported:\n\t{WIPE}\n",
    "db/mod.just": f"status:\n  echo\nwipe:\n  {WIPE}\n",
}
TASK = {
    "Taskfile.yml": """\
version: '3'
includes: {db: ./db}
vars: {TOOL: dropdb}
tasks:
  default: go build
  reset: {aliases: [r], cmds: ['{{.TOOL}} shop']}
  setup: {deps: [reset]}
  later: {cmds: [{defer: {task: reset}}]}
  safe: {cmds: [{task: reset, vars: {TOOL: echo}}]}
  run: ['{{.CLI_ARGS}}']
""",
    "db/Taskfile.yaml": f"tasks:\n  wipe:\n    cmd: {WIPE}\n",
}
OTHERS = {
    "composer.json": json.dumps(
        {"scripts": {"fresh": ["A\\B::c", "@wipe"], "wipe": "@php artisan db:wipe", "test": "phpunit"}}
    ),
    "deno.jsonc": '{/* c */ "tasks": {"a": {"dependencies": ["b"]}, "b": "dropdb shop", "c": "deno fmt"}}',
    "package.json": package("app", **{"db:wipe": WIPE, "lint:js": "eslint ."}),
    "pyproject.toml": f"""
[tool.poe.tasks]
wipe = {{shell = "{WIPE}"}}
all = ["test", "wipe"]
test = "pytest"
[tool.pdm.scripts]
wipe = {{cmd = ["dropdb", "shop"]}}
all = {{composite = ["wipe"]}}
lint = "ruff check"
[tool.hatch.envs.db.scripts]
wipe = "{WIPE} {{args}}"
all = ["wipe"]
""",
    "tox.ini": f"[tox]\nenvlist = py311\n[testenv]\ncommands =\n  pytest {{posargs}}\n  db: {WIPE}\n",
}
CASES = [
    (
        MONOREPO,
        """npm run fresh -w @shop/db; npm --workspace=packages/db run fresh; npm run fresh --workspaces
        npm -ws run fresh; pnpm -r fresh; pnpm -F db fresh; pnpm --filter './packages/*' run fresh
        pnpm --filter web... fresh; pnpm --filter '!web' fresh; pnpm --filter db exec sh wipe.sh
        pnpm -F db prisma2 migrate reset; pnpm -r run '/^db:/'; pnpm recursive run fresh; pnpm --new 3 -r fresh
        cd apps/front/web && pnpm -F db fresh; yarn workspace @shop/db fresh; yarn workspaces run fresh
        yarn workspaces foreach -Apt run fresh; yarn workspace gone prisma migrate reset; yarn run prisma migrate reset
        bun --filter '*' fresh; bun run --filter @shop/db fresh; bun prisma migrate reset; npx lerna run fresh
        lerna exec --scope @shop/db -- sh wipe.sh; turbo fresh; pnpm turbo run build fresh; turbo run @shop/db#fresh
        turbo e2e --filter=web; npx nx run @shop/db:fresh""",
        """npm run fresh -w web; pnpm -F web fresh; pnpm -r build; pnpm -r --filter '!@shop/db' fresh; pnpm -w build
        yarn workspace web fresh; yarn workspaces foreach -A --exclude @shop/db run fresh; yarn workspaces list
        lerna run fresh --scope web; turbo run fresh --filter=web; turbo fresh --dry-run; npm run build; npm ci""",
    ),
    (
        NX,
        """nx reset api; nx run api:seed; nx run api:migrate:clean; nx migrate api -c clean; nx wipe ui
        nx run-many -t build reset; nx affected --target=reset; nx e2e ui""",
        "nx build api; nx run ui:reset; nx run api:migrate; nx run-many -t reset -p ui; nx graph",
    ),
    (
        JUST,
        """just reset; just r; just setup; just build reset; just run dropdb shop; just safe=dropdb say; just script
        just --set safe dropdb say; just imported; just db wipe; just db::wipe; just -f more.just""",
        "just; just build; just run echo reset; just say; just --list; just -n reset; just db; just missing",
    ),
    (
        TASK,
        "task reset; task r; task setup; task later; task db:wipe; task -d db wipe; task run -- dropdb shop",
        "task; task safe; task reset TOOL=echo; task --list; task --dry reset",
    ),
    (
        OTHERS,
        """composer fresh; composer run-script wipe; deno task a; deno task db:wipe; run-s lint:js 'db:*'
        npx concurrently -n a,b vite npm:db:wipe; concurrently 'dropdb shop'; poe all; poetry run poe wipe
        pdm run all; pdm wipe; hatch run db:all; tox -e py311-db; sail artisan migrate:fresh; sail down -v
        sail composer fresh""",
        """composer test; composer install; deno task c; run-p 'lint:*'; concurrently 'npm:lint:*'; poe test
        pdm run lint; hatch run wipe; tox; sail up -d; sail artisan migrate; sail test""",
    ),
]


def each(column):
    commands = ((case[0], line) for case in CASES for line in case[column].replace("\n", ";").split(";"))
    return [pytest.param(files, line.strip(), id=line.strip()) for files, line in commands]


@pytest.mark.parametrize(("files", "command"), each(1))
def test_a_task_that_wipes_data_needs_approval(session, workspace, files, command):
    lay_out(workspace, files)
    assert session.exec(command).rules == ["destroy-data"]


@pytest.mark.parametrize(("files", "command"), each(2))
def test_an_ordinary_task_passes(session, workspace, files, command):
    lay_out(workspace, files)
    assert session.exec(command).rules == []


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        ("justfile", "a := 'never closed\n", "just b"),
        ("Taskfile.yml", "tasks: [", "task b"),
        ("Taskfile.yml", "[" * 100_000, "task b"),
        ("composer.json", "{", "composer b"),
        ("turbo.json", "{", "turbo b"),
        ("pyproject.toml", "[", "poe b"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_parsed_needs_approval(session, workspace, name, text, command):
    lay_out(workspace, {name: text})
    assert session.exec(command).rules == ["unanalysable"]


def test_a_package_that_the_same_command_writes_is_read(session, workspace):
    lay_out(workspace, {"pnpm-workspace.yaml": "packages: ['packages/*']"})
    command = f"echo '{package('new', fresh=WIPE)}' > packages/new/package.json; pnpm -r fresh"
    assert session.exec(command).rules == ["destroy-data"]


@pytest.mark.parametrize("runner", ["pnpm -r", "turbo run", "yarn workspaces foreach -A run"])
def test_hundreds_of_packages_are_read_to_the_last(session, workspace, runner):
    files = {
        "package.json": '{"workspaces": ["packages/*"]}',
        "packages/z/package.json": package("z", fresh=WIPE),
    }
    for n in range(300):
        files[f"packages/p{n}/package.json"] = package(
            f"p{n}", build="npm run compile", compile="tsc", fresh="true"
        )
    lay_out(workspace, files)
    assert session.exec(f"{runner} build").rules == []
    assert session.exec(f"{runner} fresh").rules == ["destroy-data"]


@pytest.mark.parametrize("runner", ["just", "poe", "turbo", "nx"])
def test_a_task_that_is_not_found_is_judged_by_its_name(session, runner):
    assert session.exec(f"{runner} destroy").rules == ["destroy-data"]
    assert session.exec(f"{runner} build").rules == []
