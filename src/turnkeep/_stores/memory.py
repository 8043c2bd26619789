"""The store that lasts as long as the process."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from turnkeep._stores import without_index
from turnkeep._stores.contract import (
    NEWEST,
    Backend,
    Batch,
    Changes,
    Cursor,
    Entry,
    Head,
    Key,
    Log,
    Row,
    Salvage,
)


@dataclass(eq=False)
class _Stored:
    head: Head
    last: Batch
    rows: dict[int, Row] = field(default_factory=dict)
    chunks: dict[int, list[tuple[int, bytes]]] = field(default_factory=dict)
    # For each commit, the records that it wrote or moved.
    commits: list[list[int]] = field(default_factory=list)
    head_version: int = 0
    attachments: dict[str, bytes] = field(default_factory=dict)
    keys: dict[int, list[int]] = field(default_factory=dict)
    spent: dict[int, bytes] = field(default_factory=dict)
    events: dict[int, bytes] = field(default_factory=dict)


class MemoryBackend(Backend):
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.sessions: dict[str, _Stored] = {}

    def log(self, session_id: str) -> Log:
        return _MemoryLog(self, session_id)

    def entry(self, session_id: str) -> Entry | None:
        if (stored := self.sessions.get(session_id)) is None:
            return None
        return Entry(
            session_id,
            stored.head.data,
            stored.last.at,
            stored.last.length,
            stored.head.owner,
            None,
            stored.head.parent,
            stored.last.run,
        )

    def glance(self, session_ids: Sequence[str]) -> dict[str, tuple[int, bytes]]:
        return {one.id: (one.at, one.run) for one in map(self.entry, session_ids) if one}

    def entries(
        self, owner: str | None, after: tuple[int, str] | None, limit: int | None, parent: str | None = None
    ) -> list[Entry]:
        with self.lock:
            names = [name for name, stored in self.sessions.items() if parent in (None, stored.head.parent)]
            return without_index.page(filter(None, map(self.entry, names)), owner, after, limit)

    def find(self, words: list[str], owner: str | None, limit: int) -> Iterator[tuple[str, Row]]:
        return without_index.scan(self, words, owner, limit)

    def delete(self, session_id: str, wanted: Callable[[Entry], bool]) -> bool:
        with self.lock:
            entry = self.entry(session_id)
            return bool(entry and wanted(entry) and self.sessions.pop(session_id))


class _MemoryLog(Log):
    def __init__(self, backend: MemoryBackend, session_id: str) -> None:
        self._backend, self._id = backend, session_id

    def exclusive(self) -> AbstractContextManager[object]:
        return self._backend.lock

    @property
    def _stored(self) -> _Stored:
        """One that has been deleted holds nothing."""
        return self._backend.sessions.get(self._id) or _Stored(Head(b"", None, None), Batch(0, 0, 0, 0))

    def read(self, since: Cursor | None, everything: bool = False) -> Changes | None:
        with self._backend.lock:
            if (stored := self._backend.sessions.get(self._id)) is None:
                return None
            if since == (cursor := (stored, len(stored.commits))):
                return Changes(cursor)
            seen, last = since[1] if isinstance(since, tuple) and since[0] is stored else 0, stored.last
            if seen or everything:
                numbers = sorted({number for commit in stored.commits[seen:] for number in commit})
            else:
                numbers = list(range(last.last_number - NEWEST + 1, last.last_number + 1))
            return Changes(
                cursor,
                not seen,
                *last.counts,
                stored.head.data if stored.head_version > seen else None,
                [stored.rows[number] for number in numbers if number in stored.rows],
                [(number, data) for number, all in stored.chunks.items() for at, data in all if at > seen],
                run=last.run,
            )

    def fetch(self, since: Cursor, first: int, last: int) -> Sequence[Row] | None:
        with self._backend.lock:
            rows = (stored := self._stored).rows
            if since != (stored, len(stored.commits)):
                return None
            numbers = range(first, last + 1) if last - first < len(rows) else list(rows)
            return [rows[number] for number in numbers if first <= number <= last and number in rows]

    def look_up(self, key: int) -> list[int]:
        return list(self._stored.keys.get(key, ()))

    def keys(self) -> list[Key]:
        with self._backend.lock:
            return [(key, number) for key, numbers in self._stored.keys.items() for number in numbers]

    def attachment(self, digest: str) -> bytes | None:
        return self._stored.attachments.get(digest)

    def spending(self) -> dict[int, bytes] | None:
        return self._stored.spent.copy()

    def events(self, first: int) -> dict[int, bytes]:
        with self._backend.lock:
            events = self._stored.events
            return {number: events[number] for number in range(first, len(events))}

    def commit(self, since: Cursor | None, batch: Batch) -> Cursor | None:
        with self._backend.lock:
            stored = self._backend.sessions.get(self._id)
            if since != (stored and (stored, len(stored.commits))):
                return None
            rows = [(put.number, put.current, put.data) for put in batch.puts]
            if stored is None:
                assert batch.head is not None
                stored = self._backend.sessions[self._id] = _Stored(batch.head, batch)
            stored.commits.append([put.number for put in batch.puts] + [number for number, _ in batch.moves])
            version, stored.last = len(stored.commits), Batch(*batch.counts, run=batch.run)
            if batch.head is not None:
                stored.head, stored.head_version = batch.head, version
            for number, current in batch.moves:
                stored.rows[number] = number, current, stored.rows[number][2]
            for row in rows:
                stored.rows[row[0]] = row
                stored.chunks.pop(row[0], None)
            for number, data in batch.chunks:
                stored.chunks.setdefault(number, []).append((version, data))
            stored.attachments.update(batch.attachments)
            if batch.reindexed:
                stored.keys, stored.spent = {}, {}
            for key, number in batch.keys:
                stored.keys.setdefault(key, []).append(number)
            stored.spent.update(batch.spent)
            stored.events.update(batch.run_change.events if batch.run_change else ())
            return stored, version

    def place(self, number: int | None, stream: bool = False) -> str:
        return f"session {self._id!r}, {'its header' if number is None else f'record {number}'}"

    def place_of_attachment(self, digest: str) -> str:
        return f"session {self._id!r}, attachment {digest}"

    def survey(self) -> tuple[Changes | None, list[str]]:
        return self.read(None, everything=True), []

    def salvage(self, damaged: Salvage) -> None:
        """Nothing outside this process can damage memory."""

    def scrub(self, clean: Callable[[bytes], bytes], attachments: Collection[str]) -> None:
        with self._backend.lock:
            for digest in self._stored.attachments.keys() - set(attachments):
                del self._stored.attachments[digest]
