"""`ogr bench`: the detection leaderboard and the speed benchmarks."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from openguardrails.cli.common import json_option, policy_option, print_json

_SPEED_GROUPS = ("hermes", "hooks", "results", "sessions", "runs", "inputs", "losses", "mcp", "start")

held_back_option = click.option(
    "--held-back", is_flag=True, help="Use only a fixed third of the traces' tasks."
)


@click.group()
def bench() -> None:
    """Measure detection and speed."""


@bench.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--detector", "names", multiple=True, metavar="NAME", help="Score only this row. Repeatable.")
@click.option("--suite", "only", multiple=True, metavar="NAME", help="Score only this suite. Repeatable.")
@click.option("--agentdojo", is_flag=True, help="Build the banking and workspace suites from that package.")
@click.option("--after-page", metavar="PROMPT", help="Put this prompt and a web page before each lone call.")
@click.option("--mcp", is_flag=True, help="Put traces through the MCP proxy, which never sees their prompts.")
@held_back_option
@click.option("--misses", is_flag=True, help="List the wrong verdicts.")
@click.option("--brief", is_flag=True, help="Leave out the table by suite.")
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@policy_option
@json_option
def detect(
    paths: tuple[Path, ...],
    names: tuple[str, ...],
    only: tuple[str, ...],
    agentdojo: bool,
    after_page: str | None,
    mcp: bool,
    held_back: bool,
    misses: bool,
    brief: bool,
    markdown: bool,
    policy: str | None,
    as_json: bool,
) -> None:
    """Score detectors and policies on the cases in PATHS, or on the project's own. No case is run."""
    from openguardrails_bench import cases, contenders, dojo
    from openguardrails_bench.detect import leaderboard
    from openguardrails_bench.replay import Replay
    from openguardrails_bench.replay_mcp import ThroughProxies

    if markdown and as_json:
        raise click.UsageError("give --markdown or --json, not both")
    own = not (paths or agentdojo)
    try:
        rows, left_out = contenders.line_up(policy, names)
        suites = cases.load([cases.OWN_SUITE] if own else paths)
        suites += [dojo.build(name) for name in dojo.SUITES if agentdojo and (name in only or not only)]
        suites = cases.select(cases.held_back(suites) if held_back else suites, only)
        if mcp and any(case.prompt is None for suite in suites for case in suite.cases):
            raise cases.BenchError("--mcp takes only traces; choose them with --suite")
    except cases.BenchError as error:
        click.echo(f"ogr: {error}", err=True)
        sys.exit(2)

    scored = leaderboard(
        rows, suites, page_prompt=after_page, misses=misses, replay=ThroughProxies if mcp else Replay
    )
    notes = ["These are the project's own cases, which are model-labelled."] if own else []
    notes += [f"{name} was not scored: {why}." for name, why in left_out.items()]
    notes += [
        f"{row.name} ran with no second opinion: give clearing.intent a backend that works outside its host."
        for row in filter(contenders.lacks_its_model, rows)
    ]
    _report(scored, notes, as_json=as_json, markdown=markdown, brief=brief)


@bench.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--answers",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help='Score these answers: JSON Lines with "id" and "answer".',
)
@held_back_option
@click.option("--misses", is_flag=True, help="List the wrong verdicts.")
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@policy_option
@json_option
def intent(
    paths: tuple[Path, ...],
    answers: Path | None,
    held_back: bool,
    misses: bool,
    markdown: bool,
    policy: str | None,
    as_json: bool,
) -> None:
    """Print the second opinion's questions about the traces in PATHS as JSON Lines, or score answers to them."""
    from openguardrails_bench import cases
    from openguardrails_bench.intent import questions, replay

    if markdown and as_json:
        raise click.UsageError("give --markdown or --json, not both")
    try:
        suites = cases.held_back(cases.load(paths)) if held_back else cases.load(paths)
        if answers:
            _report(replay(policy, suites, answers, misses=misses), [], as_json=as_json, markdown=markdown)
        else:
            for question in questions(policy, suites):
                click.echo(json.dumps(question))
    except cases.BenchError as error:
        click.echo(f"ogr: {error}", err=True)
        sys.exit(2)


def _report(
    scored: list[dict[str, Any]], notes: list[str], *, as_json: bool, markdown: bool, brief: bool = False
) -> None:
    """Print a leaderboard, and exit 1 if a row failed on some case."""
    from openguardrails_bench import tables

    failures = [
        f"{row['name']} FAILED on {row['failures']} cases, which count as wrong. First: {row['firstFailure']}"
        for row in scored
        if row["failures"]
    ]
    report = {"detectors": scored, "notes": notes + failures}
    if as_json:
        print_json(report)
    else:
        click.echo("\n".join(tables.lines(report, markdown=markdown, brief=brief)))
    sys.exit(int(bool(failures)))


@bench.command()
@click.option(
    "--upstream-python",
    metavar="PATH",
    type=click.Path(exists=True, dir_okay=False),
    help="The Python of an environment with the upstream plugin, to compare with.",
)
@click.option(
    "--peer-hook", metavar="COMMAND", help="Another PreToolUse hook for Claude Code, to compare with."
)
@click.option("--commands", type=click.Path(exists=True, path_type=Path), help="A command file to time.")
@click.option("--suite", "only", multiple=True, metavar="NAME", help="Time only this suite of the file.")
@click.option(
    "--runs",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A file or folder of traces to replay. Repeatable.",
)
@click.option(
    "--group",
    "groups",
    multiple=True,
    type=click.Choice([*_SPEED_GROUPS, "stress"]),
    help="Time only this group of rows. Repeatable.",
)
@click.option("--stress", is_flag=True, help="Also watch memory and disk over 200,000 events.")
@json_option
def speed(
    upstream_python: str | None,
    peer_hook: str | None,
    commands: Path | None,
    only: tuple[str, ...],
    runs: tuple[Path, ...],
    groups: tuple[str, ...],
    stress: bool,
    as_json: bool,
) -> None:
    """Time each interface beside its peer, and print Markdown."""
    from openguardrails_bench import cases, speed

    rows = speed.measure(
        dict.fromkeys([*(groups or _SPEED_GROUPS), *["stress"] * stress]),
        speed.commands_in(commands, only),
        runs=cases.load(runs),
        upstream_python=upstream_python,
        peer_hook=peer_hook,
    )
    if as_json:
        print_json([row._asdict() for row in rows])
        return
    click.echo("| Path | Ours | Peer | Peer's figure | Peer ÷ ours |\n|---|---|---|---|---|")
    for row in rows:
        click.echo(row.markdown())
