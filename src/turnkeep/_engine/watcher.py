"""Waking those who wait for a session to change. One thread asks the store about all of them at once."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from turnkeep._engine.liveness import may_exist
from turnkeep._engine.reply_tail import ReplyTail
from turnkeep._engine.run_state import RunState, decode_run
from turnkeep._errors import TurnkeepError
from turnkeep._stores.contract import Backend

# It pauses so many times as long as its last look took, within these bounds, in seconds.
_PAUSE_RATIO, _SHORTEST_PAUSE, _LONGEST_PAUSE = 50, 0.05, 0.25
_LONGEST_PAUSE_IN_TEXT = 0.15

_Exists = Callable[[str, int], bool]


class _State(NamedTuple):
    """A heartbeat does not change it. A holder's death does, though that makes no commit."""

    at: int
    events: int
    lease: object


class Watch:
    """`wake` is called from any thread, at times for nothing, and must not block.

    One that `follows` hears of every change, and at once if that is made through this store. Any other hears
    only of what becomes of the run's lease, at the next look.
    """

    def __init__(self, wake: Callable[[], object], follows: bool) -> None:
        self.wake, self.follows = wake, follows
        # Whether the session must be read. While a reply only grows, its tail has all that is new.
        self.is_behind = self._was_told = False
        self.tail: ReplyTail | None = None
        self._seen: object = None

    def begin_reading(self) -> None:
        self.is_behind, self._was_told, self.tail = False, False, None

    def tell(self, state: _State) -> None:
        """Reports a commit that is known to be more than text."""
        self._was_told = True
        self.show(state)

    def go_on_from(self, tail: ReplyTail) -> None:
        """Text that came while the session was read is no reason to read it again.

        Otherwise, once a read took longer than a flush, followers would do nothing else.
        """
        read = _state_of(tail.at, tail.run, lambda host, pid: True)
        seen = self._seen or read
        is_only_text = isinstance(seen, _State) and seen.events <= read.events and seen.lease == read.lease
        if is_only_text and not self._was_told:
            self.is_behind, self._seen = False, read
        self.tail = tail

    def show(self, state: _State | None) -> None:
        """Wakes the watch if the state has changed, or is None, which means unknown."""
        seen = state if state is None or self.follows else state.lease
        if seen is None or seen != self._seen:
            self._seen, self.is_behind = seen, True
            self.wake()


class Watcher:
    def __init__(self, backend: Backend | None) -> None:
        self._backend = backend
        self._begin()

    def _begin(self) -> None:
        # The garbage collector may close a dropped follower on a thread that has this lock.
        self._pid, self._lock, self._looking = os.getpid(), threading.RLock(), False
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
        followers = [watch for watch in self._watches.get(session_id, ()) if watch.follows]
        if followers and self._pid == os.getpid():
            state = _state_of(at, run, may_exist)
            for watch in followers:
                watch.tell(state)

    def _keep_looking(self) -> None:
        took, longest = 0.0, _LONGEST_PAUSE
        while True:
            time.sleep(min(max(took * _PAUSE_RATIO, _SHORTEST_PAUSE), longest))
            with self._lock:
                if not (watches := dict(self._watches)):
                    self._looking = False
                    return
            began = time.thread_time()
            longest = _LONGEST_PAUSE_IN_TEXT if self._look(watches) else _LONGEST_PAUSE
            took = time.thread_time() - began

    def _look(self, watches: dict[str, tuple[Watch, ...]]) -> bool:
        """Returns whether a tail has grown."""
        exists = functools.cache(may_exist)
        level, has_grown = set[Watch](), False
        found: dict[str, tuple[int, bytes]] = {}
        # If the store cannot be asked, all are woken, and find that out for themselves.
        with contextlib.suppress(TurnkeepError):
            if self._backend is not None:
                tails = {watch: tail for some in watches.values() for watch in some if (tail := watch.tail)}
                level, has_grown = _read_on(self._backend, tails, exists)
                found = self._backend.glance(
                    [name for name in watches if not level.issuperset(watches[name])]
                )
        for session_id, waiting in watches.items():
            seen = found.get(session_id)
            state = _state_of(seen[0], decode_run(seen[1]), exists) if seen else None
            for watch in waiting:
                if watch not in level:
                    watch.show(state)
        return has_grown


def _read_on(backend: Backend, tails: dict[Watch, ReplyTail], exists: _Exists) -> tuple[set[Watch], bool]:
    """The watches whose tails have all that is new, and whether that was anything."""
    appended = backend.appended({tail.since for tail in tails.values()}) if tails else {}
    level, has_grown = set(), False
    for watch, tail in tails.items():
        if (found := appended.get(tail.since)) and tail.read_on(found) and tail.run.is_live_if(exists):
            level.add(watch)
            if tail.text:
                has_grown = True
                watch.wake()
    return level, has_grown


def _state_of(at: int, run: RunState, exists: _Exists) -> _State:
    return _State(at, run.events, (run.first, run.stopping, run.is_live_if(exists)))
