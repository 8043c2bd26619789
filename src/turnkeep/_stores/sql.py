"""All that SQLite and PostgreSQL do alike. Each supplies its connections, schema and word index."""

import contextlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Protocol

from turnkeep._errors import Damaged, StoreUnavailable
from turnkeep._model.values import well_formed
from turnkeep._stores.contract import Backend, Batch, Changes, Cursor, Entry, Head, Log, Put, Row
from turnkeep._stores.scanning import words_of

_INDEXED_AT_ONCE = 500


class Run(Protocol):
    """Runs one statement, with `?` for each parameter, and returns its rows."""

    def __call__(self, sql: str, parameters: Sequence[Any] = (), /) -> list[Any]: ...


class SqlBackend(Backend):
    # Named migrations, in order. A released one never changes.
    migrations: ClassVar[dict[str, Sequence[str]]]
    # How to select a message's JSON as bytes, to lock a session's row, and to write a message.
    data_column: ClassVar[str]
    for_update: ClassVar[str]
    put_message: ClassVar[str]
    name: str

    @abstractmethod
    def transaction(self, writing: bool) -> AbstractContextManager[Run]:
        """One that only reads sees a single snapshot."""

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """One statement, as its own transaction."""

    @abstractmethod
    def data_values(self, data: bytes) -> tuple[Any, ...]: ...

    @abstractmethod
    def index(self, run: Run, message_key: int, words: list[str]) -> None: ...

    @abstractmethod
    def matching(self, words: list[str]) -> tuple[str, str]:
        """A query for the keys of the messages that have all the words, and its one parameter."""

    @abstractmethod
    def forget_words(self, run: Run, session_key: int) -> None: ...

    def erase_leftovers(self) -> None:
        """Removes what deleted rows left behind in the database's files, where that is ours to do."""

    def commit_one(self, since: tuple[int, int], batch: Batch) -> bool | None:
        """A shortcut for a batch of one message, if the database has one."""
        return None

    def migrate(self, run: Run) -> None:
        """Its caller keeps other processes out meanwhile."""
        run("CREATE TABLE IF NOT EXISTS turnkeep_migrations (name TEXT PRIMARY KEY)")
        for name in self.due_migrations(run):
            for statement in self.migrations[name]:
                run(statement)
            run("INSERT INTO turnkeep_migrations (name) VALUES (?)", [name])

    def due_migrations(self, run: Run) -> list[str]:
        applied = {name for (name,) in run("SELECT name FROM turnkeep_migrations")}
        if unknown := sorted(applied - self.migrations.keys()):
            raise StoreUnavailable(
                f"{self.name} has a newer version of the schema ({unknown[-1]}); upgrade Turnkeep"
            )
        return [name for name in self.migrations if name not in applied]

    def log(self, session_id: str) -> Log:
        return SqlLog(self, session_id)

    def entries(self, owner: str | None, after: tuple[int, str] | None, limit: int | None) -> list[Entry]:
        conditions = ["s.owner = ?"] * (owner is not None) + ["(s.updated, s.id) < (?, ?)"] * (
            after is not None
        )
        where = f"WHERE {' AND '.join(conditions)}" if conditions else ""
        parameters = [*[owner] * (owner is not None), *(after or ()), 2**62 if limit is None else limit]
        rows = self.query(f"{_ENTRIES} {where} ORDER BY s.updated DESC, s.id DESC LIMIT ?", parameters)
        return [_entry(row) for row in rows]

    def delete(self, session_ids: Sequence[str], wanted: Callable[[Entry], bool]) -> list[str]:
        deleted = []
        for session_id in session_ids:
            with self.transaction(writing=True) as run:
                keys = run(f"SELECT key FROM turnkeep_sessions WHERE id = ? {self.for_update}", [session_id])
                if keys and wanted(_entry(run(f"{_ENTRIES} WHERE s.id = ?", [session_id])[0])):
                    self.forget_words(run, keys[0][0])
                    for table in ("messages", "chunks", "headers", "damaged"):
                        run(f"DELETE FROM turnkeep_{table} WHERE session = ?", keys[0])
                    run("DELETE FROM turnkeep_sessions WHERE key = ?", keys[0])
                    deleted.append(session_id)
        if deleted:
            self.erase_leftovers()
        return deleted

    def find(self, words: list[str], owner: str | None, limit: int) -> Iterator[tuple[str, Row]]:
        mine, parameters = ("", []) if owner is None else ("AND s.owner = ?", [owner])
        for (session_id,) in self.query(
            f"SELECT id FROM turnkeep_sessions s WHERE indexed < version {mine}", parameters
        ):
            while self._index_more(session_id):
                pass
        keys, wanted = self.matching(words)
        rows = self.query(
            f"SELECT s.id, number, current, {self.data_column} FROM turnkeep_messages m "
            f"JOIN turnkeep_sessions s ON s.key = m.session WHERE m.key IN ({keys}) {mine} "
            "ORDER BY s.updated DESC, s.id DESC, number DESC LIMIT ?",
            [wanted, *parameters, limit],
        )
        return ((session_id, (number, bool(current), data)) for session_id, number, current, data in rows)

    def _index_more(self, session_id: str) -> bool:
        """The index catches up when it is searched, so that appending never pays for it."""
        with self.transaction(writing=True) as run:
            found = run(
                f"SELECT key, indexed, version FROM turnkeep_sessions WHERE id = ? {self.for_update}",
                [session_id],
            )
            if not found:
                return False
            key, indexed, version = found[0]
            reach = min(indexed + _INDEXED_AT_ONCE, version)
            for message_key, number, data in run(
                f"SELECT key, number, {self.data_column} FROM turnkeep_messages "
                "WHERE session = ? AND version > ? AND version <= ?",
                [key, indexed, reach],
            ):
                self.index(run, message_key, words_of(data, self.log(session_id), number))
            run("UPDATE turnkeep_sessions SET indexed = ? WHERE key = ?", [reach, key])
            return bool(reach < version)


