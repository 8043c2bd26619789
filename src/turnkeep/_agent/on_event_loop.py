"""A run as asyncio sees it. The loop itself is the same, in a thread of its own."""

import asyncio
import contextlib
from concurrent.futures import Future, wait
from typing import Self

from turnkeep._agent.callers import AsyncCaller, Worker
from turnkeep._agent.lease import Lease
from turnkeep._agent.loop import Loop
from turnkeep._agent.plan import Plan
from turnkeep._api.async_twins import AsyncSession, in_turn
from turnkeep._api.session import engine_of
from turnkeep._errors import RunOver
from turnkeep._model.outcome import Outcome
from turnkeep._threads import in_thread

_PARTING_SECONDS = 0.1


class AsyncRun:
    """Entering it takes the lease and starts the loop. Leaving it stops a run that is still going."""

    def __init__(self, plan: Plan, pauses: bool = False) -> None:
        self._plan = plan
        self.lease = Lease(engine_of(plan.session), plan.lease_seconds, asyncio.get_running_loop().is_closed)
        self._caller = AsyncCaller(self.lease, self._pause if pauses else None)
        self._thread: Future[None] | None = None
        # The first is set at a pause and at the end, and the second lets the loop go on from a pause.
        self._halted, self._resumed = asyncio.Event(), asyncio.Event()

    async def __aenter__(self) -> Self:
        event_loop, session = asyncio.get_running_loop(), self._plan.given_session

        def wake(over: object) -> None:
            with contextlib.suppress(RuntimeError):
                event_loop.call_soon_threadsafe(self._halted.set)

        self.lease.over.add_done_callback(wake)
        try:
            take = self.lease.take
            if await (in_turn(session, take) if isinstance(session, AsyncSession) else in_thread(take)):
                self._thread = Worker("run").submit(self._go_through, last=True)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *error: object) -> None:
        try:
            if not self.lease.over.done():
                await in_thread(self.lease.stop)
        finally:
            await self._caller.cancel()
        over, thread = self.lease.over, self._thread
        if thread and not over.exception() and over.result().reason == "stopped":
            # The loop's thread gets a moment to close a call that it had claimed, or to pass on a Ctrl-C.
            await in_thread(wait, [thread], _PARTING_SECONDS)
            if thread.done() and isinstance(interrupt := thread.exception(), KeyboardInterrupt):
                raise interrupt

    def _go_through(self) -> None:
        with (
            contextlib.closing(Loop(self._plan, self._caller).steps()) as steps,
            contextlib.suppress(RunOver),
        ):
            for _ in steps:
                self._caller.pause()

    async def _pause(self) -> None:
        self._resumed.clear()
        self._halted.set()
        await self._resumed.wait()

    async def next_pause(self) -> bool:
        """Lets the loop go on to its next pause. False if the run is over."""
        if not self._halted.is_set():
            self._resumed.set()
        if not self.lease.over.done():
            await self._halted.wait()
        self._halted.clear()
        return not self.lease.over.done()

    async def outcome(self) -> Outcome:
        while await self.next_pause():
            pass
        return self.lease.over.result()

    async def watch_over(self) -> None:
        """Waits for a run in the background. Only the end of the event loop cancels this."""
        try:
            while await self.next_pause():
                pass
        except asyncio.CancelledError as error:
            self.lease.fail(error)
            raise
        finally:
            await self._caller.cancel()
