"""What all the handles on one open store share."""

import contextlib
import weakref
from typing import Protocol

from turnkeep._engine.flusher import Flusher
from turnkeep._engine.watcher import Watcher
from turnkeep._errors import Damaged, StoreUnavailable
from turnkeep._stores.contract import Backend


class Borrower(Protocol):
    """A value that has left something in the store, to read it only if it is asked for."""

    session_id: str

    def fetch(self) -> object: ...


class Lifetime:
    def __init__(self, timeout: float, backend: Backend | None = None) -> None:
        self.timeout, self.closed = timeout, False
        self.watcher, self.flusher = Watcher(backend), Flusher(backend)
        # Unlike a WeakSet, it can be gone through while another thread adds to it.
        self._borrowers: weakref.WeakValueDictionary[int, Borrower] = weakref.WeakValueDictionary()

    def expect_open(self) -> None:
        if self.closed:
            raise StoreUnavailable("this store has been closed; open it again to write to it")

    def lend(self, borrower: Borrower) -> None:
        self._borrowers[id(borrower)] = borrower

    def recall(self, session_id: str | None = None) -> None:
        """Makes values fetch what they have left in a session, or in any, as it is about to go.

        It gives up at the first wait that fails.
        """
        for reference in self._borrowers.valuerefs():
            if (borrower := reference()) is not None and session_id in (None, borrower.session_id):
                with contextlib.suppress(Damaged):
                    borrower.fetch()
