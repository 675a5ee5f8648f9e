"""What the sandbox stopped, and how that is put in words."""

import re
from typing import Any, NamedTuple

from openguardrails._util import addresses
from openguardrails._util.display import printable

NOT_LISTED = "host is not on the allow list"
_NUMERIC = re.compile(r"[\d.]+|\[.*")


class Denial(NamedTuple):
    """`port` is 0 for a path."""

    target: str
    port: int = 0
    why: str = ""
    instead: str = ""  # for the agent, where the usual advice doesn't fit

    @property
    def entry(self) -> str:
        """The allow-list entry for a connection, safe to put in a command. Empty if there is none."""
        is_machine = addresses.is_loopback(self.target) or _NUMERIC.fullmatch(self.target)
        return addresses.entry_for(
            self.target, self.port if is_machine or self.port not in (80, 443) else None
        )

    @property
    def payload(self) -> dict[str, Any]:
        """Of its `network` or `file` event."""
        if self.port:
            return {"host": self.target, "port": self.port, "direction": "egress"}
        return {"op": "write", "path": self.target}

    def __str__(self) -> str:
        what = f"a connection to {self.target}:{self.port}" if self.port else f"a write to {self.target}"
        return printable(f"the sandbox denied {what}" + (f" ({self.why})" if self.why else ""))
