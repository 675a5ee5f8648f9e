"""The ways in for coding agents and MCP clients."""
