"""The file store: a folder per session, and a JSON file per message."""
