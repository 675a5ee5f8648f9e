"""A language model that a judge can ask."""

from abc import ABC, abstractmethod


class LLMBackend(ABC):
    @abstractmethod
    def complete(self, system: str, user: str) -> str:
        """The model's reply. Raise if there is none."""


HOST_MODELS: dict[str, LLMBackend] = {}
"""The user's own model, under the name of each host that offers it."""
