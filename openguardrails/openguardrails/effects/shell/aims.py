"""The variables that can aim a program at another server, account or project."""

import posixpath
import re
from functools import lru_cache

from openguardrails._util.lazy import lazy_regex
from openguardrails.contract.effects import UNKNOWN_PART, Origin
from openguardrails.effects.marks import shown
from openguardrails.effects.shell.process import Process

_NAMES_A_TARGET = re.compile(
    r"(?:^|_|^PG|^KUBE)(?:HOST(?:NAME|ADDR)?|PORT|URL|URI|DSN|ADDR(?:ESS)?|ENDPOINT|SERVER|SERVICE|DATABASE|DB"
    r"|PROFILE|CONTEXT|CONFIG|SETTINGS|WORKSPACE|PROJECT|REGION|NAMESPACE|CLUSTER|ACCOUNT|SUBSCRIPTION|STACK"
    r"|STAGE|ENV(?:IRONMENT)?|REPO(?:SITORY)?|REGISTRY)(?:_ID|_NAME|_?FILE|_MODULE)?$"
    r"|^TF_(?:VAR|CLI_ARGS)|^GIT_(?:DIR|WORK_TREE)$|^AWS_ACCESS_KEY_ID$|^COMPOSE_FILE$|^(?:HEROKU|FLY)_APP$",
    re.IGNORECASE,
)
_NOT_TARGETS = ("PORT", "VIRTUAL_ENV", "CONDA_DEFAULT_ENV", "UV_PROJECT_ENVIRONMENT")
_USUAL_ENV_FILE = re.compile(r"\.env(?:rc|(?:\.(?:local|dev|development|test))*)")
_ENV_FILE = re.compile(r"\.env\b")
_SET_IN_CODE = lazy_regex(
    r"""(?:[({\[,]\s*['"]?|env\.)(?P<name>[A-Z]\w{1,60})['"]?[]}]?\s*(?:=>|=(?!=)|:)"""  # a key or a keyword
    r"""|(?:putenv|setdefault)\(['"](?P<argument>[A-Z]\w{1,60})['"],"""
)
_LITERAL = lazy_regex(r"""\s*(['"])([^'"\\\n$#{]{0,300})\1[ \t]*(?:[,;)}\n]|$)""")


def aims_of(shell: Process) -> tuple[str, ...]:
    """Those that the agent has set for the next program: `NAME=value` for each value that one may have."""
    if not shell.exported:
        return shell.aims_in_code
    machine, aims = shell.machine, list(shell.aims_in_code)
    machine.scan(len(shell.exported))
    for name in sorted(filter(_is_an_aim, shell.exported)):
        for value in filter(None, [shell.assigned(name), *shell.alternatives.get(name, ())]):
            is_inherited = len(value[0]) == 1 and machine.marks.origins(value[0]) == (
                Origin("variable", name),
            )
            if not is_inherited:
                aims.append(shown(f"{name}={value[0]}"))
    return tuple(aims)


@lru_cache(maxsize=8)
def aims_in(code: str) -> tuple[str, ...]:
    """Those that code in any language may set, as `os.environ["PGHOST"] = "db1"` or `{PGHOST: host}` does."""
    aims = set()
    for found in _SET_IN_CODE.finditer(code) if "env" in code.lower() else ():
        if _is_an_aim(name := found["name"] or found["argument"]):
            literal = _LITERAL.match(code, found.end())
            aims.add(f"{name}={shown(literal[2]) if literal else UNKNOWN_PART}")
    return tuple(sorted(aims))


def note_env_file(shell: Process, path: str) -> None:
    """We don't read what a file such as `.env.prod` sets, so its name stands for that."""
    name = posixpath.basename(path)
    if _ENV_FILE.search(name) and not _USUAL_ENV_FILE.fullmatch(name):
        shell.assign("LOADED_ENV_FILE", [path])
        shell.exported.add("LOADED_ENV_FILE")


@lru_cache(maxsize=1024)
def _is_an_aim(name: str) -> bool:
    return bool(_NAMES_A_TARGET.search(name)) and name not in _NOT_TARGETS
