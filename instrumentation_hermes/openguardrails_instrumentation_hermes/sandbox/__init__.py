"""OGR_SANDBOX=srt: everything that the agent runs on Hermes' local backend goes inside srt."""

import os
from contextlib import suppress

from openguardrails import OGRError, PolicyError
from openguardrails.contract import environment
from openguardrails.contract.errors import suggest
from openguardrails_instrumentation_hermes import host
from openguardrails_instrumentation_hermes.bridge import Bridge
from openguardrails_instrumentation_hermes.sandbox import file_tools, srt
from openguardrails_instrumentation_hermes.sandbox.browser import Browser
from openguardrails_instrumentation_hermes.sandbox.code import Code
from openguardrails_instrumentation_hermes.sandbox.confinement import Confinement
from openguardrails_sandbox.srt.settings import coverage

__all__ = ["install", "srt"]


def install(bridge: Bridge) -> list[str]:
    """Returns warnings for the person. Raises OGRError if the sandbox can't be provided."""
    if (name := environment.sandbox()) != "srt":
        fleet = "run `ogr sandbox compile openshell` and start Hermes inside that sandbox"
        fix = fleet if name == "openshell" else suggest(name, ["argv", "srt"])
        raise OGRError(f'OGR_SANDBOX: unknown value "{name}"; {fix}')
    confinement = Confinement(bridge)
    confinement.install()  # first, so that nothing runs unconfined whatever fails below
    file_tools.install()
    Code(confinement).install()
    Browser(confinement).install()
    if (backend := _backend()) != "local":
        return [
            f"srt does not apply to the {backend} backend: its commands are judged, but not confined by us"
        ]
    confinement.runner()
    with suppress(PolicyError):  # a broken policy is reported, and blocks, on its own
        return [f"sandbox: {row}" for row in coverage(confinement.boundary()) if row.status == "unenforced"]
    return []


def _backend() -> str:
    named = (os.environ.get("TERMINAL_ENV"), host.setting("terminal", "backend"))
    return str(next((name for name in named if name and name != "local"), "local"))
