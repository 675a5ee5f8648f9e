"""Tell a command about the limits of the sandbox that it meets without any denial."""

import re
from collections.abc import Collection, Sequence

_VARIABLE = re.compile(r"\$\{?(\w+)")
_LOOPBACK = re.compile(r"\b(?:localhost|127\.0\.0\.1)\b")


def always(argv: Sequence[str], withheld: Collection[str]) -> str:
    used = sorted({name for word in argv for name in _VARIABLE.findall(word) if name in withheld})
    return "".join(
        f"\nOpenGuardrails: the sandbox withholds ${name}, as it may be a secret. "
        "The user can list it in sandbox.pass_env.\n"
        for name in used
    )


def on_failure(argv: Sequence[str]) -> str:
    if not any(map(_LOOPBACK.search, argv)):
        return ""
    return (
        "\nOpenGuardrails: each sandboxed command has its own localhost. Start a server and its client in one "
        'command. An allowed server of the user\'s is reached through the proxy, as with curl --noproxy "".\n'
    )
