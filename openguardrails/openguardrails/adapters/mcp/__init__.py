"""A proxy that guards one MCP server, for any client."""
