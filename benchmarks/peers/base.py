"""What a store must do to be measured, and the timing, which is the same for all."""

import gc
import sqlite3
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from time import perf_counter
from typing import Any

from benchmarks import workload
from benchmarks.machine import resident_bytes
from benchmarks.workload import ROUNDS_PER_TURN, Turn


class Peer(ABC):
    def __init__(self, place: str, rounds: int, to_play: int = 0) -> None:
        """It begins with `rounds` rounds, and `to_play` more are to come."""
        self.place, self.rounds, self._to_play = place, rounds, to_play
        self._script: deque[Any] = deque()

    @abstractmethod
    def load(self, turns: Iterable[Turn]) -> None:
        """Stores a history in bulk, and leaves the store closed."""

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Forgets all that it held in memory. It may be closed already."""

    @abstractmethod
    def history(self) -> Any:
        """The whole history, as the JSON values that a provider's SDK takes."""

    @abstractmethod
    def play(self, turn: Any, with_history: bool) -> None:
        """Stores a prepared turn with a commit per message, and may get the history before each reply."""

    @abstractmethod
    def durability(self) -> str: ...

    def prepare(self, turn: Turn) -> Any:
        """A turn in the form that this store takes. That is the model's work, so it is not timed."""
        return workload.batches(turn)

    def contents(self, history: Any) -> Iterable[str]:
        return workload.in_responses(history)

    def stored_bytes(self) -> tuple[int, int]:
        """The size of the files, and of the blocks that they take."""
        self.close()
        found = [path.stat() for path in Path(self.place).rglob("*")]
        return sum(one.st_size for one in found), sum(one.st_blocks * 512 for one in found)

    def fill(self) -> None:
        self.load(workload.turns(0, self.rounds))

    def get_ready(self) -> None:
        self._script.extend(map(self.prepare, workload.turns(self.rounds, self.rounds + self._to_play)))
        self.open()
        gc.collect()

    def check(self) -> None:
        workload.expect_complete(self.contents(self.history()), self.rounds)

    def check_stored(self) -> None:
        self.check()
        self.close()
        self.open()
        self.check()

    def time_round(self, with_history: bool) -> float:
        """The mean over a turn. A median of single rounds would leave out collections and checkpoints."""
        turn = self._script.popleft()
        start = perf_counter()
        self.play(turn, with_history)
        seconds = perf_counter() - start
        self.rounds += ROUNDS_PER_TURN
        return seconds / ROUNDS_PER_TURN

    def play_all(self) -> None:
        while self._script:
            self.time_round(with_history=False)

    def time_resume(self) -> float:
        self.close()
        gc.collect()
        start = perf_counter()
        self.open()
        history = self.history()
        seconds = perf_counter() - start
        workload.expect_complete(self.contents(history), self.rounds)
        return seconds

    def peak_memory(self) -> int:
        """Only true of a process that has done nothing else yet."""
        before = resident_bytes()
        self.open()
        history = self.history()
        peak = resident_bytes(peak=True)
        workload.expect_complete(self.contents(history), self.rounds)
        return peak - before


def connect(place: str, **options: Any) -> sqlite3.Connection:
    connection: sqlite3.Connection = sqlite3.connect(f"{place}/store.db", check_same_thread=False, **options)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    return connection


def pragmas(connection: sqlite3.Connection) -> str:
    mode, level = (
        connection.execute(f"PRAGMA {one}").fetchone()[0] for one in ("journal_mode", "synchronous")
    )
    if (mode, level) != ("wal", 2):
        raise AssertionError(f"durability is not equal: journal_mode is {mode} and synchronous is {level}")
    return "WAL, `synchronous=FULL`"
