"""The policy's `sandbox` block."""

from pydantic import Field, PositiveFloat, PositiveInt

from openguardrails.policy.fields import Block, Host, Text


class ResourceLimits(Block):
    cpus: PositiveFloat | None = None
    memory_mb: PositiveInt | None = None
    pids: PositiveInt | None = None


class Sandbox(Block):
    """The resource boundary. The deny lists bind every tool, even with no OS sandbox."""

    workspace_write: list[Text] = Field(["."], description="Folders that sandboxed commands may write to")
    deny_read: list[Text] = Field([], description="Paths or globs that nothing may read")
    deny_write: list[Text] = Field([], description="Paths or globs that nothing may change")
    egress_allowlist: list[Host] = Field([], description="Hosts that sandboxed commands may reach")
    resource_limits: ResourceLimits | None = None
    pass_env: list[Text] = Field([], description="Names or globs of secret variables that commands may see")
    pass_credentials: list[Text] = Field(
        [], description="Credential stores that the OS sandbox leaves readable"
    )
    watch_execs: bool = Field(
        True, description="On Linux, judge every program that a sandboxed command starts"
    )
