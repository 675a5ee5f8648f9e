"""Make the context in which an action is analysed."""

import os
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from openguardrails.contract.context import Analysis, Context
from openguardrails.effects.places import Places
from openguardrails.effects.toolbox import Toolbox

_DEFAULT_TOOLS = Toolbox()


@cache
def _analysis() -> ModuleType:
    """Imported on first use: a policy of regexes alone never needs it."""
    return import_module("openguardrails.effects.analysis")


def analyse(kind: str, payload: Mapping[str, Any], context: Context) -> Analysis:
    analysis: Analysis = _analysis().analyse(kind, payload, context)
    return analysis


def here(tools: Toolbox = _DEFAULT_TOOLS) -> Context:
    """The current folder of this machine, with no session."""
    cwd = os.getcwd()
    return Context(cwd, Places(cwd), tools.read_call, analyse)
