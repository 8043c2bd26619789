"""The files that a command is told to read or write. `-` is the standard stream."""

import os
import sys
from pathlib import Path

from turnkeep._api.read import read_source
from turnkeep._cli import terminal
from turnkeep._errors import InvalidInput
from turnkeep._ingest.history import Source
from turnkeep._ingest.json_text import MAX_SOURCE_BYTES

STANDARD = "-"


def load(file: str, format: str | None = None) -> Source:
    if file != STANDARD:
        return read_source(Path(file), format)
    data = sys.stdin.buffer.read(MAX_SOURCE_BYTES + 1) if sys.stdin else b""
    return read_source(data, format, "standard input")


def expect_apart(file: str, output: str | None) -> None:
    if output and os.path.exists(file) and os.path.exists(output) and os.path.samefile(file, output):
        raise InvalidInput(f"{output} is the file being read; write to another, so that the original stays")


def write(text: str, output: str | None) -> None:
    """A new file is private, as the store's own are."""
    if output is None or output == STANDARD:
        terminal.emit(text)
        return
    try:
        with open(output, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(text.encode("utf-8", "backslashreplace"))
    except OSError as error:
        raise OSError(error.errno, f"cannot be written: {error.strerror}", output) from None
