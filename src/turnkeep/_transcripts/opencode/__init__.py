"""OpenCode's export files."""

from turnkeep._model.messages import Message
from turnkeep._transcripts.opencode import as_sent, read, write
from turnkeep._transcripts.opencode.reimport import ExportedSession
from turnkeep._transcripts.transcript import Contents, Document, StoredSession, Transcript
from turnkeep._wire.fields import Json


class OpenCode(Transcript):
    name = read.FORMAT
    title = "OpenCode"
    writes = has_titles = reasoning_as_text = True

    def is_document(self, document: Document) -> bool:
        if not isinstance(document, dict) or "info" not in document:
            return False
        # A request may have a key of that name beside its history.
        return "contents" not in document and ("messages" in document or "input" not in document)

    def is_item(self, item: Json) -> bool:
        return "info" in item and "parts" in item

    def read(self, document: Document) -> Contents:
        export = read.read_export(document if isinstance(document, dict) else {"messages": document})
        named = isinstance(export.info.get("id"), str)
        return Contents(export.in_force, export.setup, ExportedSession(self, export) if named else None)

    def read_item(self, item: Json) -> Message:
        return read.read_message(item)

    def write(self, session: StoredSession, now: int) -> Document:
        return write.export(write.record_of(session), now)

    def as_sent(self, message: Message) -> Message | None:
        return as_sent.as_sent(message)


TRANSCRIPT = OpenCode()
