"""PostgreSQL's transactions and its index of words."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import psycopg

from turnkeep._model.values import dumps, loads, map_strings
from turnkeep._stores.contract import Batch, Options
from turnkeep._stores.postgres import schema
from turnkeep._stores.postgres.connections import Connections
from turnkeep._stores.sql.backend import SqlBackend
from turnkeep._stores.sql.database import Run, column_text

# A tsvector holds a little under a megabyte. A message with more is a candidate in every search.
_MAX_WORD_BYTES = 900_000
_TOO_MANY_WORDS = "_"

_PUT = """INSERT INTO turnkeep_messages (session, version, number, current, id, role, data, exact)
    VALUES ({}) ON CONFLICT (session, number) DO UPDATE
    SET version = excluded.version, current = excluded.current, id = excluded.id, role = excluded.role,
        data = excluded.data, exact = excluded.exact"""

_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# A worker that freezes or vanishes must not keep a session's row locked for good.
_BEGIN_WRITING = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'"
_COMMIT_MESSAGE = f"SELECT turnkeep_commit_message({', '.join('?' * 15)})"


class PostgresBackend(SqlBackend):
    migrations = schema.MIGRATIONS
    data_column = "convert_to(coalesce(exact, data::text), 'UTF8')"
    for_update = "FOR UPDATE"
    put_message = _PUT.format(", ".join("?" * 8))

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
        more = batch.head or batch.moves or batch.chunks or batch.settled or batch.attachments or batch.keys
        if more or batch.run_change or len(batch.puts) != 1:
            return None
        spent = batch.spent[0][1].decode() if batch.spent else None
        values = [*since, *self.put_values(batch.puts[0]), *batch[:4], self._sync, self._lock_timeout, spent]
        with self._connections.borrowed() as connection:
            try:
                return bool(connection.run(_COMMIT_MESSAGE, values)[0][0])
            except psycopg.errors.SerializationFailure:
                # This is how a server whose default isolation is stricter says that another came first.
                return False

    def data_values(self, data: bytes) -> tuple[Any, ...]:
        """X2: a NUL or lone surrogate would break JSON operators on its row, so `exact` has those."""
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
