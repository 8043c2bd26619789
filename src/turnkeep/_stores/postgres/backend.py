"""PostgreSQL's schema, its transactions and its index of words."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import psycopg

from turnkeep._model.values import dumps, loads, map_strings
from turnkeep._stores.contract import Batch
from turnkeep._stores.postgres.connections import Connections, execute
from turnkeep._stores.sql.backend import SqlBackend
from turnkeep._stores.sql.database import Run, column_text

_MIGRATION_LOCK = int.from_bytes(b"turnkeep")
# A tsvector holds a little under a megabyte. A message with more is a candidate in every search.
_MAX_WORD_BYTES = 900_000
_TOO_MANY_WORDS = "_"

_PUT = """INSERT INTO turnkeep_messages (session, version, number, current, id, role, data, exact)
    VALUES ({}) ON CONFLICT (session, number) DO UPDATE
    SET version = excluded.version, current = excluded.current,
        data = excluded.data, exact = excluded.exact"""

_MIGRATIONS: dict[str, Sequence[str]] = {
    "0001_sessions_and_messages": (
        """CREATE TABLE turnkeep_sessions (
            key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id text COLLATE "C" NOT NULL UNIQUE,
            owner text, title text, updated bigint NOT NULL, version bigint NOT NULL,
            last_number bigint NOT NULL, records bigint NOT NULL, length bigint NOT NULL,
            indexed bigint NOT NULL DEFAULT 0, rebuilt bigint NOT NULL DEFAULT 0)""",
        "CREATE INDEX turnkeep_sessions_newest ON turnkeep_sessions (updated, id)",
        "CREATE INDEX turnkeep_sessions_owned ON turnkeep_sessions (owner, updated, id) "
        "WHERE owner IS NOT NULL",
        """CREATE TABLE turnkeep_headers (
            session bigint PRIMARY KEY, version bigint NOT NULL, data text NOT NULL)""",
        """CREATE TABLE turnkeep_messages (
            key bigint GENERATED ALWAYS AS IDENTITY, session bigint NOT NULL, version bigint NOT NULL,
            number bigint NOT NULL, current boolean NOT NULL, id text NOT NULL, role text NOT NULL,
            data json NOT NULL, exact text, PRIMARY KEY (session, number))""",
        "CREATE INDEX turnkeep_messages_changed ON turnkeep_messages (session, version)",
        """CREATE TABLE turnkeep_chunks (
            session bigint NOT NULL, version bigint NOT NULL, number bigint NOT NULL, data text NOT NULL,
            PRIMARY KEY (session, version, number))""",
        "CREATE TABLE turnkeep_damaged (session bigint NOT NULL, what text NOT NULL, data bytea NOT NULL)",
        # ANALYZE would keep samples of the content, where they outlive a redaction.
        "ALTER TABLE turnkeep_sessions ALTER title SET STATISTICS 0",
        "ALTER TABLE turnkeep_messages ALTER data SET STATISTICS 0, ALTER exact SET STATISTICS 0",
        "ALTER TABLE turnkeep_headers ALTER data SET STATISTICS 0",
        "ALTER TABLE turnkeep_chunks ALTER data SET STATISTICS 0",
        "ALTER TABLE turnkeep_damaged ALTER data SET STATISTICS 0",
        # One round trip for the usual commit, with plans that the server keeps.
        """CREATE FUNCTION turnkeep_commit_one(
            bigint, bigint, bigint, boolean, text, text, json, text, bigint, bigint, bigint, bigint, boolean
        ) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
            IF NOT $13 THEN PERFORM set_config('synchronous_commit', 'off', true); END IF;
            UPDATE turnkeep_sessions SET version = version + 1, updated = $9, last_number = $10,
                records = $11, length = $12 WHERE key = $1 AND version = $2;
            IF NOT FOUND THEN RETURN false; END IF;
            INSERT INTO turnkeep_messages (session, version, number, current, id, role, data, exact)
                VALUES ($1, $2 + 1, $3, $4, $5, $6, $7, $8) ON CONFLICT (session, number) DO UPDATE
                SET version = $2 + 1, current = $4, data = $7, exact = $8;
            RETURN true;
        END $$""",
    ),
    "0002_search": (
        "CREATE UNIQUE INDEX turnkeep_messages_key ON turnkeep_messages (key)",
        "CREATE TABLE turnkeep_words (message bigint PRIMARY KEY, words tsvector NOT NULL)",
        "CREATE INDEX turnkeep_words_found ON turnkeep_words USING gin (words)",
        "ALTER TABLE turnkeep_words ALTER words SET STATISTICS 0",
    ),
}

_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# A worker that freezes or vanishes must not keep a session's row locked for good.
_BEGIN_WRITING = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'"
_COMMIT_ONE = f"SELECT turnkeep_commit_one({', '.join('?' * 13)})"


class PostgresBackend(SqlBackend):
    migrations = _MIGRATIONS
    data_column = "convert_to(coalesce(exact, data::text), 'UTF8')"
    for_update = "FOR UPDATE"
    put_message = _PUT.format(", ".join("?" * 8))

    def __init__(self, url: str, sync: bool) -> None:
        self._sync, self._connections = sync, Connections(url)
        self.name = self._connections.name
        # Opening starts no pool, so a store that is refused leaves no threads behind.
        with self._connections.direct() as connection:
            run = functools.partial(execute, connection)
            if run("SELECT to_regclass('turnkeep_migrations')")[0][0] is None or self.due_migrations(run):
                with connection.transaction():
                    run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
                    run("SELECT pg_advisory_xact_lock(?)", [_MIGRATION_LOCK])
                    self.migrate(run)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._connections.borrowed() as connection:
            return execute(connection, sql, parameters)

    @contextlib.contextmanager
    def transaction(self, writing: bool) -> Iterator[Run]:
        with self._connections.borrowed() as connection:
            unflushed = "; SET LOCAL synchronous_commit = off" * (not self._sync)
            try:
                connection.execute(_BEGIN_WRITING + unflushed if writing else _BEGIN_READING)
                yield functools.partial(execute, connection)
                connection.execute("COMMIT")
            except BaseException:
                with contextlib.suppress(psycopg.Error):
                    connection.execute("ROLLBACK")
                raise

    def commit_one(self, since: tuple[int, int], batch: Batch) -> bool:
        values = [*since, *self.put_values(batch.puts[0]), *batch[:4], self._sync]
        with self._connections.borrowed() as connection:
            try:
                return bool(execute(connection, _COMMIT_ONE, values)[0][0])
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
