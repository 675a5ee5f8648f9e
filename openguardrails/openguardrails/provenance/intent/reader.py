"""The one way in which the ledger asks what people and agents meant."""

from typing import Protocol

from openguardrails.provenance.intent import messages, questions
from openguardrails.provenance.intent.messages import Message
from openguardrails.provenance.intent.questions import Question


class IntentReader(Protocol):
    """`salt` is the session's, for the fingerprints of words."""

    def question_in(self, text: str, salt: int) -> Question:
        """What a yes to the agent's words would agree to."""

    def understand(self, text: str, question: Question, salt: int) -> Message:
        """What the user's message means, after that question."""


class ByWording:
    """Reads intent from word lists, with no model."""

    question_in = staticmethod(questions.question_in)
    understand = staticmethod(messages.understand)
