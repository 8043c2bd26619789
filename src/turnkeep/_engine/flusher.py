"""Storing the text of the replies that stream through one store. One thread sees to all of them."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

from turnkeep._errors import TurnkeepError
from turnkeep._stores.contract import Backend

if TYPE_CHECKING:
    from turnkeep._engine.change import Change
    from turnkeep._engine.engine import Engine

# After a round it rests so many times as long as that took, and at most so many seconds.
_REST_RATIO, _LONGEST_REST = 4, 0.15


class Flush(NamedTuple):
    """A change that appends a chunk and no more. `done` is told once whether it was stored."""

    engine: "Engine"
    draw_up: "Callable[[Change], object]"
    done: Callable[[bool], None]


class Streaming(Protocol):
    # When to ask for its next flush, by the monotonic clock.
    due: float

    def next_flush(self) -> Flush | None: ...


class Flusher:
    def __init__(self, backend: Backend | None) -> None:
        self._backend = backend
        self._begin()

    def _begin(self) -> None:
        # The garbage collector may end a dropped stream on a thread that has this lock.
        self._pid, self._lock, self._woken = os.getpid(), threading.RLock(), threading.Event()
        self._streams: dict[tuple[str, str], Streaming] = {}
        self._is_at_work = False

    @property
    def streams(self) -> dict[tuple[str, str], Streaming]:
        """By the ids of the session and the reply. It is never changed in place."""
        return self._streams if self._pid == os.getpid() else {}

    def add(self, session_id: str, reply_id: str, stream: Streaming) -> None:
        if self._pid != os.getpid():
            # A forked child has none of its parent's threads.
            self._begin()
        with self._lock:
            self._streams = self._streams | {(session_id, reply_id): stream}
            if not self._is_at_work:
                threading.Thread(target=self._keep_flushing, name="turnkeep-record", daemon=True).start()
                self._is_at_work = True
        self._woken.set()

    def remove(self, stream: Streaming) -> None:
        with self._lock:
            self._streams = {key: one for key, one in self._streams.items() if one is not stream}
        if not self._streams:
            self._woken.set()

    def _keep_flushing(self) -> None:
        while True:
            self._woken.clear()
            with self._lock:
                if not (streams := self._streams.values()):
                    self._is_at_work = False
                    return
            began = time.monotonic()
            flushes = [flush for one in streams if one.due <= began and (flush := one.next_flush())]
            for flush in self._flush_together(flushes) if flushes else ():
                try:
                    # It may have to wait for a lock or a disk, which must not hold up the others.
                    threading.Thread(target=_flush, args=[flush], name="turnkeep-flush", daemon=True).start()
                except RuntimeError:
                    # There is no thread to be had just now.
                    flush.done(False)
            time.sleep(min((time.monotonic() - began) * _REST_RATIO, _LONGEST_REST))
            self._woken.wait(min(one.due for one in streams) - time.monotonic())

    def _flush_together(self, flushes: list[Flush]) -> list[Flush]:
        """In one statement, if the store can. Returns those that are yet to be made."""
        if self._backend is None or not self._backend.appends_together:
            return flushes
        made = set()
        # Whatever goes wrong here is met again by the flush that it concerns, on its own thread.
        with contextlib.ExitStack() as locks, contextlib.suppress(Exception):
            drafts = {}
            for at, (engine, draw_up, _) in enumerate(flushes):
                if locks.enter_context(engine.lock.if_free()) and (draft := engine.draft(draw_up)):
                    drafts[at] = draft[1]
            batches = [(commit.tree.cursor, commit.batch) for commit in drafts.values()]
            for (at, commit), cursor in zip(drafts.items(), self._backend.append_all(batches), strict=True):
                if flushes[at].engine.adopt(commit, cursor):
                    made.add(at)
        for at in made:
            flushes[at].done(True)
        return [flush for at, flush in enumerate(flushes) if at not in made]


def _flush(flush: Flush) -> None:
    is_stored = False
    try:
        with contextlib.suppress(TurnkeepError):
            flush.engine.write(flush.draw_up)
            is_stored = True
    finally:
        flush.done(is_stored)
