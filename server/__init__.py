"""The doors: HTTP, WebSocket, MCP, the inspector and the command line."""
