"""OpenCode's export files."""
