"""OpenCode's export files."""

from turnkeep._model.messages import Message
from turnkeep._transcripts.common.portable import Portable
from turnkeep._transcripts.opencode import as_sent, parts, read, write
from turnkeep._transcripts.opencode.home import HOME
from turnkeep._transcripts.opencode.reimport import ExportedSession
from turnkeep._transcripts.transcript import Contents, Document, Occasion, StoredSession, Transcript, Written
from turnkeep._wire.fields import Json
from turnkeep._wire.reader import Reader


class OpenCode(Transcript):
    name = read.FORMAT
    title = "OpenCode"
    writes = has_titles = reasoning_as_text = True
    home = HOME
    marks = frozenset({"parts"})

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

    def read_item(self, reader: Reader, item: Json) -> None:
        reader.adopt(read.read_message(item))

    def write(self, session: StoredSession, occasion: Occasion) -> Written:
        portable = Portable(self.title, parts.takes)
        document = write.export(write.record_of(session), portable, occasion.now)
        return Written(document, document["info"]["id"], portable.losses.sentences)

    def as_sent(self, message: Message) -> Message | None:
        return as_sent.as_sent(message)


TRANSCRIPT = OpenCode()
