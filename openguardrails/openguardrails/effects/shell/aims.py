"""The variables that can aim a program at another server, account or project."""

import re
from functools import lru_cache

from openguardrails.effects.marks import UNKNOWN, shown
from openguardrails.effects.shell.process import Process

_NAMES_A_TARGET = re.compile(
    r"(?:^|_|^PG|^KUBE)(?:HOST(?:NAME|ADDR)?|PORT|URL|URI|DSN|ADDR(?:ESS)?|ENDPOINT|SERVER|SERVICE|DATABASE|DB"
    r"|PROFILE|CONTEXT|CONFIG|SETTINGS|WORKSPACE|PROJECT|REGION|NAMESPACE|CLUSTER|ACCOUNT|SUBSCRIPTION|STACK"
    r"|STAGE|ENV(?:IRONMENT)?|REPO(?:SITORY)?|REGISTRY|APP)(?:_ID|_NAME|_FILE|_MODULE)?$"
    r"|^TF_(?:VAR|CLI_ARGS)|^GIT_(?:DIR|WORK_TREE)$|^AWS_ACCESS_KEY_ID$|^COMPOSE_FILE$",
    re.IGNORECASE,
)
_NOT_TARGETS = ("PORT", "VIRTUAL_ENV", "CONDA_DEFAULT_ENV", "UV_PROJECT_ENVIRONMENT")


def aims_of(shell: Process) -> tuple[str, ...]:
    """Those that the agent has set for the next program, each as `NAME=value`."""
    if not shell.exported:
        return ()
    shell.machine.scan(len(shell.exported))
    aims = []
    for name in sorted(filter(_is_an_aim, shell.exported)):
        if value := shell.assigned(name):
            aims.append(shown(f"{name}={UNKNOWN if name in shell.alternatives else value[0]}"))
    return tuple(aims)


@lru_cache(maxsize=1024)
def _is_an_aim(name: str) -> bool:
    return bool(_NAMES_A_TARGET.search(name)) and name not in _NOT_TARGETS
