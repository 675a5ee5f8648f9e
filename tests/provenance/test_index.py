from openguardrails import Provenance
from openguardrails.provenance.ledger import Ledger
from openguardrails.state import MemoryStore


def test_the_first_look_ups_and_the_later_ones_agree():
    """The first ones search the stored bytes, and the later ones a set."""
    ledger, page = Ledger(MemoryStore()), Provenance("web", "untrusted")
    for number in range(60):
        ledger.read("s", page, f"Our desk is desk{number}@example.com")
        labels = ledger.labels("s")
        read = [labels.trace(f"desk{one}@example.com").prose for one in (0, number, number + 1)]
        assert read == [True, True, False]
