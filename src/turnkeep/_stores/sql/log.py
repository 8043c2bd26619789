"""One session's rows."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

from turnkeep._errors import Damaged
from turnkeep._stores.contract import Batch, Changes, Cursor, Head, Log, Parse, Row
from turnkeep._stores.sql.database import Database, Run, as_bytes, column_text

_ROWS_AT_ONCE = 500


def _all_rows(run: Run, select: str, key: int, parse: Parse) -> list[Row]:
    """By ranges, as with a LIMIT a planner that has no statistics yet reads all the rest for each page."""
    numbers = run("SELECT number FROM turnkeep_messages WHERE session = ? ORDER BY number", [key])
    rows: list[Row] = []
    for start in range(0, len(numbers), _ROWS_AT_ONCE):
        first, last = numbers[start][0], numbers[min(start + _ROWS_AT_ONCE, len(numbers)) - 1][0]
        found = run(f"{select} WHERE session = ? AND number BETWEEN ? AND ?", [key, first, last])
        rows += [(number, current, parse(data)) for number, current, data in sorted(found)]
    return rows


class SqlLog(Log):
    """A cursor is the session's key, which is never used again, and its version."""

    def __init__(self, database: Database, session_id: str) -> None:
        self._db, self._id = database, session_id
        self._held: Run | None = None

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[Run]:
        if self._held is not None:
            yield self._held
            return
        with self._db.transaction(writing=True) as run:
            if self._db.for_update:
                run(f"SELECT 1 FROM turnkeep_sessions WHERE id = ? {self._db.for_update}", [self._id])
            self._held = run
            try:
                yield run
            finally:
                self._held = None

    def _transaction(self, writing: bool) -> AbstractContextManager[Run]:
        return self._db.transaction(writing) if self._held is None else contextlib.nullcontext(self._held)

    def forked(self) -> None:
        self._held = None

    def place(self, number: int | None, stream: bool = False) -> str:
        table = "turnkeep_chunks" if stream else "turnkeep_messages"
        row = "turnkeep_headers" if number is None else f"{table}, number {number}"
        return f"{self._db.name}, session {self._id!r}, {row}"

    def read(self, since: Cursor | None, parse: Parse = bytes) -> Changes | None:
        if since is not None and self._held is None:
            now = self._db.query("SELECT key, version FROM turnkeep_sessions WHERE id = ?", [self._id])
            if now and tuple(now[0]) == since:
                return Changes(since)
        with self._transaction(writing=False) as run:
            changes, problems = self._read(run, since, parse)
        if problems:
            raise Damaged(problems[0])
        return changes

    def _read(self, run: Run, since: Cursor | None, parse: Parse = bytes) -> tuple[Changes | None, list[str]]:
        columns = "key, version, rebuilt, updated, last_number, records"
        if not (found := run(f"SELECT {columns} FROM turnkeep_sessions WHERE id = ?", [self._id])):
            return None, []
        key, version, rebuilt, at, last_number, records = found[0]
        seen = (
            since[1] if isinstance(since, tuple) and since[0] == key and rebuilt <= since[1] <= version else 0
        )
        newer = "WHERE session = ? AND version > ?", [key, seen]
        header = run(f"SELECT data FROM turnkeep_headers {newer[0]}", newer[1])
        select = f"SELECT number, current, {self._db.data_column} FROM turnkeep_messages"
        rows = sorted(run(f"{select} {newer[0]}", newer[1])) if seen else _all_rows(run, select, key, parse)
        chunks = run(f"SELECT number, data FROM turnkeep_chunks {newer[0]} ORDER BY version", newer[1])
        problems = [] if seen or len(rows) >= records else self._missing(rows, records, last_number)
        data = as_bytes(header[0][0]) if header else None if seen else b""
        parts = [(number, as_bytes(chunk)) for number, chunk in chunks]
        return Changes((key, version), not seen, at, last_number, data, rows, parts), problems

    def _missing(self, rows: Sequence[Row], records: int, last_number: int) -> list[str]:
        gaps = sorted(set(range(1, last_number + 1)) - {row[0] for row in rows})
        places = [self.place(number) for number in gaps]
        if len(gaps) > records - len(rows):
            # Some numbers were never used, or were set aside before, and nothing says which.
            places = [" or ".join([places[0], *map(str, gaps[1:])])]
        return [f"{place} is missing; restore it, or run `turnkeep verify --repair`" for place in places]

    def commit(self, since: Cursor | None, batch: Batch) -> Cursor | None:
        simple = len(batch.puts) == 1 and not (batch.head or batch.moves or batch.chunks or batch.settled)
        simple = simple and self._held is None
        if simple and isinstance(since, tuple) and (made := self._db.commit_one(since, batch)) is not None:
            return (since[0], since[1] + 1) if made else None
        with self._transaction(writing=True) as run:
            if isinstance(since, tuple):
                moved = run(
                    "UPDATE turnkeep_sessions SET version = version + 1, updated = ?, last_number = ?, "
                    "records = ?, length = ? WHERE key = ? AND version = ? RETURNING key, version",
                    [*batch[:4], *since],
                )
            else:
                moved = run(
                    "INSERT INTO turnkeep_sessions (updated, last_number, records, length, id, version) "
                    "VALUES (?, ?, ?, ?, ?, 1) ON CONFLICT (id) DO NOTHING RETURNING key, version",
                    [*batch[:4], self._id],
                )
            if not moved:
                return None
            key, version = moved[0]
            self._write(run, key, version, batch)
        return key, version

    def _write(self, run: Run, key: int, version: int, batch: Batch) -> None:
        if batch.head is not None:
            self._write_head(run, key, version, batch.head)
        for number, current in batch.moves:
            run(
                "UPDATE turnkeep_messages SET current = ?, version = ? WHERE session = ? AND number = ?",
                [current, version, key, number],
            )
        for put in batch.puts:
            run(self._db.put_message, [key, version, *self._db.put_values(put)])
        for number in batch.settled:
            run("DELETE FROM turnkeep_chunks WHERE session = ? AND number = ?", [key, number])
        for number, data in batch.chunks:
            run("INSERT INTO turnkeep_chunks VALUES (?, ?, ?, ?)", [key, version, number, data.decode()])

    def _write_head(self, run: Run, key: int, version: int, head: Head) -> None:
        title = None if head.title is None else column_text(head.title)
        run("UPDATE turnkeep_sessions SET title = ?, owner = ? WHERE key = ?", [title, head.owner, key])
        run(
            "INSERT INTO turnkeep_headers VALUES (?, ?, ?) "
            "ON CONFLICT (session) DO UPDATE SET version = excluded.version, data = excluded.data",
            [key, version, head.data.decode()],
        )

    def survey(self) -> tuple[Changes | None, list[str]]:
        with self._transaction(writing=False) as run:
            return self._read(run, None)

    def salvage(self, numbers: Sequence[int], chunked: Sequence[int], head: Head | None) -> None:
        with self.exclusive() as run:
            changes, _ = self._read(run, None)
            assert changes is not None and isinstance(changes.cursor, tuple)
            key, version = changes.cursor[0], changes.cursor[1] + 1
            aside = [(f"message {number}", data) for number, _, data in changes.rows if number in numbers]
            aside += [(f"chunk of {number}", data) for number, data in changes.chunks if number in chunked]
            self._forget_words(run, key)
            for table, chosen in (("messages", numbers), ("chunks", chunked)):
                for number in chosen:
                    run(f"DELETE FROM turnkeep_{table} WHERE session = ? AND number = ?", [key, number])
            if head is not None:
                aside.append(("header", changes.header or b""))
                self._write_head(run, key, version, head)
            for what, data in aside:
                run("INSERT INTO turnkeep_damaged VALUES (?, ?, ?)", [key, what, data])
            kept = [bool(current) for number, current, _ in changes.rows if number not in numbers]
            run(
                "UPDATE turnkeep_sessions SET version = ?, rebuilt = ?, records = ?, length = ? "
                "WHERE key = ?",
                [version, version, len(kept), sum(kept), key],
            )

    def _forget_words(self, run: Run, key: int) -> None:
        self._db.forget_words(run, key)
        run("UPDATE turnkeep_sessions SET indexed = 0 WHERE key = ?", [key])

    def scrub(self, clean: Callable[[bytes], bytes]) -> None:
        with self.exclusive() as run:
            for (key,) in run("SELECT key FROM turnkeep_sessions WHERE id = ?", [self._id]):
                self._forget_words(run, key)
                for (data,) in run("SELECT data FROM turnkeep_damaged WHERE session = ?", [key]):
                    run(
                        "UPDATE turnkeep_damaged SET data = ? WHERE session = ? AND data = ?",
                        [clean(data), key, data],
                    )
        self._db.erase_leftovers()
