name: ogr-guard
version: 0.1.0
description: OpenGuardrails. Judges every tool call, command and model request under one policy.
provides_hooks:
  - pre_tool_call
  - post_tool_call
  - pre_api_request
  - post_api_request
  - pre_llm_call
  - subagent_start
  - pre_gateway_dispatch
