"""read(): a history from wherever it is."""

import os
import stat

from turnkeep._api.conversation import Conversation, from_source
from turnkeep._errors import InvalidInput
from turnkeep._ingest import json_text
from turnkeep._ingest.history import Source, format_named, read_history
from turnkeep._providers.registry import Format
from turnkeep._transcripts.registry import TranscriptFormat


def read(source: object, format: Format | TranscriptFormat | str | None = None) -> Conversation:
    """Reads a history: a request body, a list of messages, another program's saved session, or JSON of one.

    JSON may be text, bytes or a `pathlib.Path`. A `str` is never a path. The format is detected unless it is
    given. A broken history is read as it is, and repaired in requests.
    """
    return source if isinstance(source, Conversation) else from_source(read_source(source, format))


def read_source(source: object, format: str | None = None, name: str | None = None) -> Source:
    """`name` is what errors call the source."""
    given = None if format is None else format_named(format)
    try:
        if isinstance(source, os.PathLike):
            name = os.fsdecode(source)
            source = load_file(name)
        if isinstance(source, str) and source.rstrip().endswith((".json", ".jsonl")):
            raise InvalidInput("a str is read as JSON text, never as a path; pass a pathlib.Path")
        if isinstance(source, str | bytes | bytearray):
            source = json_text.parse(source if isinstance(source, str) else bytes(source))
        return read_history(source, given)
    except InvalidInput as error:
        raise InvalidInput(f"{name}: {error}" if name else str(error)) from None


def load_file(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            info = os.fstat(file.fileno())
            json_text.expect_size(info.st_size)
            return file.read() if stat.S_ISREG(info.st_mode) else file.read(json_text.MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror or error}") from None
