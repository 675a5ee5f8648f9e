"""A translator for each coding agent."""

from openguardrails.adapters.hooks.hosts.base import Host
from openguardrails.adapters.hooks.hosts.claude_code import ClaudeCode
from openguardrails.adapters.hooks.hosts.codex import Codex
from openguardrails.adapters.hooks.hosts.copilot import Copilot
from openguardrails.adapters.hooks.hosts.gemini import Gemini

__all__ = ["HOSTS", "Host"]

HOSTS: dict[str, Host] = {host.name: host for host in (ClaudeCode(), Codex(), Gemini(), Copilot())}
