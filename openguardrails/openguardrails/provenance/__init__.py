"""Where each value in a session came from."""

from openguardrails.provenance.labels import Labels
from openguardrails.provenance.ledger import Ledger

__all__ = ["Labels", "Ledger"]
