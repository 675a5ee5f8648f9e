"""Some hosts run a model's calls at once. A script could then be judged before another call has written it."""

import time
from collections.abc import Callable

from openguardrails._util.globs import within
from openguardrails.agent.actions import Action
from openguardrails.contract.verdicts import Finding
from openguardrails.state import Store, entries

FORMAT_VERSION = 1
RULE = "script-being-written"
_SECONDS = 10  # the calls of one batch arrive within this. A call that the host refuses never reports its end
_Writes = dict[str, tuple[str, float]]  # by path: the call that writes it, and when that was judged


class OpenWrites:
    """The files that a session's calls are about to write."""

    def __init__(self, store: Store, session_id: str) -> None:
        self._store, self._key = store, f"open-writes:{session_id}"

    def objection(self, action: Action) -> Finding | None:
        scripts = [e.target for e in action.effects if e.kind in ("script", "recipes") or e.how == "run"]
        written = _recent(self._store.get(self._key)) if scripts else {}
        for script in scripts:
            if any(within(script, path) for path in written):
                why = f"Runs {script} while another call is writing it, so it can't be checked yet"
                safer = "Run it again, by itself, after that call has returned."
                return Finding(RULE, "block", "security.malicious_command", why, safer=safer)
        return None

    def add(self, call: str, action: Action) -> None:
        writes = [e for e in action.effects if e.kind == "write" and e.how != "make_folder"]
        if new := {effect.target: (call, time.time()) for effect in writes if effect.target.startswith("/")}:
            self._change(lambda known: known | new)

    def remove(self, call: str) -> None:
        if self._store.get(self._key):
            self._change(lambda known: {path: write for path, write in known.items() if write[0] != call})

    def _change(self, change: Callable[[_Writes], _Writes]) -> None:
        def changed(stored: bytes | None) -> bytes | None:
            writes = change(_recent(stored))
            return entries.encode({"writes": list(writes.items())}, FORMAT_VERSION) if writes else None

        self._store.update(self._key, changed, _SECONDS)


def _recent(stored: bytes | None) -> _Writes:
    writes = entries.decode(stored, FORMAT_VERSION).get("writes", [])
    return {path: (call, judged) for path, (call, judged) in writes if time.time() - judged < _SECONDS}
