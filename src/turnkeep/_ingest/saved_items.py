"""The messages that other programs and libraries save, where they stand in a list."""

from collections.abc import Sequence

from turnkeep._ingest import detect
from turnkeep._ingest.reply import with_ending
from turnkeep._model.messages import Message, with_info
from turnkeep._model.parts import ToolPart, ToolStatus
from turnkeep._providers.registry import FOR_PLAIN_MESSAGES, PROVIDERS
from turnkeep._transcripts.transcript import Transcript
from turnkeep._wire.fields import Json
from turnkeep._wire.reader import Reader


def read_saved(reader: Reader, transcript: Transcript, entry: Json, items: Sequence[object], end: int) -> int:
    """Reads an entry with any further pieces of it, from index `end` on. Returns the index after those."""
    while end < len(items) and transcript.is_piece(entry) and not isinstance(items[end], str | Message):
        if (whole := transcript.joined(entry, detect.as_entry(items[end]))) is None:
            break
        entry, end = whole, end + 1
    transcript.read_item(reader, entry)
    return end


def ended_messages(reader: Reader, status: ToolStatus, issuer: str = "") -> list[Message]:
    """The reader's messages. A saved reply may name its model and say how it ended, as a response does."""
    messages = reader.messages(issuer)
    for index, draft in enumerate(reader.drafts):
        if draft.ending is not None:
            provider = PROVIDERS.get(draft.form, FOR_PLAIN_MESSAGES)
            reply = with_ending(provider, messages[index], draft.ending, status, draft.place, draft.host)
            has_called = reply.info.finish == "stop" and any(type(one) is ToolPart for one in reply.parts)
            messages[index] = with_info(reply, finish="tool-calls") if has_called else reply
    return messages
