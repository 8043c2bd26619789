"""Objects that each live in a process of their own, so that no heap taxes another's garbage collector."""

import contextlib
import multiprocessing
import os
import pkgutil
import statistics
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any, Generic, TypeVar

K = TypeVar("K")
# "module:Class", then the arguments to make one with.
Recipe = tuple[Any, ...]

_resident: Any = None


def _move_in(name: str, *arguments: Any) -> None:
    global _resident
    _resident = pkgutil.resolve_name(name)(*arguments)


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_resident, method)(*arguments)


class Workers(Generic[K]):
    def __init__(self, pools: dict[K, ProcessPoolExecutor]) -> None:
        self._pools = pools

    def call(self, key: K, method: str, *arguments: Any) -> Any:
        return _result(key, self._pools[key].submit(_call, method, *arguments))

    def together(self, method: str, *arguments: Any) -> dict[K, Any]:
        """For work that is not timed."""
        futures = {key: pool.submit(_call, method, *arguments) for key, pool in self._pools.items()}
        return {key: _result(key, future) for key, future in futures.items()}

    def take_turns(self, samples: Mapping[K, int] | int, method: str, *arguments: Any) -> dict[K, float]:
        """The median that each returns, after one call to warm up. Only one runs at any time."""
        counts = dict.fromkeys(self._pools, samples) if isinstance(samples, int) else samples
        keys, longest = list(counts), max(counts.values())
        # What the set-up left unwritten would be charged to whoever flushes first.
        os.sync()
        for key in keys:
            self.call(key, method, *arguments)
        taken: dict[K, list[float]] = {key: [] for key in keys}
        for lap in range(longest):
            # Those with fewer samples are spread over all the laps, and nobody always goes first.
            for key in keys[lap % len(keys) :] + keys[: lap % len(keys)]:
                if len(taken[key]) < (lap + 1) * counts[key] // longest:
                    taken[key].append(self.call(key, method, *arguments))
        return {key: statistics.median(values) for key, values in taken.items()}


def _result(key: object, future: Future[Any]) -> Any:
    try:
        return future.result()
    except Exception as error:
        error.add_note(f"in the process of {key}")
        raise


@contextlib.contextmanager
def started(recipes: Mapping[K, Recipe]) -> Iterator[Workers[K]]:
    spawn = multiprocessing.get_context("spawn")
    with contextlib.ExitStack() as stack:
        pools = {key: stack.enter_context(ProcessPoolExecutor(1, spawn)) for key in recipes}
        for key, future in {key: pools[key].submit(_move_in, *recipes[key]) for key in pools}.items():
            _result(key, future)
        workers = Workers(pools)
        yield workers
        workers.together("close")
