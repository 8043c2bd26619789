"""What all the handles on one open store share."""

import threading
import weakref
from typing import Protocol

from turnkeep._errors import StoreUnavailable


class Borrower(Protocol):
    """A value that has left something in the store, to read it only if it is asked for."""

    session_id: str

    def fetch(self) -> object: ...


class Lifetime:
    def __init__(self, timeout: float) -> None:
        self.timeout, self.closed = timeout, False
        self._borrowers: weakref.WeakSet[Borrower] = weakref.WeakSet()
        self._lock = threading.Lock()

    def expect_open(self) -> None:
        if self.closed:
            raise StoreUnavailable("this store has been closed; open it again to write to it")

    def lend(self, borrower: Borrower) -> None:
        with self._lock:
            self._borrowers.add(borrower)

    def recall(self, session_id: str | None = None) -> None:
        """Has values fetch what they have left in a session, or in any, as it is about to go."""
        with self._lock:
            borrowers = [one for one in self._borrowers if session_id in (None, one.session_id)]
        for borrower in borrowers:
            borrower.fetch()
