"""Telling a file of many conversations from one of many messages, and reading each of those."""

from collections.abc import Sequence

from turnkeep._ingest import detect
from turnkeep._ingest.detect import AnyFormat
from turnkeep._ingest.history import Source, read_history
from turnkeep._model.messages import with_info
from turnkeep._transcripts.common.log import Log
from turnkeep._wire import batches


def is_conversation(entry: object) -> bool:
    """Whether an entry of a list or a line of a file is a whole conversation, and no mere message."""
    if isinstance(entry, dict):
        is_record = isinstance(detect.of_document(entry), Log)
        return not is_record and (batches.is_wrapper(entry) or detect.holds_history(entry))
    return isinstance(entry, list) and any(isinstance(item, dict) for item in entry[:1])


def conversations_in(document: object) -> Sequence[object] | None:
    """The conversations in a document, or None if it is just one history."""
    if isinstance(document, dict) and not detect.holds_history(document):
        # The body of a request that starts a batch lists them.
        document = [document] if batches.is_wrapper(document) else document.get("requests")
    if isinstance(document, list | tuple) and document and is_conversation(document[0]):
        return document
    return None


def name_of(entry: object) -> str | None:
    return batches.name_of(entry) if isinstance(entry, dict) else None


def read_conversation(entry: object, given: AnyFormat | None) -> Source:
    if not isinstance(entry, dict) or detect.holds_history(entry) or not batches.is_wrapper(entry):
        return read_history(entry, given)
    request, reply = batches.unwrapped(entry)
    source = read_history([reply] if request is None else request, given)
    if request is None or reply is None:
        return source
    replies = [with_info(message, id="reply") for message in read_history([reply]).messages]
    return source._replace(messages=[*source.messages, *replies])
