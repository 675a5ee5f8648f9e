"""The policy's `sandbox` block."""

from typing import Annotated

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from openguardrails.policy.fields import Block, Host, Text


def _names_a_path(entry: str) -> str:
    if entry == "!":
        raise ValueError('an exception needs a path; write one such as "!**/.env.example"')
    return entry


Denial = Annotated[Text, AfterValidator(_names_a_path)]
_EXCEPTIONS = "A leading ! makes an exception, and the last match wins"


class ResourceLimits(Block):
    cpus: PositiveFloat | None = None
    memory_mb: PositiveInt | None = None
    pids: PositiveInt | None = None


class Sandbox(Block):
    """The resource boundary. The deny lists bind every tool, even with no OS sandbox."""

    workspace_write: list[Text] = Field(["."], description="Folders that sandboxed commands may write to")
    deny_read: list[Denial] = Field([], description=f"Paths or globs that nothing may read. {_EXCEPTIONS}")
    deny_write: list[Denial] = Field([], description=f"Paths or globs that nothing may change. {_EXCEPTIONS}")
    egress_allowlist: list[Host] = Field([], description="Hosts that sandboxed commands may reach")
    publish_ports: bool = Field(
        True, description="On Linux, let the user's own programs reach a sandboxed server on localhost"
    )
    resource_limits: ResourceLimits | None = None
    pass_env: list[Text] = Field([], description="Names or globs of secret variables that commands may see")
    pass_credentials: list[Text] = Field(
        [], description="Credential stores that the OS sandbox leaves readable"
    )
    watch_execs: bool = Field(
        True, description="On Linux, judge every program that a sandboxed command starts"
    )
