"""A lock with a timeout, for something that may itself have to wait for a store."""

import contextlib
from collections.abc import Iterator
from typing import Protocol

from turnkeep._errors import TimedOut


class _Lock(Protocol):
    def acquire(self, blocking: bool = ..., timeout: float = ...) -> bool: ...
    def release(self) -> None: ...


class TimedLock:
    """When a holder times out, so do those behind it, or each of them would wait as long again."""

    def __init__(self, lock: _Lock, timeout: float, what: str) -> None:
        self._lock, self._timeout, self._what = lock, timeout, what
        self._failure: list[str] = []

    def __enter__(self) -> None:
        if not self._lock.acquire(False):
            self._wait()

    def _wait(self) -> None:
        before = self._failure
        if not self._lock.acquire(True, self._timeout):
            raise TimedOut(f"{self._what} stayed busy for {self._timeout:g} seconds; try again")
        if (failure := self._failure) is not before:
            self._lock.release()
            raise TimedOut(*failure)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if type(error) is TimedOut:
            self._failure = [str(error)]
        self._lock.release()

    @contextlib.contextmanager
    def if_free(self) -> Iterator[bool]:
        """Takes the lock if that needs no wait, and yields whether it did."""
        is_taken = self._lock.acquire(False)
        try:
            yield is_taken
        finally:
            if is_taken:
                self._lock.release()

    def is_free(self) -> bool:
        with self.if_free() as is_free:
            return is_free
