"""How the loop calls the application's functions: on its own thread, or for asyncio on the event loop."""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import queue
import threading
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import CancelledError, Future, wait
from typing import Any

from turnkeep._agent.lease import Lease
from turnkeep._errors import InvalidInput, RunOver
from turnkeep._threads import wait_for

OnEvent = Callable[[Any], object] | None

# How long a stream gets to close, before the loop goes on without it.
_CLOSING_SECONDS = 0.25


class Worker:
    """A thread that makes calls in turn. Unlike an executor's, it can be left behind, blocked, at exit."""

    def __init__(self, name: str, daemon: bool = True) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any], bool]] = queue.SimpleQueue()
        run = contextvars.copy_context().run
        threading.Thread(target=run, args=[self._work], name=f"turnkeep-{name}", daemon=daemon).start()

    def submit(self, job: Callable[[], Any], last: bool = False) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((job, future, last))
        return future

    def _work(self) -> None:
        last = False
        while not last:
            job, future, last = self._jobs.get()
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)


class Caller:
    """Calls on the loop's own thread. A stream is read in another, so that a stop can leave a stalled one."""

    runs_tools_apart = False

    def __init__(self, lease: Lease, pauses: bool = False) -> None:
        self.lease, self._pauses = lease, pauses

    def reply(self, returned: Any) -> Any:
        """Takes what the model function returned, and gives its value."""
        if inspect.iscoroutine(returned):
            returned.close()
            raise InvalidInput("the function is async, so the loop must be run_async()")
        return returned

    def output(self, returned: Any) -> Any:
        """Takes what a tool returned, and gives its value."""
        return self.reply(returned)

    def summary(self, returned: Any) -> Any:
        return wait_for(returned) if inspect.isawaitable(returned) else returned

    def tell(self, on_event: Callable[[Any], object], event: object) -> None:
        on_event(event)

    def read(self, events: Any, on_event: OnEvent) -> Generator[None, None, None]:
        """Reads a stream, and pauses after each event if anyone is listening.

        It never reads ahead, as the SDKs' helpers change an earlier event when a later one arrives.
        """
        if inspect.isasyncgen(events):
            raise InvalidInput("the model's stream is async, so the loop must be run_async()")
        reader, is_heard = Worker("stream"), self._pauses or on_event is not None
        step = functools.partial(next, events, None) if is_heard else functools.partial(self._drain, events)
        reading: Future[Any] | None = None
        try:
            while (event := self.lease.wait(reading := reader.submit(step))) is not None:
                if on_event is not None:
                    self.tell(on_event, event)
                yield
        finally:
            closing = reader.submit(events.close, last=True)
            if reading is None or reading.done():
                wait([closing], _CLOSING_SECONDS)

    def _drain(self, events: Any) -> None:
        for _ in events:
            if self.lease.over.done():
                break


class AsyncCaller(Caller):
    """The loop has a thread of its own. All that is async, and `on_event`, runs on the event loop."""

    runs_tools_apart = True

    def __init__(self, lease: Lease, pause: Callable[[], Awaitable[None]] | None) -> None:
        super().__init__(lease, pause is not None)
        self._loop, self._pause = asyncio.get_running_loop(), pause
        # The tasks to cancel when the run ends.
        self._tasks: set[asyncio.Task[Any]] = set()

    def _wait(self, awaitable: Awaitable[Any]) -> Any:
        if self.lease.over.done():
            if inspect.iscoroutine(awaitable):
                awaitable.close()
            raise RunOver

        async def with_the_run() -> Any:
            task = asyncio.ensure_future(awaitable)
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            if self.lease.over.done():
                task.cancel()
            return await task

        return self._result(asyncio.run_coroutine_threadsafe(with_the_run(), self._loop), self.lease.wait)

    def _result(self, future: Future[Any], result_of: Callable[[Future[Any]], Any]) -> Any:
        try:
            return result_of(future)
        except CancelledError:
            raise asyncio.CancelledError from None

    async def cancel(self) -> None:
        """Cancels the tasks that are left once the run is over."""
        for task in (tasks := set(self._tasks)):
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=_CLOSING_SECONDS)

    def pause(self) -> None:
        if self._pause is not None:
            self._wait(self._pause())

    def reply(self, returned: Any) -> Any:
        return self._wait(returned) if inspect.isawaitable(returned) else returned

    summary = reply

    def output(self, returned: Any) -> Any:
        """A tool is not cancelled with its run, as that could leave its work half done."""
        if not inspect.isawaitable(returned):
            return returned
        return self._result(asyncio.run_coroutine_threadsafe(_awaited(returned), self._loop), self._outlive)

    def _outlive(self, future: Future[Any]) -> Any:
        while not wait([future], 1).done:
            if self._loop.is_closed():
                raise CancelledError
        return future.result()

    def tell(self, on_event: Callable[[Any], object], event: object) -> None:
        self._wait(_told(on_event, event))

    def read(self, events: Any, on_event: OnEvent) -> Generator[None, None, None]:
        if inspect.isasyncgen(events):
            self._wait(self._read(events, on_event))
        else:
            yield from super().read(events, on_event)

    async def _read(self, events: Any, on_event: OnEvent) -> None:
        """Reads the whole stream in one task, as some streams require. No thread has to wake per event."""
        async with contextlib.aclosing(events):
            async for event in events:
                if on_event is not None:
                    await _told(on_event, event)
                if self._pause is not None:
                    await self._pause()


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


async def _told(on_event: Callable[[Any], object], event: object) -> None:
    if inspect.isawaitable(returned := on_event(event)):
        await returned
