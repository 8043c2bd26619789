"""Messages, their parts, and the history as a value. Nothing here does I/O."""
