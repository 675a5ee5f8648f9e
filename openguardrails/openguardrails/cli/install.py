"""`ogr install`, `ogr uninstall` and `ogr doctor`."""

import sys
from collections.abc import Mapping
from pathlib import Path

import click

from openguardrails.adapters.hooks import checks, installing
from openguardrails.adapters.hooks.hosts import HOSTS
from openguardrails.cli.common import json_option, print_json, say
from openguardrails.contract.errors import OGRError
from openguardrails.effects.hosts import catalog
from openguardrails.oversight.policy_checks import Check
from openguardrails_instrumentation_hermes import installation as hermes

_HERMES = "hermes"
_hosts_argument = click.argument("hosts", nargs=-1, type=click.Choice([*HOSTS, _HERMES]))
_managed_option = click.option("--managed", is_flag=True, help="The settings for every user of this machine.")
_python_option = click.option(
    "--python", type=click.Path(path_type=Path), help="The Python of Hermes' environment."
)


@click.command()
@_hosts_argument
@_managed_option
@click.option("--yes", "-y", is_flag=True, help="Guard every agent that is found, without asking.")
@click.option("--source", help="For Hermes: a path or git URL to install; by default, this copy.")
@click.option(
    "--extra",
    "extras",
    multiple=True,
    type=click.Choice(["notify", "redis", "otel", "opa"]),
    help="For Hermes: install this too.",
)
@click.option(
    "--with", "packages", multiple=True, metavar="REQUIREMENT", help="For Hermes: a vendor's detector."
)
@_python_option
def install(
    hosts: tuple[str, ...],
    managed: bool,
    yes: bool,
    source: str | None,
    extras: tuple[str, ...],
    packages: tuple[str, ...],
    python: Path | None,
) -> None:
    """Guard these agents. With none named, offer those that are on this machine."""
    _refuse_managed_hermes(hosts, managed)
    if (source or extras or packages) and _HERMES not in hosts:
        raise click.UsageError(
            "--source, --extra and --with are for `ogr install hermes`. "
            "The other agents use the packages that are installed beside `ogr`"
        )
    found: dict[str, list[Check]] = {}
    for host in hosts or _offer(_on_this_machine(python, with_hermes=not managed), yes=yes):
        try:
            if host == _HERMES:
                notes = hermes.install(_find_hermes(python), packages, source=source, extras=extras)
            else:
                notes = installing.install(host, managed=managed)
            for note in notes:
                say(note)
            found[host] = _examine(host, python) if host == _HERMES else checks.after_install(host, managed)
        except OGRError as error:
            found[host] = [(False, str(error))]
    _report(found)


@click.command()
@_hosts_argument
@_managed_option
def uninstall(hosts: tuple[str, ...], managed: bool) -> None:
    """Take the guard out of these agents, or out of all. Your policy, audit trail and copies stay."""
    _refuse_managed_hermes(hosts, managed)
    notes, failures = [], []
    for host in hosts or [*HOSTS, *([] if managed else [_HERMES])]:
        try:
            if hermes.uninstall() if host == _HERMES else installing.uninstall(host, managed=managed):
                notes.append(f"{_title(host)}: removed. Restart it if it is running.")
            if host != _HERMES and installing.has_hooks(host, managed=not managed):
                how = f"ogr uninstall {host}" if managed else f"sudo ogr uninstall {host} --managed"
                whose = "your own settings" if managed else "the machine's settings"
                notes.append(f"{_title(host)} is still guarded by {whose}. To remove that too: {how}")
        except OGRError as error:  # the other agents need not wait for this one
            failures.append(str(error))
    for note in notes or ([] if failures else ["Nothing to remove."]):
        say(note)
    if failures:
        raise OGRError("\n".join(dict.fromkeys(failures)))


@click.command()
@_hosts_argument
@_python_option
@click.option("--policy", metavar="FILE|PRESET", help="The policy to try, in place of OGR_POLICY.")
@json_option
def doctor(hosts: tuple[str, ...], python: Path | None, policy: str | None, as_json: bool) -> None:
    """Prove that each guarded agent really loads the guard, and that it really blocks."""
    guarded = [host for host in HOSTS if installing.is_installed(host)]
    guarded += [_HERMES] if hermes.is_installed() else []
    chosen = hosts or ([_HERMES] if python else guarded or _on_this_machine(None))
    _report({host: _examine(host, python, policy) for host in chosen}, as_json=as_json)


def _refuse_managed_hermes(hosts: tuple[str, ...], managed: bool) -> None:
    if managed and _HERMES in hosts:
        raise click.UsageError("Hermes has no settings for every user; leave out --managed")


def _title(host: str) -> str:
    return catalog.profiles()[host]["title"]


def _on_this_machine(python: Path | None, *, with_hermes: bool = True) -> list[str]:
    found = [host for host in HOSTS if installing.is_on_this_machine(host)]
    found += [_HERMES] if with_hermes and hermes.find(python) else []
    if not found:
        raise OGRError(f"no agent was found. Name one: ogr install {'|'.join([*HOSTS, _HERMES])}")
    return found


def _offer(hosts: list[str], *, yes: bool) -> list[str]:
    try:
        return [host for host in hosts if yes or click.confirm(f"Guard {_title(host)}?", default=True)]
    except click.Abort:
        raise OGRError(f"nothing was changed. To go on unasked: ogr install {' '.join(hosts)}") from None


def _find_hermes(python: Path | None) -> hermes.Hermes:
    if found := hermes.find(python):
        return found
    raise OGRError("Hermes was not found; give the Python of its environment with --python")


def _examine(host: str, python: Path | None, policy: str | None = None) -> list[Check]:
    return (
        hermes.check(_find_hermes(python), policy) if host == _HERMES else list(checks.examine(host, policy))
    )


def _report(found: Mapping[str, list[Check]], *, as_json: bool = False) -> None:
    rows = [{"host": host, "ok": ok, "check": text} for host in found for ok, text in found[host]]
    healthy = all(row["ok"] for row in rows)
    if as_json:
        print_json({"ok": healthy, "checks": rows})
    else:
        _say_checks(found)
    sys.exit(int(not healthy))


def _say_checks(found: Mapping[str, list[Check]]) -> None:
    hosts_by_check: dict[Check, list[str]] = {}  # what they share, such as the policy, is said once
    for host in found:
        for check in found[host]:
            hosts_by_check.setdefault(check, []).append(host)
    for (ok, text), hosts in hosts_by_check.items():
        where = "" if len(hosts) == len(found) else f"{', '.join(hosts)}: "
        say(f"{'ok  ' if ok else 'FAIL'}  {where}{text}")
