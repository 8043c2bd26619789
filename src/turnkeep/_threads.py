"""Between the event loop and blocking code. asyncio is imported late, as sync programs never need it."""

import contextlib
import contextvars
import functools
import weakref
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from turnkeep._errors import TimedOut

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Lock
    from concurrent.futures import Executor

P = ParamSpec("P")
T = TypeVar("T")

_MOST_THREADS = 64
_workers: "weakref.WeakKeyDictionary[AbstractEventLoop, Executor]" = weakref.WeakKeyDictionary()


def _workers_of(loop: "AbstractEventLoop") -> "Executor":
    """The loop's own few threads also look up host names, so a slow store must not use them up."""
    from concurrent.futures import ThreadPoolExecutor

    if (workers := _workers.get(loop)) is None:
        workers = _workers[loop] = ThreadPoolExecutor(_MOST_THREADS, "turnkeep")
    return workers


def own_thread() -> "Executor":
    """For a call that waits on a model. However many of those there are, the store's workers stay free."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(1, "turnkeep-model")


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    import asyncio

    return await run_on(_workers_of(asyncio.get_running_loop()), functools.partial(function, *args, **kwargs))


async def run_on(workers: "Executor", call: Callable[[], T]) -> T:
    """A thread cannot be stopped, so a cancelled caller waits until the call has settled either way."""
    import asyncio

    future = asyncio.get_running_loop().run_in_executor(workers, contextvars.copy_context().run, call)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        while not future.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([future])
        if not future.cancelled():
            future.exception()
        raise


class StoreCalls:
    """Runs one store's calls. When one times out, so do those that were waiting for a thread.

    Otherwise each further batch of them would wait for the whole timeout again.
    """

    def __init__(self) -> None:
        self._under_way = 0
        self._failure: list[str] = []

    async def __call__(self, function: Callable[[], T]) -> T:
        before, waits = self._failure, self._under_way >= _MOST_THREADS

        def call() -> T:
            if waits and self._failure is not before:
                raise TimedOut(*self._failure)
            try:
                return function()
            except TimedOut as error:
                self._failure = [str(error)]
                raise

        self._under_way += 1
        try:
            return await in_thread(call)
        finally:
            self._under_way -= 1


class InOrder:
    """Runs calls one at a time, in the order that they came. One that waits for its turn takes no thread.

    When a call times out, so do those behind it, or each of them would wait as long again.
    """

    def __init__(self, calls: StoreCalls) -> None:
        self.calls = calls
        self._turns: tuple[AbstractEventLoop, Lock] | None = None
        self._failure: list[str] = []

    async def __call__(self, function: Callable[[], T]) -> T:
        import asyncio

        loop, turns = asyncio.get_running_loop(), self._turns
        # A handle may outlive its loop, and a lock cannot.
        if turns is None or turns[0] is not loop:
            turns = self._turns = loop, asyncio.Lock()
        before = self._failure
        async with turns[1]:
            if self._failure is not before:
                raise TimedOut(*self._failure)
            try:
                return await self.calls(function)
            except TimedOut as error:
                self._failure = [str(error)]
                raise


def wait_for(awaitable: Awaitable[T]) -> T:
    """Runs async code for a sync caller, in a thread of its own in case this one has a loop running."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    async def main() -> T:
        return await awaitable

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(contextvars.copy_context().run, asyncio.run, main()).result()
