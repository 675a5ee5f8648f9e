"""Delivers the announcements on its standard input, one a line, and records how each went.

No error's own text is recorded, since it may quote the address.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from openguardrails._util import addresses
from openguardrails._util.json_text import loads
from openguardrails.agent.notify import messages
from openguardrails.agent.notify.messages import Message
from openguardrails.agent.trail import Trail
from openguardrails.contract import limits
from openguardrails.contract.errors import missing_extra
from openguardrails.policy.oversight import is_webhook

_AT_ONCE = 8


class _Undelivered(Exception):
    def __init__(self, why: str, *, may_retry: bool = False) -> None:
        self.why, self.may_retry = why, may_retry  # only if the receiver surely didn't take it


def _post(address: str, message: Message) -> None:
    is_local = addresses.is_loopback(addresses.split(address)[0])
    direct = httpx.HTTPTransport() if is_local else None  # else it would go through HTTP_PROXY
    try:
        with (
            httpx.Client(transport=direct, timeout=limits.NOTIFY_SECONDS) as client,
            client.stream("POST", address, json=messages.for_webhook(message)) as response,
        ):
            status = response.status_code
    except (httpx.ConnectError, httpx.ConnectTimeout):
        raise _Undelivered("it can't be reached", may_retry=True) from None
    except httpx.TimeoutException:
        raise _Undelivered(f"it gave no answer in {limits.NOTIFY_SECONDS} seconds") from None
    if not 200 <= status < 300:
        raise _Undelivered(f"it answered with status {status}", may_retry=status in (429, 502, 503))


def _through_apprise(address: str, message: Message) -> None:
    try:
        import apprise
    except ImportError:
        raise _Undelivered(f"it needs {missing_extra('notify')}") from None
    services = apprise.Apprise()
    if not services.add(address):
        raise _Undelivered("Apprise doesn't understand the address")
    text = apprise.NotifyFormat.TEXT
    if not services.notify(messages.body(message), messages.title(message), body_format=text):
        raise _Undelivered("Apprise could not deliver it")


def _deliver(number: int, address: str, message: Message, trail: Trail | None) -> None:
    def record(outcome: str, **fields: str) -> None:
        if trail:
            trail.note("notify", outcome, hold_id=message["id"], receiver=number, **fields)

    for pause in (*limits.NOTIFY_PAUSES, None):
        try:
            (_post if is_webhook(address) else _through_apprise)(address, message)
        except _Undelivered as failure:
            record("undelivered", why=failure.why)
            if pause and failure.may_retry:
                time.sleep(pause)
                continue
        except Exception as error:
            record("undelivered", why=f"it failed with {type(error).__name__}")
        else:
            record("delivered")
        return


def main() -> None:
    # One for each receiver, so that a dead one keeps no other waiting.
    queues: dict[str, ThreadPoolExecutor] = {}
    for line in sys.stdin.buffer:
        if line.endswith(b"\n"):  # else it was cut short, and has gone to another courier
            errand = loads(line)
            trail = Trail.from_json(errand["trail"]) if errand["trail"] else None
            for number, address in enumerate(errand["addresses"], 1):
                queue = queues.setdefault(address, ThreadPoolExecutor(_AT_ONCE))
                queue.submit(_deliver, number, address, errand["message"], trail)
    for queue in queues.values():
        queue.shutdown()


if __name__ == "__main__":
    main()
