"""Turnkeep inside other frameworks. `mcp` and `openai_agents` each need an extra."""
