"""Language models as players: through a chat server, a function of the messages, or MCP."""
