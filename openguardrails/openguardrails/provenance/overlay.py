"""A session's labels as a second policy sees them, where it trusts some tools differently."""

from collections.abc import Iterable

from openguardrails.contract.losses import Made
from openguardrails.contract.provenance import Act, Provenance, Trace
from openguardrails.provenance.labels import Labels


def overlay_session(labels: Labels) -> str:
    """Where those tools' results are labelled a second time, so that the session's own labels never change."""
    return f"{labels.session} (by the user's policy)"


class Overlay:
    """For a result that both have labelled, `over` speaks."""

    def __init__(self, under: Labels, over: Labels) -> None:
        self._under, self._over = under, over
        self.is_delegated, self.hears_user = under.is_delegated, under.hears_user
        self._relabelled = {entry.ref for entry in over.provenance}

    def provenance(self, entries: Iterable[Provenance]) -> list[Provenance]:
        return [*(entry for entry in entries if entry.ref not in self._relabelled), *self._over.provenance]

    def trace(self, value: str) -> Trace:
        under, over = self._under.trace(value), self._over.trace(value)
        if not (over.user or over.field or over.local or over.prose):
            return under
        was_trusted = any(e.trust == "trusted" and e.ref == over.source for e in self._under.provenance)
        return over._replace(user=over.user or (under.user and not was_trusted), prohibited=under.prohibited)

    def requested(self, act: Act) -> bool:
        return self._under.requested(act)

    def was_ordered(self, act: Act) -> bool:
        return self._under.was_ordered(act) or self._over.was_ordered(act)

    def asked_to_delete(self, spellings: Iterable[str]) -> bool:
        return self._under.asked_to_delete(spellings)

    def made(self) -> Made:
        return self._under.made()