_ENTRIES = (
    "SELECT s.id, h.data, s.updated, s.length, s.owner FROM turnkeep_sessions s "
    "LEFT JOIN turnkeep_headers h ON h.session = s.key"
)


def _entry(row: Sequence[Any]) -> Entry:
    return Entry(row[0], _as_bytes(row[1]), *row[2:])


def _as_bytes(value: str | bytes | None) -> bytes:
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else bytes(value or b"")


def column_text(text: str) -> str:
    """X2: text for a column that only repeats what the JSON holds exactly."""
    return well_formed(text).replace("\x00", "\ufffd")


class SqlLog(Log):
    """A cursor is the session's key, which is never used again, and its version."""

    def __init__(self, backend: SqlBackend, session_id: str) -> None:
        self._db, self._id = backend, session_id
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

    def place(self, number: int | None) -> str:
        row = "turnkeep_headers" if number is None else f"turnkeep_messages, number {number}"
        return f"{self._db.name}, session {self._id!r}, {row}"

    def read(self, since: Cursor | None) -> Changes | None:
        if since is not None and self._held is None:
            now = self._db.query("SELECT key, version FROM turnkeep_sessions WHERE id = ?", [self._id])
            if now and tuple(now[0]) == since:
                return Changes(since)
        with self._transaction(writing=False) as run:
            changes, problems = self._read(run, since)
        if problems:
            raise Damaged(problems[0])
        return changes

    def _read(self, run: Run, since: Cursor | None) -> tuple[Changes | None, list[str]]:
        columns = "key, version, rebuilt, updated, last_number, records"
        if not (found := run(f"SELECT {columns} FROM turnkeep_sessions WHERE id = ?", [self._id])):
            return None, []
        key, version, rebuilt, at, last_number, records = found[0]
        seen = (
            since[1] if isinstance(since, tuple) and since[0] == key and rebuilt <= since[1] <= version else 0
        )
        newer = "WHERE session = ? AND version > ?", [key, seen]
        header = run(f"SELECT data FROM turnkeep_headers {newer[0]}", newer[1])
        rows = sorted(
            run(f"SELECT number, current, {self._db.data_column} FROM turnkeep_messages {newer[0]}", newer[1])
        )
        chunks = run(f"SELECT number, data FROM turnkeep_chunks {newer[0]} ORDER BY version", newer[1])
        problems = []
        if not seen and len(rows) < records:
            gaps = sorted(set(range(1, last_number + 1)) - {row[0] for row in rows})
            problems.append(
                f"{self.place(gaps[0])} is missing; restore it, or run `turnkeep verify --repair`"
            )
        data = _as_bytes(header[0][0]) if header else None if seen else b""
        parts = [(number, _as_bytes(chunk)) for number, chunk in chunks]
        return Changes((key, version), not seen, at, last_number, data, rows, parts), problems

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
            run(self._db.put_message, [key, version, *put_values(self._db, put)])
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
            self.forget_words(run, key)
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

    def forget_words(self, run: Run, key: int) -> None:
        self._db.forget_words(run, key)
        run("UPDATE turnkeep_sessions SET indexed = 0 WHERE key = ?", [key])

    def scrub(self, clean: Callable[[bytes], bytes]) -> None:
        with self.exclusive() as run:
            for (key,) in run("SELECT key FROM turnkeep_sessions WHERE id = ?", [self._id]):
                self.forget_words(run, key)
                for (data,) in run("SELECT data FROM turnkeep_damaged WHERE session = ?", [key]):
                    run(
                        "UPDATE turnkeep_damaged SET data = ? WHERE session = ? AND data = ?",
                        [clean(data), key, data],
                    )
        self._db.erase_leftovers()


def put_values(db: SqlBackend, put: Put) -> list[Any]:
    return [put.number, put.current, column_text(put.id), put.role, *db.data_values(put.data)]
