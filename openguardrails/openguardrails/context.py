"""Where an action happens. It travels beside an event and never goes on the wire."""

import os
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from openguardrails.effects.places import Places

if TYPE_CHECKING:
    from openguardrails.effects.toolbox import Toolbox
    from openguardrails.provenance.labels import Labels


class Context(NamedTuple):
    cwd: str
    places: Places
    tools: "Toolbox | None" = None
    labels: "Labels | None" = None  # what the session has read, when it is known
    downloads: Mapping[str, str] = MappingProxyType({})  # path -> URL, from earlier calls
    started: float = float("inf")  # when the session began

    @classmethod
    def here(cls) -> "Context":
        cwd = os.getcwd()
        return cls(cwd, Places(cwd))
