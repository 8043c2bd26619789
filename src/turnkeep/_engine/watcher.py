"""Waking those who wait for a session to change. One thread asks the store about all of them at once."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Iterator

from turnkeep._engine.liveness import may_exist
from turnkeep._engine.run_state import RunState, decode_run
from turnkeep._errors import TurnkeepError
from turnkeep._stores.contract import Backend

# It pauses so many times as long as its last look took, within these bounds, in seconds.
_PAUSE_RATIO, _SHORTEST_PAUSE, _LONGEST_PAUSE = 50, 0.05, 0.25


class Watch:
    """`wake` is called from any thread, at times for nothing, and must not block.

    An `eager` one hears at once of a commit through this store. Otherwise that takes until the next look.
    """

    def __init__(self, wake: Callable[[], object], eager: bool) -> None:
        self._wake, self.eager = wake, eager
        self._seen: object = None

    def show(self, state: object) -> None:
        """None if the state is not known."""
        if state is None or state != self._seen:
            self._seen = state
            self._wake()


class Watcher:
    def __init__(self, backend: Backend | None) -> None:
        self._backend = backend
        self._begin()

    def _begin(self) -> None:
        self._pid, self._lock, self._looking = os.getpid(), threading.Lock(), False
        self._watches: dict[str, tuple[Watch, ...]] = {}

    @contextlib.contextmanager
    def watching(self, session_id: str, watch: Watch) -> Iterator[None]:
        if self._pid != os.getpid():
            # A forked child has none of its parent's threads.
            self._begin()
        with self._lock:
            self._watches[session_id] = (*self._watches.get(session_id, ()), watch)
            if not self._looking:
                threading.Thread(target=self._keep_looking, name="turnkeep-watch", daemon=True).start()
                self._looking = True
        try:
            yield
        finally:
            with self._lock:
                if others := tuple(one for one in self._watches.get(session_id, ()) if one is not watch):
                    self._watches[session_id] = others
                else:
                    self._watches.pop(session_id, None)

    def committed(self, session_id: str, at: int, run: RunState) -> None:
        eager = [watch for watch in self._watches.get(session_id, ()) if watch.eager]
        if eager and self._pid == os.getpid():
            state = _state_of(at, run, may_exist)
            for watch in eager:
                watch.show(state)

    def _keep_looking(self) -> None:
        took = 0.0
        while True:
            time.sleep(min(max(took * _PAUSE_RATIO, _SHORTEST_PAUSE), _LONGEST_PAUSE))
            with self._lock:
                if not (watches := dict(self._watches)):
                    self._looking = False
                    return
            began = time.thread_time()
            self._look(watches)
            took = time.thread_time() - began

    def _look(self, watches: dict[str, tuple[Watch, ...]]) -> None:
        found: dict[str, tuple[int, bytes]] = {}
        # If the store cannot be asked, all are woken, and find that out for themselves.
        with contextlib.suppress(TurnkeepError):
            found = self._backend.glance(list(watches)) if self._backend else {}
        exists = functools.cache(may_exist)
        for session_id, waiting in watches.items():
            seen = found.get(session_id)
            state = seen and _state_of(seen[0], decode_run(seen[1]), exists)
            for watch in waiting:
                watch.show(state)


def _state_of(at: int, run: RunState, exists: Callable[[str, int], bool]) -> object:
    """A heartbeat does not change it. A holder's death does, though that makes no commit."""
    return at, run.events, run.stopping, run.holder is not None and run.holder.is_alive(exists)
