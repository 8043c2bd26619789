"""read() and read_all(): histories from wherever they are."""

import warnings
from collections.abc import Iterator

from turnkeep._api.conversation import Conversation, from_source
from turnkeep._ingest.history import Source
from turnkeep._operations.read_sources import read_source, read_sources
from turnkeep._providers.registry import Format
from turnkeep._transcripts.registry import TranscriptFormat


def read(source: object, format: Format | TranscriptFormat | str | None = None) -> Conversation:
    """Reads a history in any format that Turnkeep knows.

    A broken history is read as it is, and repaired when you build a request from it. If a coding agent's file
    has a damaged line or lacks a record, you get a warning and the rest is read.

    Args:
        source: A request body, a list of messages, or a session that another program saved. You can also pass
            its JSON or JSON Lines as a `str`, as `bytes` or in a file named by a `pathlib.Path`. A `str` is
            never taken for a path. UTF-16, a byte order mark, and keys and roles in any letter case are
            accepted.
        format: A `Format` or a `TranscriptFormat`. It is detected if you leave it out.

    Raises:
        InvalidInput: The source is not a history, or cannot be read without losing content. The message says
            where and why.

    Examples:
        >>> broken = turnkeep.read([{"role": "tool", "tool_call_id": "lost", "content": "41"}])
        >>> [repair.rule for repair in broken.request("anthropic").repairs]
        ['A2']
    """
    return source if isinstance(source, Conversation) else _conversation(read_source(source, format))


def read_all(source: object, format: Format | TranscriptFormat | str | None = None) -> Iterator[Conversation]:
    """Yields each conversation in a file of many, without loading the whole file.

    Args:
        source: JSON Lines for fine-tuning, a batch file or a list of records, in any form that `read` takes.
            A single history works too.
        format: A `Format` or a `TranscriptFormat`. It is detected if you leave it out.

    Raises:
        InvalidInput: The next conversation cannot be read. The message gives its line.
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
