"""What idle followers cost, and how soon a stop from another process ends a run."""

import asyncio
import statistics
import threading
import time
from collections.abc import Iterator

import turnkeep
from benchmarks.bench import FILES, POSTGRES, SQLITE, Bench, target_at
from benchmarks.machine import resident_bytes
from benchmarks.report import Section, ms
from benchmarks.workers import started
from tests import fakes

_FOLLOWERS, _RUNS, _STOPS = 1000, 200, 20
# Long enough for two of a lease's heartbeats.
_IDLE_SECONDS = 15
_FORMAT = "anthropic"


class Driver:
    """Its runs each give a few words, and then stall."""

    def __init__(self, target: str) -> None:
        self.store, self.released = turnkeep.open(target), threading.Event()
        for number in range(_RUNS):
            (session := self.store.session(f"chat-{number}")).add_user_message("Tell me a story.")
            turnkeep.start(session, self._stall, format=_FORMAT, model=fakes.MODELS[_FORMAT])

    def _stall(self, **request: object) -> Iterator[object]:
        events = fakes.events(_FORMAT, fakes.Reply("Once upon a time, there was a boat."))
        yield from events[:5]
        self.released.wait()
        yield from events[5:]

    def close(self) -> None:
        self.released.set()
        for number in range(_RUNS):
            self.store.session(f"chat-{number}").stop()
        self.store.close()


class Audience:
    def __init__(self, target: str) -> None:
        self.target = target

    def watch(self) -> tuple[float, int, float, list[float]]:
        """The share of a core, the threads, the bytes for each follower, and the seconds for each stop."""
        return asyncio.run(self._watch())

    async def _watch(self) -> tuple[float, int, float, list[float]]:
        async with await turnkeep.open_async(self.target) as store:
            heard: set[int] = set()

            async def follow(number: int) -> str | None:
                async for event in (await store.session(f"chat-{number % _RUNS}")).follow():
                    if event.type == "text_delta":
                        heard.add(number)
                return event.outcome.reason if event.type == "run_finished" else None

            before = resident_bytes()
            followers = [asyncio.create_task(follow(number)) for number in range(_FOLLOWERS)]
            while len(heard) < _FOLLOWERS:
                await asyncio.sleep(0.5)
            began = time.process_time()
            await asyncio.sleep(_IDLE_SECONDS)
            share, threads = (time.process_time() - began) / _IDLE_SECONDS, threading.active_count()
            each, stops = (resident_bytes() - before) / _FOLLOWERS, []
            assert not any(follower.done() for follower in followers)
            for number in range(_STOPS):
                session, began = await store.session(f"chat-{number}"), time.perf_counter()
                await session.stop()
                assert set(await asyncio.gather(*followers[number::_RUNS])) == {"stopped"}
                stops.append(time.perf_counter() - began)
            for follower in followers:
                follower.cancel()
            await asyncio.wait(followers)
        return share, threads, each, stops

    def close(self) -> None:
        pass


def followers(bench: Bench) -> Iterator[Section]:
    rows = [["Store", "Share of a core", "Threads", "Memory per follower", "Median stop", "Longest stop"]]
    for name in bench.available(SQLITE, FILES, POSTGRES):
        target = target_at(name, bench.place(name))
        with started(
            {"driver": (f"{__name__}:Driver", target), "audience": (f"{__name__}:Audience", target)}
        ) as pair:
            share, threads, each, stops = pair.call("audience", "watch")
        cost = f"{share:.1%}", str(threads), f"{each / 1000:.0f} kB"
        rows.append([name, *cost, ms(statistics.median(stops)), ms(max(stops))])
    method = (
        f"One process drives {_RUNS} runs whose streams have stalled. A second process has {_FOLLOWERS:,} "
        "async followers of those runs, each with its own session handle, and is measured for "
        f"{_IDLE_SECONDS} seconds. The count of threads is for that whole process, idle workers included. It "
        f"then stops {_STOPS} of the runs, one at a time. A stop is timed until all of the run's followers "
        "have received `run_finished`."
    )
    yield Section("Idle followers, and stopping", method, rows)
