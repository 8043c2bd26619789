"""A session's journal: one line that introduces it, then one for each commit. It holds no message."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from typing import Self

import msgspec
from msgspec import Struct

from turnkeep._errors import Damaged
from turnkeep._model.header import FORMAT_VERSION, expect_version
from turnkeep._stores import disk

NAME = "journal.jsonl"
# The start of the first line, which tells this journal from any other.
_MARK_SIZE = len('{"token":"0123456789abcdef"')
_FIRST_VERSION = b',"version":1'


class Opening(Struct, omit_defaults=True):
    token: str
    version: int
    # The files of an adopted folder whose names are not `msg_<number>.json`.
    names: dict[int, str] = {}


class Commit(Struct, omit_defaults=True):
    at: int
    last: int
    records: int
    length: int
    put: list[tuple[int, bool]] = []
    move: list[tuple[int, bool]] = []
    # A record's number, and the range of bytes that its stream file gained.
    chunk: list[tuple[int, int, int]] = []
    head: bool = False
    # As in `Batch`.
    spent: list[tuple[int, msgspec.Raw]] = []
    reindexed: bool = False
    # Whether it puts a new index in place.
    index: bool = False
    # It is no commit, but says what a repair has left.
    salvaged: bool = False
    # The records that have a stream file once it is made.
    growing: list[int] = []
    # The session's latest run as it then stands, and the events that it gains.
    run: msgspec.Raw = msgspec.Raw()
    events: list[tuple[int, msgspec.Raw]] = []
    # 1 until all of it has been flushed. It comes last, where `Journal.note_flushed` finds it.
    flushing: int = 0

    @property
    def counts(self) -> tuple[int, int, int, int]:
        return self.at, self.last, self.records, self.length


_decode_commit = msgspec.json.Decoder(Commit).decode


def line_of(entry: Opening | Commit) -> bytes:
    return msgspec.json.encode(entry) + b"\n"


def opening(names: dict[int, str]) -> bytes:
    """A new journal's first line. It says version 1 until a commit has upgraded the session."""
    return line_of(Opening(secrets.token_hex(8), 1, names))


class Journal:
    """An open journal. A last line with no newline was never committed."""

    def __init__(self, path: str, writing: bool = False) -> None:
        self.path = path
        self._descriptor = os.open(path, (os.O_RDWR if writing else os.O_RDONLY) | disk.BINARY)
        try:
            self.mark = os.read(self._descriptor, _MARK_SIZE)
            self.size = os.lseek(self._descriptor, 0, os.SEEK_END)
        except BaseException:
            os.close(self._descriptor)
            raise

    @classmethod
    def if_there(cls, folder: str, writing: bool = False) -> Self | None:
        try:
            return cls(f"{folder}{os.sep}{NAME}", writing)
        except FileNotFoundError:
            return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self._descriptor)

    def _read(self, start: int, end: int) -> bytes:
        os.lseek(self._descriptor, start, os.SEEK_SET)
        return os.read(self._descriptor, end - start)

    def _damaged(self, offset: int) -> Damaged:
        line = self._read(0, offset).count(b"\n") + 1
        return Damaged(
            f"{self.path}, line {line}, is damaged; `turnkeep verify --repair` rebuilds the journal"
        )

    def opening(self) -> tuple[Opening, int]:
        """The first line, and where it ends."""
        reach = 4096
        while b"\n" not in (data := self._read(0, reach)) and reach < self.size:
            reach *= 8
        line = data.partition(b"\n")[0]
        try:
            found = msgspec.json.decode(line)
            expect_version(found.get("version") if isinstance(found, dict) else None, self.path)
            opening = msgspec.json.decode(line, type=Opening)
        except (msgspec.DecodeError, UnicodeError):
            raise self._damaged(0) from None
        names = opening.names.values()
        if line == data or any(name != os.path.basename(name) or name.startswith(".") for name in names):
            raise self._damaged(0)
        return opening, len(line) + 1

    def commits(self, start: int, stop: int | None = None) -> tuple[list[tuple[int, Commit]], int]:
        """Each commit from `start` on with its offset, and where the last of them ends."""
        commits = []
        for line in self._read(start, stop or self.size).split(b"\n")[:-1]:
            try:
                commits.append((start, _decode_commit(line)))
            except (msgspec.DecodeError, UnicodeError):
                raise self._damaged(start) from None
            start += len(line) + 1
        return commits, start

    def last_commit(self, before: int | None = None) -> tuple[list[tuple[int, Commit]], int]:
        """As `commits`, for the last one alone, without reading the rest."""
        reach, stop = 1024, before or self.size
        while (data := self._read(max(stop - reach, 0), stop)).count(b"\n") < 2 and reach < stop:
            reach *= 8
        end = data.rfind(b"\n")
        start = data.rfind(b"\n", 0, max(end, 0))
        return self.commits(stop - len(data) + 1 + (start if start >= 0 else end), stop)

    def backwards(self) -> Iterator[Commit]:
        offset = self.size
        while found := self.last_commit(offset)[0]:
            offset, commit = found[0]
            yield commit

    def events(self, first: int) -> dict[int, bytes]:
        found: dict[int, bytes] = {}
        for commit in self.backwards():
            found |= {number: bytes(data) for number, data in commit.events if number >= first}
            if not commit.run or (commit.events and commit.events[0][0] <= first):
                break
        return found

    def stream_size(self, number: int) -> int | None:
        """How much of a record's stream file has been committed. None if the journal does not say."""
        with contextlib.suppress(Damaged):
            for commit in self.backwards():
                sizes = {put: 0 for put, _ in commit.put} | {grown: stop for grown, _, stop in commit.chunk}
                if number in sizes:
                    return sizes[number]
        return None

    def raise_version(self) -> None:
        """Version 0.1 then refuses the folder by name, even if the header is damaged."""
        if self._read(_MARK_SIZE, _MARK_SIZE + len(_FIRST_VERSION)) == _FIRST_VERSION:
            os.lseek(self._descriptor, -1, os.SEEK_CUR)
            disk.write_all(self._descriptor, b"%d" % FORMAT_VERSION)

    def note_flushed(self) -> None:
        """Marks the last commit as flushed. Losing this note costs only a needless flush."""
        os.lseek(self._descriptor, self.size - len(b"1}\n"), os.SEEK_SET)
        disk.write_all(self._descriptor, b"0")

    def is_at(self, offset: int) -> bool:
        return self.size == offset or (self.size > offset and b"\n" not in self._read(offset, self.size))

    def has_grown(self, offset: int) -> bool:
        """Whether an append that failed got as far as the end of its line."""
        self.size = os.lseek(self._descriptor, 0, os.SEEK_END)
        return not self.is_at(offset)

    def append(self, offset: int, line: bytes, sync: bool) -> None:
        if self.size != offset:
            self.cut(offset, False)
        os.lseek(self._descriptor, offset, os.SEEK_SET)
        disk.write_all(self._descriptor, line)
        self.size = offset + len(line)
        if sync:
            disk.flush(self._descriptor)

    def cut(self, offset: int, sync: bool) -> None:
        os.ftruncate(self._descriptor, offset)
        if sync:
            disk.flush(self._descriptor)
