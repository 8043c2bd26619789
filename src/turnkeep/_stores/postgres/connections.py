"""Connections to PostgreSQL. None keeps any state, so they work behind a transaction pooler."""

import contextlib
import math
import os
import re
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from turnkeep._errors import InvalidInput, StoreUnavailable, TimedOut
from turnkeep._stores.postgres.link import Link, Silence
from turnkeep._stores.timed_lock import TimedLock

_POOL_SIZE = 16
_POOL_WAIT_SECONDS = 0.5
_CONNECT_SECONDS = 5
# Without these, a server that has vanished would keep a caller waiting for minutes.
_TIMEOUTS = {
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 20_000,
}
_BAD_URL = (
    "not a valid PostgreSQL URL; write postgresql://user:password@host:port/database, "
    "with any @ / : ? # % in the password escaped"
)
# By the start of the error's SQLSTATE.
_NEXT_STEPS = {
    "22": "check that the database's encoding is UTF8",
    "25006": "connect to a server that takes writes",
    "3F": "create the schema that search_path names",
    "42": "check the user's privileges, and that Turnkeep's tables are as it made them",
    "53": "check the server's free space, memory and connections",
    "55P03": "see whether another program is stopped in a transaction, and try again",
}


class _Pool:
    """One process's connections. Threads queue at `lock`, so a busy pool is not taken for an outage."""

    def __init__(self, url: str, settings: dict[str, Any], name: str, timeout: float, size: int) -> None:
        self.lock = TimedLock(threading.Semaphore(size), timeout, f"{name}: all {size} connections")
        self.connections: ConnectionPool[Link] = ConnectionPool(
            url,
            connection_class=Link,
            kwargs=settings,
            min_size=0,
            max_size=size,
            timeout=_POOL_WAIT_SECONDS,
            # Short, or after an outage the pool would be asleep in its back-off.
            reconnect_timeout=1,
            open=True,
        )


class Connections:
    def __init__(self, url: str, timeout: float) -> None:
        url, self._size = _without_pool_size(url)
        given, self._timeout = _parsed(url), timeout
        self._url, self._password = url, str(given.get("password") or "")
        server = f"{given.get('host', 'localhost')}:{given.get('port', '')}".rstrip(":")
        self.name = f"PostgreSQL at {server}, database {given.get('dbname', '(default)')}"
        # Prepared statements belong to one server connection, which a pooler may swap at any time.
        self._settings: dict[str, Any] = {
            "autocommit": True,
            "prepare_threshold": None,
            "client_encoding": "UTF8",
        }
        limits = _TIMEOUTS | {"connect_timeout": min(_CONNECT_SECONDS, math.ceil(timeout))}
        self._settings |= {key: value for key, value in limits.items() if key not in given}
        self._pools: dict[int, _Pool] = {}
        self._closing = weakref.finalize(self, _close_own, self._pools)

    def _unavailable(self, error: Exception) -> StoreUnavailable:
        """The detail and context of an error may quote a message, so they are left out."""
        cause = " ".join(str(error).partition("\nDETAIL")[0].partition("\nCONTEXT")[0].split())
        state = getattr(error, "sqlstate", None) or ""
        steps = (step for start, step in _NEXT_STEPS.items() if state.startswith(start))
        message = (
            f"{self.name}: {cause}; {next(steps, 'check the URL and that the server is up, and try again')}"
        )
        waited = isinstance(
            error, Silence | psycopg.errors.LockNotAvailable | psycopg.errors.ConnectionTimeout
        )
        kind = TimedOut if waited else StoreUnavailable
        return kind(message.replace(self._password, "***") if self._password else message)

    @contextlib.contextmanager
    def direct(self) -> Iterator[Link]:
        """A pool goes on retrying in the background. A connection of our own says at once what is wrong."""
        try:
            with contextlib.closing(Link.connect(self._url, **self._settings)) as connection:
                connection.patience = self._timeout
                yield connection
        except (psycopg.Error, UnicodeError) as error:
            raise self._unavailable(error) from None

    def _pool(self) -> _Pool:
        """A forked child gets a pool of its own, and leaves its parent's connections alone."""
        if not self._closing.alive:
            raise StoreUnavailable(f"{self.name} has been closed; open it again")
        if (pool := self._pools.get(os.getpid())) is None:
            made = _Pool(self._url, self._settings, self.name, self._timeout, self._size)
            if (pool := self._pools.setdefault(os.getpid(), made)) is not made:
                made.connections.close()
        return pool

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[Link]:
        pool = self._pool()
        with pool.lock:
            try:
                if (connection := _living(pool.connections)) is None:
                    with self.direct() as connection:
                        yield connection
                else:
                    try:
                        connection.patience = self._timeout
                        yield connection
                    finally:
                        pool.connections.putconn(connection)
            except (psycopg.Error, UnicodeError) as error:
                raise self._unavailable(error) from None

    def close(self) -> None:
        self._closing()


def _without_pool_size(url: str) -> tuple[str, int]:
    """It is the one parameter that is ours, and libpq would refuse it."""
    if (found := re.search(r"(?<=[?&])pool_size=([^&]*)&?", url)) is None:
        return url, _POOL_SIZE
    if not re.fullmatch(r"[1-9][0-9]{0,2}", found[1]):
        raise InvalidInput("pool_size in a PostgreSQL URL must be a whole number from 1 to 999")
    return (url[: found.start()] + url[found.end() :]).rstrip("?&"), int(found[1])


def _parsed(url: str) -> dict[str, Any]:
    given = None
    # libpq's own complaint quotes the URL, so it is kept even out of the error's context.
    with contextlib.suppress(psycopg.Error, UnicodeError):
        given = conninfo_to_dict(url)
    if given is None or "\x00" in url:
        raise InvalidInput(_BAD_URL)
    # An unescaped character would make part of the password pass for the host, which errors show.
    if "@" in f"{given.get('host')}{given.get('dbname')}" or re.search(r"[^\d,]", str(given.get("port", ""))):
        raise InvalidInput(_BAD_URL)
    return given


def _living(pool: ConnectionPool[Link]) -> Link | None:
    """None if the pool cannot connect at the moment."""
    try:
        while _was_dropped(connection := pool.getconn()):
            connection.close()
            pool.putconn(connection)
    except PoolTimeout:
        return None
    return connection


def _was_dropped(connection: Link) -> bool:
    """Neither read waits. The first takes a server's goodbye, and the second finds that it has hung up."""
    try:
        connection.pgconn.consume_input()
        connection.pgconn.consume_input()
    except psycopg.OperationalError:
        return True
    return False


def _close_own(pools: dict[int, _Pool]) -> None:
    if (pool := pools.pop(os.getpid(), None)) is not None:
        # It does not wait for a worker that is still trying to reach a silent server.
        pool.connections.close(timeout=_POOL_WAIT_SECONDS)
