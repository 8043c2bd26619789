"""The SQLite store: one file, in WAL mode."""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

from turnkeep._errors import Damaged, StoreUnavailable, TurnkeepError
from turnkeep._stores.files import disk
from turnkeep._stores.sql import Run, SqlBackend

_WAIT_SECONDS = 60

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
    ),
}


class SqliteBackend(SqlBackend):
    migrations = _MIGRATIONS
    data_column = "CAST(data AS BLOB)"
    for_update = ""
    put_message = (
        "INSERT INTO turnkeep_messages (session, version, number, current, id, role, data) "
        "VALUES (?, ?, ?, ?, ?, ?, CAST(? AS TEXT)) ON CONFLICT (session, number) "
        "DO UPDATE SET version = excluded.version, current = excluded.current, data = excluded.data"
    )

    def __init__(self, path: str, sync: bool) -> None:
        self.name, self._sync = path, sync
        self._closed = self._words_forgotten = False
        # A forked child must neither use nor close its parent's connection.
        self._inherited: list[sqlite3.Connection] = []
        try:
            disk.make_folder(os.path.dirname(path), sync)
            # Closing any descriptor of an open database would drop this process's locks on it.
            with contextlib.suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except OSError as error:
            raise disk.unavailable(error, path) from error
        self._connect()
        try:
            begun = self.query("SELECT 1 FROM sqlite_master WHERE name = 'turnkeep_migrations'")
            if not begun or self.due_migrations(self.query):
                with self.transaction(writing=True) as run:
                    self.migrate(run)
        except BaseException:
            self.close()
            raise

    def _connect(self) -> None:
        self._pid, self._lock = os.getpid(), threading.RLock()
        try:
            self._connection = sqlite3.connect(
                self.name, _WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise self._translated(error) from error
        self._connection.text_factory = lambda data: data.decode("utf-8", "surrogateescape")
        # Switching to WAL fails at once, without waiting, if another process is doing the same.
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            try:
                self._run("PRAGMA journal_mode = WAL")
                break
            except StoreUnavailable as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)
        self._run(f"PRAGMA synchronous = {'FULL' if self._sync else 'NORMAL'}")
        self._run(f"PRAGMA fullfsync = {int(self._sync)}")
        # Always on, as a secret that is redacted later may sit in any page that an update frees.
        self._run("PRAGMA secure_delete = ON")

    def _ours(self) -> threading.RLock:
        if self._closed:
            raise StoreUnavailable(f"{self.name} has been closed; open it again")
        if self._pid != os.getpid():
            self._inherited.append(self._connection)
            self._connect()
        return self._lock

    def _run(self, sql: str, parameters: Sequence[Any] = (), /) -> list[Any]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._translated(error) from error

    def _translated(self, error: sqlite3.Error) -> TurnkeepError:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return Damaged(f"{self.name}: {error}; restore a backup, or try the sqlite3 shell's .recover")
        return StoreUnavailable(
            f"{self.name}: {error}; check its permissions, the free space and other writers"
        )

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._ours():
            return self._run(sql, parameters)

    @contextlib.contextmanager
    def transaction(self, writing: bool) -> Iterator[Run]:
        with self._ours():
            try:
                self._run("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield self._run
                self._run("COMMIT")
            except BaseException:
                with contextlib.suppress(sqlite3.Error):
                    self._connection.rollback()
                raise

    def data_values(self, data: bytes) -> tuple[Any, ...]:
        return (data,)

    def index(self, run: Run, message_key: int, words: list[str]) -> None:
        run(
            "INSERT OR REPLACE INTO turnkeep_words (rowid, words) VALUES (?, ?)",
            [message_key, " ".join(words)],
        )

    def matching(self, words: list[str]) -> tuple[str, str]:
        # Words hold letters and digits alone, so in quotes none can be read as an operator.
        return "SELECT rowid FROM turnkeep_words WHERE turnkeep_words MATCH ?", " ".join(
            f'"{w}"' for w in words
        )

    def forget_words(self, run: Run, session_key: int) -> None:
        run(
            "DELETE FROM turnkeep_words WHERE rowid IN (SELECT key FROM turnkeep_messages WHERE session = ?)",
            [session_key],
        )
        self._words_forgotten |= bool(run("SELECT changes()")[0][0])

    def erase_leftovers(self) -> None:
        with self._ours():
            if self._words_forgotten:
                # FTS5 only marks words as deleted, until its segments are merged.
                self._run("INSERT INTO turnkeep_words (turnkeep_words) VALUES ('optimize')")
                self._words_forgotten = False
            deadline = time.monotonic() + _WAIT_SECONDS
            while self._run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                if time.monotonic() > deadline:
                    raise StoreUnavailable(
                        f"{self.name}: the content is gone, but a reader keeps a copy in the log; "
                        "when that ends, run PRAGMA wal_checkpoint(TRUNCATE)"
                    )
                time.sleep(0.005)

    def close(self) -> None:
        if not self._closed and self._pid == os.getpid():
            with self._lock:
                self._connection.close()
        self._closed = True
