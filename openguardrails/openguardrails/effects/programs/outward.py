"""An outward act from the shell has the same effects as the same act through an application's tool."""

from collections.abc import Iterable

from openguardrails.contract.effects import Family
from openguardrails.effects.shell.call import Call


def act(call: Call, family: Family, targets: Iterable[tuple[str, str]] = ()) -> None:
    """Record the act, and who or what it is aimed at. Each target comes after what it is, such as "to"."""
    call.machine.emit("act", family=family)
    for argument, target in targets:
        call.machine.step()
        if target:
            call.machine.emit("act", target, family=family, argument=argument)


def post(call: Call, family: Family, host: str, data: str) -> None:
    """Record what an act carries to a service where the user has an account."""
    if data:
        call.machine.emit("send", host, address=host, data=data, family=family)
