"""What the programs share that save a session as JSON Lines, by appending."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar

from msgspec.structs import replace

from turnkeep._model import calls
from turnkeep._model.messages import Message
from turnkeep._model.parts import Part, Result, TextPart, ToolPart
from turnkeep._model.values import map_strings, well_formed
from turnkeep._transcripts.common.log_file import LogFile, LogInMemory
from turnkeep._transcripts.common.portable import Losses, Portable
from turnkeep._transcripts.common.steps import Step, steps_of
from turnkeep._transcripts.common.tree_reader import EDITS, UNSENT, title_from
from turnkeep._transcripts.transcript import Contents, Document, Occasion, StoredSession, Transcript, Written
from turnkeep._wire import media
from turnkeep._wire.fields import Json, as_object, at

# A file's first record may be damaged, or of a kind that says nothing of the program.
FIRST_RECORDS = 20


class Log(Transcript):
    writes = has_titles = True
    # The types of file that it can send a model.
    file_types: ClassVar[tuple[str, ...]] = media.IMAGE_TYPES

    @abstractmethod
    def is_record(self, record: Json) -> bool:
        """Whether this record could only be in one of this program's files."""

    @abstractmethod
    def read_file(self, file: LogFile) -> Contents: ...

    @abstractmethod
    def records(self, steps: list[Step], title: str | None, losses: Losses, occasion: Occasion) -> list[Json]:
        """The records of a new file. What the file has no place for goes in `losses`."""

    def write(self, session: StoredSession, occasion: Occasion) -> Written:
        portable = Portable(self.title, lambda file: file.mime in self.file_types)
        steps, title = steps_of(session.history, portable, occasion.now), session.header.title
        # The program lists a session by its first words anyway.
        title = None if title == title_from(session.history) else title
        records = map_strings(self.records(steps, title, portable.losses, occasion), well_formed)
        return Written(records, occasion.id, portable.losses.sentences)

    def claims(self, first: Iterable[object]) -> bool:
        return any(isinstance(record, dict) and self.is_record(record) for record in first)

    def is_document(self, document: Document) -> bool:
        return self.claims(_listed(document)[:FIRST_RECORDS])

    def read(self, document: Document) -> Contents:
        records = []
        for number, record in enumerate(_listed(document), 1):
            with at(f"line {number}"):
                records.append((number, as_object(record, "a record")))
        return self.read_file(LogInMemory(records))

    def as_sent(self, message: Message) -> Message | None:
        keys = message.info.origin.spelling.keys
        if UNSENT in keys:
            return None
        return replace(message, parts=_edited(message.parts, keys[EDITS])) if EDITS in keys else message


def _listed(document: Document) -> Sequence[object]:
    return [document] if isinstance(document, dict) else document


def _edited(parts: Sequence[Part], edits: Json) -> tuple[Part, ...]:
    if "" in edits:
        parts = [TextPart(edits[""]), *(part for part in parts if type(part) is ToolPart)]
    return tuple(
        calls.with_result(part, Result(edits[part.call_id], part.state.status == "error"))
        if type(part) is ToolPart and part.call_id in edits
        else part
        for part in parts
    )
