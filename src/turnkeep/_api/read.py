"""read(): a history from wherever it is."""

import os
import stat
from typing import Any

from turnkeep._api.conversation import Conversation, from_source
from turnkeep._errors import InvalidInput
from turnkeep._ingest import json_text as decoding
from turnkeep._ingest.history import Source, read_history
from turnkeep._wire.names import FORMATS, OPENCODE, expect_name


def read(source: Any, format: str | None = None) -> Conversation:
    """Reads a request body, a list of messages, JSON text, or a file. A `str` is never a path.

    The format is detected unless it is given. A broken history is read as it is, and repaired in requests.
    """
    return source if isinstance(source, Conversation) else from_source(read_source(source, format))


def read_source(source: Any, format: str | None = None, name: str | None = None) -> Source:
    """`name` is what errors call the source."""
    if format is not None:
        expect_name(format, (*FORMATS, OPENCODE))
    try:
        if isinstance(source, os.PathLike):
            name = os.fsdecode(source)
            source = _load(name)
        if isinstance(source, str) and source.rstrip().endswith((".json", ".jsonl")):
            raise InvalidInput("a str is read as JSON text, never as a path; pass a pathlib.Path")
        if isinstance(source, str | bytes | bytearray):
            source = decoding.parse(source if isinstance(source, str) else bytes(source))
        return read_history(source, format)
    except InvalidInput as error:
        raise InvalidInput(f"{name}: {error}" if name else str(error)) from None


def _load(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            info = os.fstat(file.fileno())
            decoding.expect_size(info.st_size)
            return file.read() if stat.S_ISREG(info.st_mode) else file.read(decoding.MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror or error}") from None
