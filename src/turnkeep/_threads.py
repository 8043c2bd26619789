"""Between the event loop and blocking code. asyncio is imported late, as sync programs never need it."""

import contextlib
import contextvars
import functools
import weakref
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, ParamSpec, TypeVar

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


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """A thread cannot be stopped, so a cancelled caller waits until the call has settled either way."""
    import asyncio

    call = functools.partial(contextvars.copy_context().run, function, *args, **kwargs)
    loop = asyncio.get_running_loop()
    future = loop.run_in_executor(_workers_of(loop), call)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        while not future.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([future])
        if not future.cancelled():
            future.exception()
        raise


class InOrder:
    """Runs calls one at a time, in the order that they came. One that waits for its turn takes no thread."""

    def __init__(self) -> None:
        self._turns: tuple[AbstractEventLoop, Lock] | None = None

    async def __call__(self, function: Callable[[], T]) -> T:
        import asyncio

        loop, turns = asyncio.get_running_loop(), self._turns
        # A handle may outlive its loop, and a lock cannot.
        if turns is None or turns[0] is not loop:
            turns = self._turns = loop, asyncio.Lock()
        async with turns[1]:
            return await in_thread(function)


def wait_for(awaitable: Awaitable[T]) -> T:
    """Runs async code for a sync caller, in a thread of its own in case this one has a loop running."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    async def main() -> T:
        return await awaitable

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(contextvars.copy_context().run, asyncio.run, main()).result()
