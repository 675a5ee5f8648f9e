"""Ways in which Hermes runs code or calls a model with no hook on the way."""

import importlib
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from openguardrails.agent import payload_edits, wording
from openguardrails_instrumentation_hermes import host, job_scripts
from openguardrails_instrumentation_hermes.bridge import Bridge, log
from openguardrails_instrumentation_hermes.wrapping import expect, wrap


class SideDoors:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge

    def install(self) -> list[str]:
        """Returns a warning for each door that stays open."""
        doors = (
            (
                job_scripts.runner(),
                "_run_job_script",
                "script_path",
                partial(job_scripts.run_if_allowed, self._bridge),
            ),
            ("agent.auxiliary_client", "_build_call_kwargs", "provider", self._auxiliary_call),
            ("agent.skill_preprocessing", "run_inline_shell", "command", self._inline_shell),
        )
        warnings = []
        for name, function, first_parameter, wrapper in doors:
            try:
                module = importlib.import_module(name)
                expect(module, function, first_parameter)
                wrap(module, function, wrapper)
            except Exception as error:
                warnings.append(
                    f"guarding is OFF for {name}.{function}, which differs in this Hermes ({error})"
                )
        if host.setting("model", "openai_runtime") == "codex_app_server":
            warnings.append(
                "guarding is OFF for OpenAI models: with model.openai_runtime set, Codex runs the tools"
            )
        return warnings

    def _auxiliary_call(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Titles and summaries are made from messages as Hermes stored them, before our edits."""
        request = original(*args, **kwargs)
        try:
            masks = "ogr.secrets" in self._bridge.guard.policy.active_detectors()
        except Exception as error:
            log.error(wording.fault(error))
            masks = True
        if masks:
            payload_edits.mask_request(request)
        return request

    def _inline_shell(
        self, original: Callable[..., Any], command: str, cwd: Any, *args: Any, **kwargs: Any
    ) -> Any:
        try:
            refusal = job_scripts.unattended_refusal(
                self._bridge.session(None), command, str(cwd or os.getcwd())
            )
        except Exception as error:
            refusal = wording.fault(error)
        return f"[{refusal}]" if refusal else original(command, cwd, *args, **kwargs)
