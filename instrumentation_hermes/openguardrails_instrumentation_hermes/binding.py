"""Attach the three altitudes to Hermes, and say what was bound."""

import os
import sys
from typing import Any

from openguardrails import AuditError, OGRError
from openguardrails.agent import wording
from openguardrails.agent.trail import Trail
from openguardrails.contract import environment
from openguardrails.contract.llm import HOST_MODELS
from openguardrails_instrumentation_hermes import host, slash
from openguardrails_instrumentation_hermes.bridge import Bridge, log
from openguardrails_instrumentation_hermes.exec_wrapper import ExecWrapper
from openguardrails_instrumentation_hermes.gateway import Gateway
from openguardrails_instrumentation_hermes.side_doors import SideDoors
from openguardrails_instrumentation_hermes.tool_calls import ToolCalls
from openguardrails_instrumentation_hermes.wrapping import wrap


def bind_hooks(ctx: Any, bridge: Bridge) -> ExecWrapper:
    """Attach the hooks. Returns the exec wrapper, not yet installed."""
    gateway = Gateway(bridge)
    calls = ToolCalls(bridge, gateway, has_middleware=hasattr(ctx, "register_middleware"))
    for hook in (
        calls.pre_tool_call,
        calls.post_tool_call,
        gateway.pre_api_request,
        gateway.post_api_request,
        gateway.pre_llm_call,
        gateway.subagent_start,
    ):
        ctx.register_hook(hook.__name__, hook)
    if hasattr(ctx, "register_middleware"):
        for middleware in (calls.tool_execution, gateway.llm_request, gateway.llm_execution):
            ctx.register_middleware(middleware.__name__, middleware)
    if hasattr(plugins := host.loaded("hermes_cli.plugins"), "_dispatch_pre_tool_call_hooks"):
        wrap(plugins, "_dispatch_pre_tool_call_hooks", calls.after_every_hook)
    if hasattr(ctx, "register_command"):
        ctx.register_hook("pre_gateway_dispatch", slash.note_sender)
        ctx.register_command("ogr", lambda text: slash.run(bridge, text), description=slash.DESCRIPTION)
    HOST_MODELS["hermes"] = host.HermesModel(ctx)
    return ExecWrapper(bridge)


def bind(ctx: Any) -> None:
    # In a process of its own it would see no command start, and edit no result.
    if os.environ.get("HERMES_PLUGIN_HOST_PROCESS") == "1":
        raise OGRError("it must run inside Hermes, so set `plugins.isolation: in_process` in config.yaml")
    bridge = Bridge()
    wrapper = bind_hooks(ctx, bridge)
    warnings = []
    if host.is_present():
        environment.mark_agent()
        warnings += SideDoors(bridge).install()
    if not hasattr(ctx, "register_middleware"):
        warnings.append("this Hermes has no middleware, so results and messages can't be redacted")
    try:
        wrapper.install()
        bridge.wraps_exec = True
    except Exception as error:
        warnings.append(f"the exec wrapper is OFF, so only commands from tool calls are judged ({error})")
    try:
        if environment.sandbox() != "argv":
            from openguardrails_instrumentation_hermes import sandbox

            warnings += sandbox.install(bridge)
    except Exception as error:
        bridge.fault = error
        warnings.append(f"tool calls are blocked: {error}")
    trail = None
    try:
        trail = bridge.guard.audit
        policy = bridge.guard.policy
        origin = policy.origin
        if policy.mode == "monitor":
            warnings.append(wording.MONITORING)
    except OGRError as error:
        origin = "BROKEN"
        warnings.append(f"tool calls are blocked until the policy is mended: {error}")
    _announce(
        trail or Trail(environment.audit_log()),
        f"hooks=[pre/post_tool_call, pre/post_api_request] sandbox_wrap={bridge.wraps_exec} policy={origin}",
        warnings,
    )


def _announce(trail: Trail, bound: str, warnings: list[str]) -> None:
    line = f"[load] ogr-guard registered: {bound}"
    log.info(line)
    try:
        trail.note("load", line, agent=host.NAME, warnings=warnings, sandbox=environment.sandbox())
    except AuditError as error:
        warnings.append(str(error))
    for warning in warnings:
        log.info("OpenGuardrails: %s", warning)
        print(f"OpenGuardrails: {warning}", file=sys.stderr)
