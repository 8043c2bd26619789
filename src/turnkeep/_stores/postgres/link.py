"""One connection to PostgreSQL, which waits only so long for a server that has stopped answering."""

import contextlib
import functools
import itertools
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

from turnkeep._stores.sql.database import Run

T = TypeVar("T")


class Silence(psycopg.OperationalError):
    """The server has sent nothing for too long."""


@functools.lru_cache(256)
def _numbered(sql: str) -> bytes:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql).encode()


class Link(psycopg.Connection[tuple[Any, ...]]):
    """Keepalives do not notice a stopped server, as its machine still answers them."""

    patience: float = 30

    def run(self, sql: str, parameters: Sequence[Any] = (), /) -> list[Any]:
        cursor = self._reused_cursor.execute(_numbered(sql), parameters or None, binary=bool(parameters))
        if (result := cursor.pgresult) is None or not result.nfields:
            return []
        rows = cursor.fetchall()
        # Otherwise the connection would hold a whole session's rows until it is next used.
        result.clear()
        return rows

    @functools.cached_property
    def _reused_cursor(self) -> psycopg.RawCursor[tuple[Any, ...]]:
        """It keeps its adapters for as long as it is given the very same statement."""
        return psycopg.RawCursor(self)

    @contextlib.contextmanager
    def within(self, begin: str) -> Iterator[Run]:
        """A transaction that begins with those statements."""
        try:
            self.execute(begin)
            yield self.run
            self.execute("COMMIT")
        except BaseException:
            with contextlib.suppress(psycopg.Error):
                self.execute("ROLLBACK")
            raise

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        try:
            return super().wait(self._limited(gen), *args, **kwargs)
        except Silence:
            self.pgconn.finish()
            raise

    def _limited(self, steps: PQGen[T]) -> PQGen[T]:
        """psycopg sends each event on the socket, and ten times a second that there was none."""
        try:
            wanted, heard = next(steps), time.monotonic()
            while True:
                if ready := (yield wanted):
                    wanted, heard = steps.send(ready), time.monotonic()
                elif time.monotonic() - heard > self.patience:
                    raise Silence(f"the server has not answered for {self.patience:g} seconds")
        except StopIteration as stop:
            result: T = stop.value
            return result
