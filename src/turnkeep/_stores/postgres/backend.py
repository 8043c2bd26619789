"""PostgreSQL's transactions and its index of words."""

import contextlib
import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import psycopg

from turnkeep._model.values import dumps, loads, map_strings, to_text
from turnkeep._stores.contract import Appended, Batch, Cursor, Options
from turnkeep._stores.postgres import chunks, schema
from turnkeep._stores.postgres.connections import Connections
from turnkeep._stores.sql.backend import SqlBackend
from turnkeep._stores.sql.database import Run, as_bytes, column_text

# A tsvector holds a little under a megabyte. A message with more is a candidate in every search.
_MAX_WORD_BYTES = 900_000
_TOO_MANY_WORDS = "_"

_PUT = """INSERT INTO turnkeep_messages (session, version, number, current, id, role, data, exact)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (session, number) DO UPDATE
    SET version = excluded.version, current = excluded.current, id = excluded.id, role = excluded.role,
        data = excluded.data, exact = excluded.exact"""

_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# A worker that freezes or vanishes must not keep a session's row locked for good.
_BEGIN_WRITING = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'"
_COMMIT = f"SELECT turnkeep_commit({', '.join('?' * 19)})"


class PostgresBackend(SqlBackend):
    appends_together = True
    migrations = schema.MIGRATIONS
    data_column = "convert_to(coalesce(exact, data::text), 'UTF8')"
    text_column = "convert_to({}, 'UTF8')"
    for_update = "FOR UPDATE"
    put_message = _PUT

    def __init__(self, url: str, options: Options) -> None:
        self._sync, self._connections = options.sync, Connections(url, options.timeout)
        self.name = self._connections.name
        # The server gives up on a lock just before we give up on the server, so nothing is written later.
        self._lock_timeout = f"{math.ceil(options.timeout * 900)}ms"
        self._begin_writing = f"{_BEGIN_WRITING}; SET LOCAL lock_timeout = '{self._lock_timeout}'"
        self._begin_writing += "; SET LOCAL synchronous_commit = off" * (not self._sync)
        # Opening starts no pool, so a store that is refused leaves no threads behind.
        with self._connections.direct() as connection:
            if not schema.is_ready(self, connection.run):
                with connection.within(self._begin_writing) as run:
                    schema.prepare(self, run)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._connections.borrowed() as connection:
            return connection.run(sql, parameters)

    @contextlib.contextmanager
    def transaction(self, writing: bool) -> Iterator[Run]:
        with (
            self._connections.borrowed() as connection,
            connection.within(self._begin_writing if writing else _BEGIN_READING) as run,
        ):
            yield run

    def commit_one(self, since: tuple[int, int], batch: Batch) -> bool | None:
        more = batch.head or batch.moves or batch.chunks or batch.attachments or batch.keys
        if more or len(batch.puts) > 1:
            return None
        put = self.put_values(batch.puts[0]) if batch.puts else [None] * 6
        values = [*since, *put, *batch.counts, self._sync, self._lock_timeout]
        values += [batch.spent[0][1].decode() if batch.spent else None, bool(batch.settled)]
        if (change := batch.run_change) is None:
            values += [None] * 3
        else:
            events = {number: data.decode() for number, data in change.events}
            values += [batch.run.decode(), change.held, to_text(events) if events else None]
        with self._connections.borrowed() as connection:
            try:
                return bool(connection.run(_COMMIT, values)[0][0])
            except psycopg.errors.SerializationFailure:
                # This is how a server whose default isolation is stricter says that another came first.
                return False

    def append_all(self, batches: Sequence[tuple[Cursor, Batch]]) -> list[Cursor | None]:
        with self._connections.borrowed() as connection:
            return chunks.append_all(connection.run, batches, self._sync)

    def appended(self, cursors: Collection[Cursor]) -> dict[Cursor, Appended]:
        return chunks.appended(self.query, cursors)

    def glance(self, session_ids: Sequence[str]) -> dict[str, tuple[int, bytes]]:
        sql = "SELECT id, updated, run FROM turnkeep_sessions WHERE id = ANY (string_to_array(?, '/'))"
        # No id has a slash in it, and one string is far quicker to send than an array.
        rows = self.query(sql, ["/".join(session_ids)]) if session_ids else ()
        return {name: (at, as_bytes(run)) for name, at, run in rows}

    def data_values(self, data: bytes) -> tuple[Any, ...]:
        """A NUL or a lone surrogate would break JSON operators on its row, so `exact` keeps the original."""
        if b"\\u0000" not in data and b"\\ud" not in data:
            return data.decode(), None
        return dumps(map_strings(loads(data), column_text)).decode(), data.decode()

    def index(self, run: Run, message_key: int, words: list[str]) -> None:
        text = " ".join(words)
        run(
            "INSERT INTO turnkeep_words VALUES (?, array_to_tsvector(string_to_array(?, ' '))) "
            "ON CONFLICT (message) DO UPDATE SET words = excluded.words",
            [message_key, text if len(text.encode()) <= _MAX_WORD_BYTES else _TOO_MANY_WORDS],
        )

    def matching(self, words: list[str]) -> tuple[str, str]:
        # Words hold letters and digits alone, so in quotes none can be read as an operator.
        query = " & ".join(f"'{word}'" for word in words) + f" | '{_TOO_MANY_WORDS}'"
        return "SELECT message FROM turnkeep_words WHERE words @@ ?::tsquery", query

    def forget_words(self, run: Run, session_key: int) -> None:
        run(
            "DELETE FROM turnkeep_words WHERE message IN "
            "(SELECT key FROM turnkeep_messages WHERE session = ?)",
            [session_key],
        )

    def close(self) -> None:
        self._connections.close()
