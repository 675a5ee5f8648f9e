"""The OpenGuardrails plugin for Hermes Agent. This folder also works as a folder plugin."""

import logging
from typing import Any

__all__ = ["register"]


def register(ctx: Any) -> None:
    """Bind the hooks and install the exec wrapper.

    Hermes runs unguarded if this raises, so a guard that can't start blocks every tool call.
    """
    try:
        from openguardrails_instrumentation_hermes.binding import bind

        bind(ctx)
    except Exception as error:
        message = (
            f"OpenGuardrails could not start ({type(error).__name__}: {error}), so tool calls are blocked. "
            "Tell the user, who can run `ogr doctor`."
        )
        logging.getLogger("openguardrails").exception(message)
        ctx.register_hook("pre_tool_call", lambda *_, **__: {"action": "block", "message": message})
