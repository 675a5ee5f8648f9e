"""An `allow` entry for `dropdb shop` is none for `PGHOST=db1 dropdb shop`, nor the other way round."""

import re

from openguardrails import GuardEvent
from openguardrails.detectors import UNKNOWN_PART, Effect, addresses, matches

_ON_THIS_MACHINE = ("configure", "privilege", "kill", "discard", "wreck")
# These programs heed only variables that begin so. Any other program may heed any variable.
_HEEDED = {
    "git": ("GIT_",),
    **dict.fromkeys(("gh", "glab"), ("GIT", "GH_", "GL")),
    **dict.fromkeys(("psql", "dropdb", "dropuser", "pg_restore"), ("PG", "LOADED_")),
    **dict.fromkeys(("docker", "docker-compose", "podman"), ("DOCKER_", "COMPOSE_", "CONTAINER_", "LOADED_")),
    **dict.fromkeys(("kubectl", "helm"), ("KUBE", "HELM_", "AWS_", "LOADED_")),
    "aws": ("AWS_", "LOADED_"),
}
_LOCAL = re.compile(
    r"[^=]*=(?:|dev|development|test|testing|local|0\.0\.0\.0|::1|(?:sqlite|file|unix):.*)|PGHOST=/[^,]*",
    re.IGNORECASE,
)
_LOGIN = re.compile(r"(?<=://)[^/@]*@")
_ANOTHER_HOST = re.compile(rf"{UNKNOWN_PART}|,|[?&]host", re.IGNORECASE)


def live(effect: Effect, ev: GuardEvent) -> list[str]:
    """The variables, as `NAME=value`, that may point the effect's command at something live."""
    if effect.place or effect.kind in _ON_THIS_MACHINE or not effect.argv:
        return []
    starts = _HEEDED.get(effect.argv[0], ("",))
    aims = {aim for run in runs_of(effect, ev) for aim in run.aims}
    return sorted(aim for aim in aims if aim.startswith(starts) and not _is_local(aim))


def fit(settings: list[str], effect: Effect, ev: GuardEvent) -> bool:
    """Whether the command has each of an entry's variables, and no other live one."""
    patterns = [re.sub(r"(?<==)(?:~|\$HOME)(?=/)", lambda _: ev.places.home, one) for one in settings]

    def covers(pattern: str, aim: str) -> bool:
        return UNKNOWN_PART not in pattern and matches(pattern, aim)

    return all(any(covers(pattern, aim) for pattern in patterns) for aim in live(effect, ev)) and all(
        any(covers(pattern, aim) for aim in run.aims) for pattern in patterns for run in runs_of(effect, ev)
    )


def as_entry(aim: str) -> str:
    """A password is never stored, so any will do."""
    return _LOGIN.sub(lambda login: login[0].replace(UNKNOWN_PART, "**"), aim)


def runs_of(effect: Effect, ev: GuardEvent) -> list[Effect]:
    return [run for run in ev.effects if run.kind == "exec" and run.argv == effect.argv]


def _is_local(aim: str) -> bool:
    address = _LOGIN.sub("", aim.partition("=")[2])
    if _ANOTHER_HOST.search(address):
        return False
    return bool(_LOCAL.fullmatch(aim)) or addresses.is_loopback(addresses.split(address)[0])
