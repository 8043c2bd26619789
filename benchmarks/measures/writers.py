"""Many sessions written to PostgreSQL at once."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any

import msgspec

import turnkeep
from benchmarks import workload
from benchmarks.bench import POSTGRES, Bench
from benchmarks.peers import ours
from benchmarks.report import Section
from benchmarks.workers import started
from benchmarks.workload import ROUNDS_PER_TURN, Json, Turn

WRITERS = 32
_RAW = "raw inserts"


class Writers(ABC):
    def __init__(self) -> None:
        self.threads, self.rounds = ThreadPoolExecutor(WRITERS), 0

    @abstractmethod
    def prepare(self, turn: Turn) -> Any: ...

    @abstractmethod
    def write(self, writer: int, turn: Any) -> None: ...

    @abstractmethod
    def read(self, writer: int) -> Iterable[Json]: ...

    def rate(self) -> float:
        turn = self.prepare(next(workload.turns(self.rounds, self.rounds + ROUNDS_PER_TURN)))
        start = perf_counter()
        list(self.threads.map(self.write, range(WRITERS), [turn] * WRITERS))
        seconds = perf_counter() - start
        self.rounds += ROUNDS_PER_TURN
        return WRITERS * ROUNDS_PER_TURN / seconds

    def check(self) -> None:
        for writer in range(WRITERS):
            workload.expect_complete(workload.in_responses(self.read(writer)), self.rounds)


class Sessions(Writers):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.store = turnkeep.open(url)
        self.sessions = [self.store.session() for _ in range(WRITERS)]

    def prepare(self, turn: Turn) -> Any:
        return ours.prepared(turn)

    def write(self, writer: int, turn: Any) -> None:
        ours.append(self.sessions[writer], turn)

    def read(self, writer: int) -> Any:
        return self.store.session(self.sessions[writer].id).request("openai-responses")["input"]

    def close(self) -> None:
        self.store.close()


class RawInserts(Writers):
    def __init__(self, url: str) -> None:
        import psycopg

        super().__init__()
        self.connections = [psycopg.connect(url, autocommit=True) for _ in range(WRITERS)]
        self.connections[0].execute("CREATE TABLE items (id bigserial PRIMARY KEY, session int, data text)")

    def prepare(self, turn: Turn) -> Any:
        return workload.batches(turn)

    def write(self, writer: int, turn: Any) -> None:
        for batch in turn:
            values = [writer, msgspec.json.encode(batch).decode()]
            self.connections[writer].execute("INSERT INTO items (session, data) VALUES (%s, %s)", values)

    def read(self, writer: int) -> Iterable[Json]:
        rows = self.connections[0].execute("SELECT data FROM items WHERE session = %s ORDER BY id", [writer])
        return [item for (data,) in rows for item in msgspec.json.decode(data)]

    def close(self) -> None:
        for connection in self.connections:
            connection.close()


def writers(bench: Bench) -> Iterator[Section]:
    if bench.cluster is None:
        return
    classes = {POSTGRES: "Sessions", _RAW: "RawInserts"}
    with started(
        {name: (f"{__name__}:{one}", bench.place(POSTGRES)) for name, one in classes.items()}
    ) as both:
        rates = both.take_turns(bench.samples or 9, "rate")
        both.together("check")
    rows = [[name, f"{rate:,.0f}", f"{rate / rates[_RAW]:.2f}"] for name, rate in rates.items()]
    method = (
        f"In one process, {WRITERS} threads each write a session of their own. Turnkeep's threads share one "
        "store. For raw inserts, each thread has its own psycopg connection and commits one prepared "
        "`INSERT` per message."
    )
    yield Section("Concurrent writers", method, [["Writer", "Rounds per second", "Ratio"], *rows])
