"""The PostgreSQL store. It keeps no state in a connection, so it works behind a transaction pooler."""

import contextlib
import functools
import os
import re
import selectors
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

from turnkeep._errors import InvalidInput, StoreUnavailable
from turnkeep._model.values import dumps, loads, map_strings
from turnkeep._stores.contract import Batch
from turnkeep._stores.sql import Run, SqlBackend, column_text, put_values

_WAIT_SECONDS = 5
_POOL_SIZE = 16
_MIGRATION_LOCK = int.from_bytes(b"turnkeep")
# A tsvector holds a little under a megabyte.
_MAX_WORD_BYTES = 900_000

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
    ),
}

_Connection = psycopg.Connection[tuple[Any, ...]]


class PostgresBackend(SqlBackend):
    migrations = _MIGRATIONS
    data_column = "convert_to(coalesce(exact, data::text), 'UTF8')"
    for_update = "FOR UPDATE"
    put_message = _PUT.format(", ".join("?" * 8))

    def __init__(self, url: str, sync: bool) -> None:
        self._url, self._sync = url, sync
        try:
            given = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):
            raise InvalidInput(f"not a valid PostgreSQL URL; {_ESCAPE}") from None
        # An unescaped character would make part of the password pass for the host, which errors show.
        if "@" in f"{given.get('host')}{given.get('dbname')}" or re.search(
            r"[^\d,]", str(given.get("port", ""))
        ):
            raise InvalidInput(f"not a valid PostgreSQL URL; {_ESCAPE}")
        self._password = str(given.get("password") or "")
        self.name = (
            f"PostgreSQL at {given.get('host', 'localhost')}, database {given.get('dbname', '(default)')}"
        )
        # Prepared statements belong to one server connection, which a pooler may swap at any time.
        self._settings: dict[str, Any] = {
            "autocommit": True,
            "prepare_threshold": None,
            "client_encoding": "UTF8",
        }
        self._settings |= {key: value for key, value in _TIMEOUTS.items() if key not in given}
        self._pools: dict[int, ConnectionPool[_Connection]] = {}
        self._closed = False
        # A pool would go on retrying in the background. A direct connection says at once what is wrong.
        with self._translating(), psycopg.connect(url, **self._settings) as connection:
            run = functools.partial(_run, connection)
            if run("SELECT to_regclass('turnkeep_migrations')")[0][0] is None or self.due_migrations(run):
                with connection.transaction():
                    run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
                    run("SELECT pg_advisory_xact_lock(?)", [_MIGRATION_LOCK])
                    self.migrate(run)

    @contextlib.contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.Error, UnicodeError) as error:
            cause = " ".join(str(error).partition("\nDETAIL")[0].partition("\nCONTEXT")[0].split())
            message = f"{self.name}: {cause}; check that the server is up, and try again"
            for secret in filter(None, (self._password, unquote(self._password))):
                message = message.replace(secret, "***")
            raise StoreUnavailable(message) from None

    def _pool(self) -> ConnectionPool[_Connection]:
        """A forked child gets a pool of its own, and leaves its parent's connections alone."""
        if self._closed:
            raise StoreUnavailable(f"{self.name} has been closed; open it again")
        if (pool := self._pools.get(os.getpid())) is None:
            pool = ConnectionPool(
                self._url,
                kwargs=self._settings,
                min_size=0,
                max_size=_POOL_SIZE,
                timeout=_WAIT_SECONDS,
                # Short, or after an outage the pool would be asleep in its back-off.
                reconnect_timeout=1,
                open=False,
            )
            pool = self._pools.setdefault(os.getpid(), pool)
            pool.open()
        return pool

    @contextlib.contextmanager
    def _connection(self) -> Iterator[_Connection]:
        with self._translating():
            pool = self._pool()
            connection = pool.getconn()
            while _was_dropped(connection):
                connection.close()
                pool.putconn(connection)
                connection = pool.getconn()
            try:
                yield connection
            finally:
                pool.putconn(connection)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._connection() as connection:
            return _run(connection, sql, parameters)

    @contextlib.contextmanager
    def transaction(self, writing: bool) -> Iterator[Run]:
        with self._connection() as connection:
            level = "READ COMMITTED" if writing else "REPEATABLE READ READ ONLY"
            unflushed = "; SET LOCAL synchronous_commit = off" * (writing and not self._sync)
            try:
                connection.execute(f"BEGIN ISOLATION LEVEL {level}{unflushed}")
                yield functools.partial(_run, connection)
                connection.execute("COMMIT")
            except BaseException:
                with contextlib.suppress(psycopg.Error):
                    connection.execute("ROLLBACK")
                raise

    def commit_one(self, since: tuple[int, int], batch: Batch) -> bool:
        values = [*since, *put_values(self, batch.puts[0]), *batch[:4], self._sync]
        return bool(self.query(f"SELECT turnkeep_commit_one({', '.join('?' * 13)})", values)[0][0])

    def data_values(self, data: bytes) -> tuple[Any, ...]:
        """X2: a NUL or lone surrogate would break JSON operators on its row, so `exact` has those."""
        if b"\\u0000" not in data and b"\\ud" not in data:
            return data.decode(), None
        return dumps(map_strings(loads(data), column_text)).decode(), data.decode()

    def index(self, run: Run, message_key: int, words: list[str]) -> None:
        text = " ".join(words).encode()[:_MAX_WORD_BYTES].decode("utf-8", "ignore").strip()
        run(
            "INSERT INTO turnkeep_words VALUES (?, array_to_tsvector(string_to_array(?, ' '))) "
            "ON CONFLICT (message) DO UPDATE SET words = excluded.words",
            [message_key, text],
        )

    def matching(self, words: list[str]) -> tuple[str, str]:
        # Words hold letters and digits alone, so in quotes none can be read as an operator.
        return "SELECT message FROM turnkeep_words WHERE words @@ ?::tsquery", " & ".join(
            f"'{w}'" for w in words
        )

    def forget_words(self, run: Run, session_key: int) -> None:
        run(
            "DELETE FROM turnkeep_words WHERE message IN "
            "(SELECT key FROM turnkeep_messages WHERE session = ?)",
            [session_key],
        )

    def close(self) -> None:
        self._closed = True
        if (pool := self._pools.pop(os.getpid(), None)) is not None:
            pool.close()


_ESCAPE = "write postgresql://user:password@host:port/database, with any @ / : ? # % in the password escaped"
# Without these, a server that has vanished would keep a caller waiting for minutes.
_TIMEOUTS = {
    "connect_timeout": _WAIT_SECONDS,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 20_000,
}


def _run(connection: _Connection, sql: str, parameters: Sequence[Any] = (), /) -> list[Any]:
    cursor = connection.execute(sql.replace("?", "%s").encode(), parameters or None, binary=bool(parameters))
    return cursor.fetchall() if cursor.pgresult is not None and cursor.pgresult.nfields else []


def _was_dropped(connection: _Connection) -> bool:
    """An idle connection has nothing to read, unless the server has said goodbye."""
    with getattr(selectors, "PollSelector", selectors.SelectSelector)() as selector:
        selector.register(connection.fileno(), selectors.EVENT_READ)
        return bool(selector.select(0))
