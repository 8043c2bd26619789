"""Following a run as it goes. The session is read when something has happened, and text comes by itself."""

import contextlib
import itertools
import threading
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator

from turnkeep._engine.progress import FLUSH_SECONDS
from turnkeep._engine.watcher import Watch
from turnkeep._operations.follow import Follower
from turnkeep._operations.live_text import LiveText
from turnkeep._operations.record import Recording
from turnkeep.events import Event

# The more replies a process streams, the larger the pieces in which it hands them on, as each costs it the
# same. This is the pause between pieces for each reply, in seconds.
_PAUSE_FOR_EACH = 0.002


class _Listener:
    """Text comes from the reply's recording if this process has that, and otherwise from its chunks."""

    def __init__(self, follower: Follower, wake: Callable[[], object]) -> None:
        self._follower, self._wake, self._lifetime = follower, wake, follower.engine.lifetime
        self._watch, self._text = Watch(wake, follows=True), LiveText(follower)
        self._recording: Recording | None = None

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        try:
            with self._lifetime.watcher.watching(self._follower.engine.id, self._watch):
                yield
        finally:
            self.detach()

    @property
    def is_behind(self) -> bool:
        return self._watch.is_behind

    def detach(self) -> None:
        """Call it before the session is read."""
        self._watch.begin_reading()
        if self._recording is not None:
            self._recording.listeners.remove(self._wake)
            self._recording = None

    def attach_to_reply(self) -> None:
        """Call it once the session has been read."""
        if (reply := self._follower.reply) is None:
            return
        found = self._lifetime.flusher.streams.get((self._follower.engine.id, reply.id))
        if isinstance(found, Recording) and found.is_clean_at(reply.redactions):
            self._recording = found
            found.listeners.append(self._wake)
            reply.tail.text = None
        self._text = LiveText(self._follower, None if self._recording else reply.lengths)
        self._watch.go_on_from(reply.tail)

    def arrived(self) -> list[Event]:
        if self._recording is not None:
            pieces = [] if self._recording.is_held_back else self._text.new_in(self._recording)
        else:
            waiting = self._watch.tail and self._watch.tail.text
            pieces = [waiting.popleft() for _ in range(len(waiting))] if waiting else []
        kinds = itertools.groupby(pieces, lambda piece: piece[0])
        return self._text.events((kind, "".join(text for _, text in run)) for kind, run in kinds)

    @property
    def pause(self) -> float:
        others = len(self._lifetime.flusher.streams) - 1 if self._recording else 0
        return min(others * _PAUSE_FOR_EACH, FLUSH_SECONDS)


def follow(follower: Follower) -> Generator[Event, None, None]:
    woken = threading.Event()
    with (listener := _Listener(follower, woken.set)).listening():
        while True:
            listener.detach()
            yield from follower.news()
            if follower.ended:
                return
            listener.attach_to_reply()
            while not listener.is_behind:
                yield from (arrived := listener.arrived())
                if arrived and listener.pause > 0:
                    time.sleep(listener.pause)
                if not listener.is_behind:
                    woken.wait()
                woken.clear()


async def follow_async(
    follower: Follower, in_thread: Callable[[Callable[[], list[Event]]], Awaitable[list[Event]]]
) -> AsyncGenerator[Event, None]:
    """While it waits it takes no thread."""
    import asyncio

    woken, loop = asyncio.Event(), asyncio.get_running_loop()

    def wake() -> None:
        if not woken.is_set():
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(woken.set)

    with (listener := _Listener(follower, wake)).listening():
        while True:
            listener.detach()
            for event in await in_thread(follower.all_news):
                yield event
            if follower.ended:
                return
            listener.attach_to_reply()
            while not listener.is_behind:
                for event in (arrived := listener.arrived()):
                    yield event
                if arrived and listener.pause > 0:
                    await asyncio.sleep(listener.pause)
                if not listener.is_behind:
                    await woken.wait()
                woken.clear()
