"""The store that lasts as long as the process."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from turnkeep._stores import without_index
from turnkeep._stores.contract import Backend, Batch, Changes, Cursor, Entry, Head, Log, Parse, Row


@dataclass(eq=False)
class _Stored:
    head: Head
    last: Batch
    rows: dict[int, Row] = field(default_factory=dict)
    chunks: dict[int, list[tuple[int, bytes]]] = field(default_factory=dict)
    # For each commit, the records that it wrote or moved.
    commits: list[list[int]] = field(default_factory=list)
    head_version: int = 0


class MemoryBackend(Backend):
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.sessions: dict[str, _Stored] = {}

    def log(self, session_id: str) -> Log:
        return _MemoryLog(self, session_id)

    def _entry(self, session_id: str) -> Entry:
        stored = self.sessions[session_id]
        return Entry(session_id, stored.head.data, stored.last.at, stored.last.length, stored.head.owner)

    def entries(self, owner: str | None, after: tuple[int, str] | None, limit: int | None) -> list[Entry]:
        with self.lock:
            return without_index.page(map(self._entry, self.sessions), owner, after, limit)

    def find(self, words: list[str], owner: str | None, limit: int) -> Iterator[tuple[str, Row]]:
        return without_index.scan(self, words, owner, limit)

    def delete(self, session_ids: Sequence[str], wanted: Callable[[Entry], bool]) -> list[str]:
        with self.lock:
            deleted = [name for name in session_ids if name in self.sessions and wanted(self._entry(name))]
            for name in deleted:
                del self.sessions[name]
            return deleted


class _MemoryLog(Log):
    def __init__(self, backend: MemoryBackend, session_id: str) -> None:
        self._backend, self._id = backend, session_id

    def exclusive(self) -> AbstractContextManager[object]:
        return self._backend.lock

    def read(self, since: Cursor | None, parse: Parse = bytes) -> Changes | None:
        with self._backend.lock:
            if (stored := self._backend.sessions.get(self._id)) is None:
                return None
            seen = since[1] if isinstance(since, tuple) and since[0] is stored else 0
            numbers = sorted({number for commit in stored.commits[seen:] for number in commit})
            return Changes(
                (stored, len(stored.commits)),
                not seen,
                stored.last.at,
                stored.last.last_number,
                stored.head.data if stored.head_version > seen else None,
                [stored.rows[number] for number in numbers],
                [(number, data) for number, all in stored.chunks.items() for at, data in all if at > seen],
            )

    def commit(self, since: Cursor | None, batch: Batch) -> Cursor | None:
        with self._backend.lock:
            stored = self._backend.sessions.get(self._id)
            if since != (stored and (stored, len(stored.commits))):
                return None
            if stored is None:
                assert batch.head is not None
                stored = self._backend.sessions[self._id] = _Stored(batch.head, batch)
            stored.commits.append([put.number for put in batch.puts] + [number for number, _ in batch.moves])
            version, stored.last = len(stored.commits), Batch(*batch[:4])
            if batch.head is not None:
                stored.head, stored.head_version = batch.head, version
            for number, current in batch.moves:
                stored.rows[number] = number, current, stored.rows[number][2]
            for put in batch.puts:
                stored.rows[put.number] = put[:3]
                stored.chunks.pop(put.number, None)
            for number, data in batch.chunks:
                stored.chunks.setdefault(number, []).append((version, data))
            return stored, version

    def place(self, number: int | None, stream: bool = False) -> str:
        return f"session {self._id!r}, {'its header' if number is None else f'record {number}'}"

    def survey(self) -> tuple[Changes | None, list[str]]:
        return self.read(None), []

    def salvage(self, numbers: Sequence[int], chunked: Sequence[int], head: Head | None) -> None:
        """Nothing outside this process can damage memory."""

    def scrub(self, clean: Callable[[bytes], bytes]) -> None:
        """An overwritten record is simply dropped."""
