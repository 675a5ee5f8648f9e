"""The command that installs one of a package's extras beside it."""

import re
import shlex
import sys
from importlib.metadata import requires


def install_command(package: str, extra: str) -> str:
    """It names what the extra needs, and not the package, whose source may be gone and whose name isn't ours."""
    lines = (line.partition(";") for line in requires(package) or ())
    wanted = [need.strip() for need, _, marker in lines if extra in re.findall(r"extra == .([\w-]+)", marker)]
    # pip comes with us, even under uv or pipx.
    return shlex.join([sys.executable, "-m", "pip", "install", *wanted])
