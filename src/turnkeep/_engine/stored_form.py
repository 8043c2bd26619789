"""Between a message and what a store holds of it: JSON with a checksum, and large files apart from it."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from turnkeep._errors import Damaged, InvalidInput
from turnkeep._model import attachments, checksums, codec, inline
from turnkeep._model.checksums import Edited
from turnkeep._model.messages import Message
from turnkeep._model.parts import FilePart
from turnkeep._stores.contract import Log

MAX_MESSAGE_BYTES = 128 << 20

_LOST = inline.data_url("text/plain", b"[This file was damaged, and is lost.]")


class Tolerance(NamedTuple):
    """The faults that a reader accepts. Only `verify` accepts any, and it then writes the record anew."""

    edits: bool = False
    lost_files: bool = False


STRICT = Tolerance()


class Foreign(Edited):
    """A record is sound, and has another session's mark."""


class Encoded(NamedTuple):
    data: bytes
    # The message with references in place of its large files.
    stored: Message
    attachments: dict[str, bytes]


def damaged(place: str, error: Exception) -> Damaged:
    remedy = "`turnkeep verify --repair` sets it aside and keeps the rest"
    if isinstance(error, Edited):
        remedy += ", and `turnkeep verify --accept-edits` takes an edit that was meant"
    return Damaged(f"{place} is damaged ({error}); {remedy}")


class StoredForm:
    """Encodes and checks one session's records.

    `outdated` gathers those with a fault that was tolerated, which must be written anew.

    A `chunk` is a place among the record's chunks, from 1. The record itself has 0.
    """

    def __init__(self, log: Log, tolerance: Tolerance = STRICT) -> None:
        self._log, self.tolerance = log, tolerance
        self.mark: str | None = None
        self.unchecked: float = math.inf
        # Whether the header was written under another id, as a renamed session's is, or another session's.
        self.renamed = False
        self.outdated: set[int] = set()

    def check(self, number: int, data: bytes, checksum: object, chunk: int, ours: bool = True) -> bool:
        """Whether it has a checksum, or ought to. Raises `Edited`. Another program's record is not `ours`."""
        if checksum is None and (number <= self.unchecked or not ours):
            return False
        try:
            if (mark := checksums.mark_in(data, checksum, number, chunk)) != self.mark:
                if self.mark is not None:
                    raise Foreign("it belongs to another session")
                self.mark = mark
        except Edited:
            if not self.tolerance.edits:
                raise
            self.outdated.add(number)
        return True

    def decode(self, number: int, data: bytes, chunk: int = 0) -> tuple[Message, bool]:
        """The message as it is stored, and whether it has a checksum. Raises ValueError with the cause."""
        message, checksum = codec.decode(data)
        return message, self.check(number, data, checksum, chunk, message.place is not None)

    def damage(self, number: int, error: ValueError, stream: bool = False) -> Damaged:
        place = self._log.place(number, stream)
        if isinstance(error, Foreign) and self.renamed:
            return damaged(self._log.place(None), Edited(f"it is of another session than {place}"))
        return damaged(place, error)

    def with_files(self, number: int, stored: Message) -> Message:
        def loaded(file: FilePart) -> FilePart:
            if (digest := attachments.digest_in(file.url)) is None:
                return file
            try:
                content = self.attachment(digest, number)
            except ValueError as error:
                if not self.tolerance.lost_files:
                    raise damaged(self._log.place_of_attachment(digest), error) from None
                self.outdated.add(number)
                return replace(file, mime="text/plain", url=_LOST, wire=None)
            return replace(file, url=attachments.url_of(file, content))

        return attachments.map_files(stored, loaded)

    def attachment(self, digest: str, number: int) -> bytes:
        """`number` is the record that refers to it. Raises ValueError with the cause."""
        if (content := self._log.attachment(digest)) is None:
            raise ValueError("it is missing")
        if attachments.digest_of(content) != digest:
            if not self.tolerance.edits:
                raise Edited("it does not match its hash")
            self.outdated.add(number)
        return content

    def sealed(self, number: int, data: bytes, chunk: int = 0) -> bytes:
        self.mark = self.mark or checksums.new_mark()
        return checksums.with_checksum(data, self.mark, number, chunk)

    def encode(
        self,
        number: int,
        message: Message,
        earlier: tuple[Message, Message] | None,
        limited: bool = True,
        chunk: int = 0,
    ) -> Encoded:
        """`earlier` is what the record was, whole and as stored. Its files are in the store already."""
        data = codec.encode(message)
        if limited and len(data) > MAX_MESSAGE_BYTES:
            raise InvalidInput(
                f"a message of {len(data) >> 20} MiB is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB; "
                "keep so large a thing in a file, and send its name"
            )
        if not any(map(attachments.goes_outside, attachments.files_in(message))):
            return Encoded(self.sealed(number, data, chunk), message, {})
        references = {} if earlier is None or number in self.outdated else _references(*earlier)
        contents = {}

        def taken_out(file: FilePart) -> FilePart:
            if not attachments.goes_outside(file):
                return file
            if (reference := references.get((file.mime, file.url))) is None:
                reference, content = attachments.taken_out(file)
                contents[str(attachments.digest_in(reference))] = content
            return replace(file, url=reference)

        stored = attachments.map_files(message, taken_out)
        return Encoded(self.sealed(number, codec.encode(stored), chunk), stored, contents)


def _references(whole: Message, stored: Message) -> dict[tuple[str, str], str]:
    pairs = zip(attachments.files_in(whole), attachments.files_in(stored), strict=True)
    return {(file.mime, file.url): reference.url for file, reference in pairs if file.url != reference.url}
