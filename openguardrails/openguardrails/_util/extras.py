"""The command that installs one of a package's extras beside it."""

import re
import shlex
import sys
from importlib.metadata import requires
from importlib.util import find_spec
from pathlib import Path


def install_command(package: str, extra: str) -> str:
    """It names what the extra needs, and not the package, whose source may be gone and whose name isn't ours."""
    lines = (line.partition(";") for line in requires(package) or ())
    wanted = [need.strip() for need, _, marker in lines if extra in re.findall(r"extra == .([\w-]+)", marker)]
    environment = Path(sys.prefix)
    if (environment / "pipx_metadata.json").exists():
        installer = ["pipx", "inject", "--force", environment.name]
    elif find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install"]
    else:  # uv leaves pip out of the environments that it makes, a tool's too
        installer = ["uv", "pip", "install", "--python", sys.executable]
    return shlex.join([*installer, *wanted])
