"""SQLite's schema, its index of words, and erasing from its file."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

from turnkeep._errors import StoreUnavailable
from turnkeep._stores.contract import Options
from turnkeep._stores.sql.backend import SqlBackend
from turnkeep._stores.sql.database import Run
from turnkeep._stores.sqlite.connection import Connection

_MIGRATIONS: dict[str, Sequence[str]] = {
    "0001_sessions_and_messages": (
        """CREATE TABLE turnkeep_sessions (
            key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, owner TEXT, title TEXT,
            updated INTEGER NOT NULL, version INTEGER NOT NULL, last_number INTEGER NOT NULL,
            records INTEGER NOT NULL, length INTEGER NOT NULL,
            indexed INTEGER NOT NULL DEFAULT 0, rebuilt INTEGER NOT NULL DEFAULT 0)""",
        "CREATE INDEX turnkeep_sessions_newest ON turnkeep_sessions (updated, id)",
        "CREATE INDEX turnkeep_sessions_owned ON turnkeep_sessions (owner, updated, id) "
        "WHERE owner IS NOT NULL",
        """CREATE TABLE turnkeep_headers (
            session INTEGER PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL)""",
        """CREATE TABLE turnkeep_messages (
            key INTEGER PRIMARY KEY, session INTEGER NOT NULL, version INTEGER NOT NULL,
            number INTEGER NOT NULL, current INTEGER NOT NULL, id TEXT NOT NULL, role TEXT NOT NULL,
            data TEXT NOT NULL, UNIQUE (session, number))""",
        "CREATE INDEX turnkeep_messages_changed ON turnkeep_messages (session, version)",
        """CREATE TABLE turnkeep_chunks (
            session INTEGER NOT NULL, version INTEGER NOT NULL, number INTEGER NOT NULL, data TEXT NOT NULL,
            PRIMARY KEY (session, version, number))""",
        "CREATE TABLE turnkeep_damaged (session INTEGER NOT NULL, what TEXT NOT NULL, data BLOB NOT NULL)",
    ),
    "0002_search": (
        "CREATE VIRTUAL TABLE turnkeep_words USING fts5 (words, tokenize = 'ascii', detail = none)",
        # A row for each deletion or redaction whose leftovers are still to be erased from the file.
        "CREATE TABLE turnkeep_erasures (key INTEGER PRIMARY KEY AUTOINCREMENT)",
    ),
    "0003_format_version_2": (
        "ALTER TABLE turnkeep_sessions ADD COLUMN parent TEXT",
        "ALTER TABLE turnkeep_sessions ADD COLUMN searched INTEGER NOT NULL DEFAULT 0",
        "CREATE INDEX turnkeep_sessions_children ON turnkeep_sessions (parent, updated, id) "
        "WHERE parent IS NOT NULL",
        """CREATE TABLE turnkeep_attachments (
            session INTEGER NOT NULL, digest TEXT NOT NULL, data BLOB NOT NULL, UNIQUE (session, digest))""",
        """CREATE TABLE turnkeep_keys (
            session INTEGER NOT NULL, hash INTEGER NOT NULL, number INTEGER NOT NULL,
            PRIMARY KEY (session, hash, number)) WITHOUT ROWID""",
        """CREATE TABLE turnkeep_spending (
            session INTEGER NOT NULL, number INTEGER NOT NULL, data TEXT NOT NULL,
            PRIMARY KEY (session, number)) WITHOUT ROWID""",
        # Unlike a foreign key, a trigger acts on a connection that has not asked for it.
        """CREATE TRIGGER turnkeep_sessions_deleted AFTER DELETE ON turnkeep_sessions BEGIN
            DELETE FROM turnkeep_attachments WHERE session = old.key;
            DELETE FROM turnkeep_keys WHERE session = old.key;
            DELETE FROM turnkeep_spending WHERE session = old.key;
        END""",
    ),
    "0004_runs": (
        "ALTER TABLE turnkeep_sessions ADD COLUMN run TEXT",
        "ALTER TABLE turnkeep_sessions ADD COLUMN held INTEGER NOT NULL DEFAULT 0",
        "CREATE INDEX turnkeep_sessions_held ON turnkeep_sessions (id) WHERE held",
        """CREATE TABLE turnkeep_events (
            session INTEGER NOT NULL, number INTEGER NOT NULL, data TEXT NOT NULL,
            PRIMARY KEY (session, number)) WITHOUT ROWID""",
        """CREATE TRIGGER turnkeep_events_deleted AFTER DELETE ON turnkeep_sessions BEGIN
            DELETE FROM turnkeep_events WHERE session = old.key;
        END""",
    ),
}
# The first with RETURNING.
_OLDEST = (3, 35)


def _expect_capable_library() -> None:
    if sqlite3.sqlite_version_info < _OLDEST:
        lack = f"is version {sqlite3.sqlite_version}, and Turnkeep needs {_OLDEST[0]}.{_OLDEST[1]} or later"
    elif not _has_fts5():
        lack = "was built without FTS5, which Turnkeep needs for search"
    else:
        return
    raise StoreUnavailable(
        f"the SQLite in this Python {lack}; install a current Python, or use a folder or PostgreSQL"
    )


def _has_fts5() -> bool:
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        try:
            connection.execute("CREATE VIRTUAL TABLE probe USING fts5 (words)")
        except sqlite3.OperationalError:
            return False
    return True


class SqliteBackend(SqlBackend):
    migrations = _MIGRATIONS
    data_column = "CAST(data AS BLOB)"
    for_update = ""
    put_message = (
        "INSERT INTO turnkeep_messages (session, version, number, current, id, role, data) "
        "VALUES (?, ?, ?, ?, ?, ?, CAST(? AS TEXT)) ON CONFLICT (session, number) "
        "DO UPDATE SET version = excluded.version, current = excluded.current, "
        "id = excluded.id, role = excluded.role, data = excluded.data"
    )

    def __init__(self, path: str, options: Options) -> None:
        _expect_capable_library()
        self.name, self._connection = path, Connection(path, options)
        try:
            begun = self.query("SELECT 1 FROM sqlite_master WHERE name = 'turnkeep_migrations'")
            if not begun or self.due_migrations(self.query):
                with self.transaction(writing=True) as run:
                    self.migrate(run)
        except BaseException:
            self.close()
            raise

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._connection.lock:
            return self._connection.run(sql, parameters)

    @contextlib.contextmanager
    def transaction(self, writing: bool) -> Iterator[Run]:
        connection = self._connection
        with connection.lock:
            try:
                connection.run("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield connection.run
                connection.run("COMMIT")
            except BaseException:
                connection.roll_back()
                raise

    def changes_a_row(self, run: Run, sql: str, parameters: Sequence[Any]) -> bool:
        # RETURNING builds a temporary table, which takes longer than the update.
        run(sql, parameters)
        return bool(run("SELECT changes()")[0][0])

    def data_values(self, data: bytes) -> tuple[Any, ...]:
        return (data,)

    def index(self, run: Run, message_key: int, words: list[str]) -> None:
        run(
            "INSERT OR REPLACE INTO turnkeep_words (rowid, words) VALUES (?, ?)",
            [message_key, " ".join(words)],
        )

    def matching(self, words: list[str]) -> tuple[str, str]:
        # Words hold letters and digits alone, so in quotes none can be read as an operator.
        query = " ".join(f'"{word}"' for word in words)
        return "SELECT rowid FROM turnkeep_words WHERE turnkeep_words MATCH ?", query

    def forget_words(self, run: Run, session_key: int) -> None:
        run(
            "DELETE FROM turnkeep_words WHERE rowid IN (SELECT key FROM turnkeep_messages WHERE session = ?)",
            [session_key],
        )
        run("INSERT INTO turnkeep_erasures DEFAULT VALUES")

    def erase(self) -> None:
        if (last := self.query("SELECT max(key) FROM turnkeep_erasures")[0][0]) is None:
            return
        try:
            # FTS5 only marks words as deleted, until its segments are merged.
            self.query("INSERT INTO turnkeep_words (turnkeep_words) VALUES ('optimize')")
            # secure_delete is not enough: a row that was ever moved leaves a copy in its old page's gap.
            self.query("VACUUM")
            self._connection.empty_log()
        except StoreUnavailable as error:
            raise type(error)(
                f"{error}. The content is gone from the store but not yet from its files: repeat the call"
            ) from error
        self.query("DELETE FROM turnkeep_erasures WHERE key <= ?", [last])

    def close(self) -> None:
        self._connection.close()
