"""A connection to an SQLite file in WAL mode, which threads share and no forked child inherits."""

import contextlib
import os
import shutil
import sqlite3
import sys
import threading
import time
import weakref
from collections.abc import Sequence
from typing import Any

from turnkeep._errors import Damaged, StoreUnavailable, TimedOut, TurnkeepError
from turnkeep._stores import disk
from turnkeep._stores.contract import Options

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.01
_LITTLE_SPACE = 1 << 16


class Connection:
    """Whoever calls `run` or `roll_back` holds `lock`."""

    def __init__(self, path: str, options: Options) -> None:
        self._path, (self._sync, self._timeout) = path, options
        self.lock = threading.RLock()
        self._pause = threading.Condition(self.lock)
        self._open: sqlite3.Connection | None = None
        self._closed = False
        with _registering:
            try:
                disk.make_folder(os.path.dirname(path), self._sync)
                # Closing any descriptor of an open database would drop this process's locks on it.
                with contextlib.suppress(FileExistsError):
                    os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            except OSError as error:
                raise disk.unavailable(error, path) from error
            _connections.add(self)

    def run(self, sql: str, parameters: Sequence[Any] = (), /) -> list[Any]:
        began = None
        while True:
            try:
                return (self._open or self._connect()).execute(sql, parameters).fetchall()
            except sqlite3.Error as error:
                if not getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                    raise self._translated(error) from error
            began = self._wait(began, "keeps it locked")

    def _wait(self, began: float | None, doing: str) -> float:
        """Between transactions, other threads go ahead meanwhile."""
        began = began or time.monotonic()
        if (waited := time.monotonic() - began) > self._timeout:
            raise TimedOut(
                f"{self._path}: another program {doing}, and has done for {self._timeout:g} seconds; "
                "see whether one is stopped, and try again"
            )
        pause = time.sleep if self._open and self._open.in_transaction else self._pause.wait
        pause(min(_SHORTEST_PAUSE + waited / 10, _LONGEST_PAUSE))
        return began

    def _connect(self) -> sqlite3.Connection:
        if self._closed:
            raise StoreUnavailable(f"{self._path} has been closed; open it again")
        # SQLite itself must not wait, as it would keep this process's other threads out meanwhile.
        connection = sqlite3.connect(self._path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            connection.text_factory = lambda data: data.decode("utf-8", "surrogateescape")
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            connection.execute(f"PRAGMA synchronous = {'FULL' if self._sync else 'NORMAL'}")
            connection.execute(f"PRAGMA fullfsync = {int(self._sync)}")
            # Some builds turn it on. It costs writes, and erasing rewrites the whole file anyway.
            connection.execute("PRAGMA secure_delete = FAST")
        except BaseException:
            connection.close()
            raise
        self._open = connection
        return connection

    def _translated(self, error: sqlite3.Error) -> TurnkeepError:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return Damaged(f"{self._path}: {error}; restore a backup, or try the sqlite3 shell's .recover")
        return StoreUnavailable(f"{self._path}: {error}; {self._next_step()}")

    def _next_step(self) -> str:
        """SQLite's own words for these causes are "unable to open" and "I/O error"."""
        folder = os.path.dirname(self._path)
        with contextlib.suppress(OSError):
            if shutil.disk_usage(folder).free < _LITTLE_SPACE:
                return "its disk is full, so free some space"
            if not os.access(folder, os.W_OK):
                return "its folder is read-only, and SQLite writes there even to read; copy it elsewhere"
        return "check its permissions, the free space and other writers"

    def roll_back(self) -> None:
        if self._open is not None:
            with contextlib.suppress(sqlite3.Error):
                self._open.rollback()

    def empty_log(self) -> None:
        began = None
        with self.lock:
            while not self._try_checkpoint():
                began = self._wait(began, "keeps a transaction open")

    def _try_checkpoint(self) -> bool:
        """Here SQLite does wait a little, with writers held off, or a busy store would never let it end."""
        self.run(f"PRAGMA busy_timeout = {_LONGEST_PAUSE * 1000:.0f}")
        try:
            return not self.run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
        finally:
            self.run("PRAGMA busy_timeout = 0")

    def disconnect(self) -> None:
        """The next statement connects again."""
        with self.lock:
            if self._open is not None:
                self._open.close()
                self._open = None

    def close(self) -> None:
        with self.lock:
            self._closed = True
            self.disconnect()


_connections: weakref.WeakSet[Connection] = weakref.WeakSet()
_registering = threading.RLock()
_paused: list[Connection] = []


def _before_fork() -> None:
    """A child inherits SQLite's notes of which locks are held, but not the locks.

    Even a new connection there would take none. The parent, on closing, would think itself the last
    user and remove the log that the child is still committing to. So no connection is open at a fork.
    """
    _registering.acquire()
    for connection in list(_connections):
        connection.lock.acquire()
        _paused.append(connection)
        connection.disconnect()


def _after_fork() -> None:
    while _paused:
        _paused.pop().lock.release()
    _registering.release()


if sys.platform != "win32":
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
