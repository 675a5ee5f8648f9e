"""An env file is an ordinary file while it holds only what its template and the session put there.

Before a call writes such a file, we note which call it is. When its result arrives, we keep a digest of the
file. After a change by anyone else, that digest no longer fits.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from openguardrails.agent.approvals import digest
from openguardrails.contract import limits
from openguardrails.contract.context import Analysis, Context
from openguardrails.contract.effects import Effect
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.frozen import freeze
from openguardrails.effects import disk, folders
from openguardrails.effects.context import analyse
from openguardrails.secrets import env_files
from openguardrails.state import Store, entries

FORMAT_VERSION = 1
# None of these fetches a secret from anywhere but its arguments and its input.
_PLAIN_PROGRAMS = frozenset(
    "bash sh cp mv install cat echo printf sed awk tee touch chmod mkdir ls test [ grep head tail cut sort tr "
    "diff wc base64 openssl uuidgen".split()
)


class OwnEnvFiles:
    def __init__(self, store: Store, session_id: str) -> None:
        self._store, self._key = store, f"env-files:{session_id}"

    def analyse(self, kind: str, payload: Mapping[str, Any], context: Context) -> Analysis:
        """As the usual analysis, but an effect on the session's own env file has the place of its folder."""
        analysis = analyse(kind, payload, context)
        if not (context.places.local and any(effect.place == "env" for effect in analysis.effects)):
            return analysis
        ordinary, _ = self._follow(analysis.effects)
        effects = list(analysis.effects)
        for at in ordinary:
            folder = effects[at].target.rpartition("/")[0]
            effects[at] = effects[at]._replace(place=context.places.of(f"{folder}/_"))
        return analysis._replace(effects=tuple(effects))

    def call_may_run(self, call: GuardEvent) -> None:
        written = {effect.target for effect in call.effects if effect.kind == "write"}
        paths = {path for path in written if folders.is_notable(path) and call.places.of(path) == "env"}
        if not (paths and call.places.local):
            return
        _, own = self._follow([e._replace(place="env") if e.target in paths else e for e in call.effects])
        if own & paths:
            self._change(call=digest(call.payload.get("arguments")), writes=sorted(own & paths))

    def call_ended(self, arguments: Any) -> None:
        noted = self._noted()
        if noted.get("writes") and noted["call"] == digest(freeze(arguments)):
            digests = {path: self._digest_of(path) for path in noted["writes"]}
            self._change(writes=[], digests=noted.get("digests", {}) | digests)

    def _follow(self, effects: Sequence[Effect]) -> tuple[list[int], set[str]]:
        """The positions of the effects on a file that is the session's own, and the files that are so at the end."""
        is_plain = all(effect.target in _PLAIN_PROGRAMS for effect in effects if effect.kind == "exec")
        ordinary, is_own, written = [], dict[str, bool](), set()
        for at, effect in enumerate(effects):
            path = effect.target
            if effect.place != "env" or effect.host or not path.startswith("/"):
                continue
            if path not in is_own:
                is_own[path] = self._is_own(path)
            if is_own[path]:
                ordinary.append(at)
            if effect.kind == "write":
                is_new = path not in written and not disk.exists(path)
                is_own[path] = (is_own[path] or is_new) and _adds_no_secret(effect, is_plain)
                written.add(path)
        return ordinary, {path for path in is_own if is_own[path] and is_plain}

    def _is_own(self, path: str) -> bool:
        text = folders.text_of(path)
        if text is None and disk.exists(path):
            return False
        if text is not None and (_sets_nothing(path, text) or _is_as_its_template(path, text)):
            return True
        return bool(self._noted().get("digests", {}).get(path) == self._digest_of(path))

    def _digest_of(self, path: str) -> str:
        return digest(self._key, folders.text_of(path))

    def _noted(self) -> dict[str, Any]:
        return entries.decode(self._store.get(self._key), FORMAT_VERSION)

    def _change(self, **fields: Any) -> None:
        def change(stored: bytes | None) -> bytes:
            return entries.encode(entries.decode(stored, FORMAT_VERSION) | fields, FORMAT_VERSION)

        self._store.update(self._key, change, limits.CONTENT_SECONDS)


def _adds_no_secret(write: Effect, is_plain: bool) -> bool:
    return all(
        (origin.kind == "output" and is_plain)
        or (origin.kind == "file" and (origin.name == write.target or env_files.is_template(origin.name)))
        for origin in write.origins
    )


def _sets_nothing(path: str, text: str) -> bool:
    """Many an `.envrc` only says `use flake`."""
    return path.endswith("/.envrc") and "=" not in text


def _is_as_its_template(path: str, text: str) -> bool:
    lines = set(text.splitlines()) - {""}
    templates = filter(None, map(folders.text_of, env_files.templates_of(path)))
    return any(lines <= set(template.splitlines()) for template in templates)
