"""A worker's guard. The last good policy is kept in the store, so a broken edit leaves every worker with the same."""

from contextlib import suppress

from openguardrails.agent.guard import Guard
from openguardrails.agent.watch import Watch
from openguardrails.contract import environment, limits
from openguardrails.contract.errors import OGRError, PolicyError
from openguardrails.policy import Policy, locate
from openguardrails.policy.loader import assemble
from openguardrails.state import entries, open_store
from openguardrails_policies import PRESETS

FORMAT_VERSION = 1


class WorkerGuard(Guard):
    """With `is_first`, the policy on disk must load, as when the server starts."""

    def __init__(self, tenant: str, policy: str | None, *, is_first: bool = False) -> None:
        self._file = locate(policy or environment.policy() or environment.home() / "policy.json")
        self._key, self._is_first = f"policy:{self._file}", is_first
        self._shared: Policy | None = None  # the one that this worker knows the store to have
        self._recalled: bytes | None = None
        super().__init__(policy, store=open_store(tenant), audit=environment.audit_log(tenant), local=False)
        if self.audit:
            self.audit.stamp(tenant=tenant)
        self.reload()

    def _start(self) -> None:
        """A worker that is started later begins where the others are, and then looks at the disk."""
        stored = None
        with suppress(OGRError):
            stored = None if self._is_first else self._recall()
        if stored is None:
            super()._start()
            return
        try:
            self._start_with(stored, Watch.stale([self._file]))
            self._shared = stored
        except PolicyError:  # it names a detector that has since been removed
            super()._start()

    def reload(self) -> None:
        super().reload()
        if self.edit_fault or self.own_policy is not self._shared:
            with self._reloading, suppress(OGRError):  # this worker's own last good one then stays
                self._agree()

    def _agree(self) -> None:
        """Share a policy that has just loaded. While the file is broken, follow the store."""
        if self.edit_fault and (stored := self._recall()):
            own = {"notify": self.own_policy.notify}
            self._enforce(assemble([*stored.parts, own], stored.origin, stored.files), self._machine)
            self._shared = self.own_policy
        # If the file has changed again, another worker may have shared a later policy.
        elif self.own_policy is not self._shared and not self._own_files.has_changed():
            self._share(self.own_policy)

    def _share(self, policy: Policy) -> None:
        """The `notify` addresses are secrets, so they stay out of the store."""
        parts = [{key: value for key, value in part.items() if key != "notify"} for part in policy.parts]
        files = [path.stem if path in PRESETS.values() else path for path in policy.files]  # installs differ
        entry = entries.encode({"parts": parts, "files": files}, FORMAT_VERSION)
        self._recalled = self.store.update(self._key, lambda _: entry, limits.SESSION_SECONDS)
        self._shared = policy

    def _recall(self) -> Policy | None:
        """The store's policy, if it is new to this worker."""
        stored = self.store.get(self._key)
        if not stored or stored == self._recalled:
            return None
        entry = entries.decode(stored, FORMAT_VERSION)
        self._recalled = stored
        files = list(map(locate, entry["files"]))
        return assemble(entry["parts"], str(files[0]), files)
