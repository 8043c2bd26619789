"""read() and read_all(): histories from wherever they are."""

import warnings
from collections.abc import Iterator

from turnkeep._api.conversation import Conversation, from_source
from turnkeep._ingest.history import Source
from turnkeep._operations.read_sources import read_source, read_sources
from turnkeep._providers.registry import Format
from turnkeep._transcripts.registry import TranscriptFormat


def read(source: object, format: Format | TranscriptFormat | str | None = None) -> Conversation:
    """Reads a history: a request body, a list of messages, another program's saved session, or JSON of one.

    JSON may be text, bytes or a `pathlib.Path`. A `str` is never a path. The format is detected unless it is
    given. A broken history is read as it is, and repaired in requests. Where a coding agent's file has a
    damaged line or lacks a record, there is a warning, and the rest is read.
    """
    return source if isinstance(source, Conversation) else _conversation(read_source(source, format))


def read_all(source: object, format: Format | TranscriptFormat | str | None = None) -> Iterator[Conversation]:
    """Reads a file of many conversations one at a time, so its size does not matter.

    That may be JSON Lines for fine-tuning, a batch file, or a list of records. It takes all that `read` does,
    too. When it comes to one that cannot be read, it raises `InvalidInput` with the line.
    """
    if isinstance(source, Conversation):
        yield source
        return
    for found in read_sources(source, format):
        yield _conversation(found.source)


def _conversation(source: Source) -> Conversation:
    for problem in source.problems:
        warnings.warn(problem, stacklevel=3)
    return from_source(source)
