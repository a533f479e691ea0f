"""MCP at `/mcp`."""
