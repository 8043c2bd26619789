"""What the agent loop itself costs for each round."""

import asyncio
import sqlite3
from collections.abc import Iterator
from time import perf_counter
from typing import Any

import turnkeep
from benchmarks import workload
from benchmarks.bench import FILES, MEMORY, POSTGRES, SQLITE, Bench, target_at
from benchmarks.report import Section, ms
from benchmarks.workers import started
from benchmarks.workload import ROUNDS_PER_TURN, TOOL
from tests import fakes

_RAW, _TURNS = "raw sqlite3", 5
_FORMAT = "anthropic"
_WAYS = ("`run`", "`run`, streamed", "`run_async`")


def _reply(number: int) -> fakes.Reply:
    one = workload.round_at(number)
    return fakes.Reply(one.text, [(one.call_id, TOOL, {"path": str(number)})])


@turnkeep.tool(name=TOOL)
def _read_file(path: str) -> str:
    """Reads a file."""
    return workload.text("result", int(path), 2048)


class Looping:
    def __init__(self, target: str, way: str) -> None:
        self.store, self.way, self.turns = turnkeep.open(target), way, 0
        self.runner = asyncio.Runner()

    def time_round(self) -> float:
        if self.turns % _TURNS == 0:
            self.session = self.store.session(max_rounds=ROUNDS_PER_TURN)
        first = self.turns % _TURNS * ROUNDS_PER_TURN
        replies, self.turns = map(_reply, range(first, first + ROUNDS_PER_TURN)), self.turns + 1
        streams = self.way == _WAYS[1]
        made = iter(
            [iter(fakes.events(_FORMAT, one)) if streams else fakes.reply(_FORMAT, one) for one in replies]
        )
        self.session.add_user_message(workload.text("question", first, 100))
        arguments = self.session, lambda **request: next(made), [_read_file]
        options: dict[str, Any] = {"format": _FORMAT, "model": fakes.MODELS[_FORMAT]}
        start = perf_counter()
        if self.way == _WAYS[2]:
            self.runner.run(turnkeep.run_async(*arguments, **options))
        else:
            turnkeep.run(*arguments, **options)
        seconds = perf_counter() - start
        calls = [call for one in self.session.recent_messages(ROUNDS_PER_TURN) for call in one.tool_calls]
        assert [call.status for call in calls] == ["completed"] * ROUNDS_PER_TURN
        return seconds / ROUNDS_PER_TURN

    def close(self) -> None:
        self.runner.close()
        self.store.close()


class RawCommits:
    """The three flushes that a round cannot do without: the reply, the claim on its call, and the result."""

    def __init__(self, place: str) -> None:
        self.database = sqlite3.connect(f"{place}/raw.db", isolation_level=None)
        self.database.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE log (data)"
        )

    def time_round(self) -> float:
        one, start = workload.round_at(0), perf_counter()
        for data in (one.text, one.call_id, one.result) * ROUNDS_PER_TURN:
            self.database.execute("INSERT INTO log VALUES (?)", [data])
        return (perf_counter() - start) / ROUNDS_PER_TURN

    def close(self) -> None:
        self.database.close()


def loop(bench: Bench) -> Iterator[Section]:
    names = bench.available(SQLITE, FILES, POSTGRES, MEMORY)
    recipes: dict[object, tuple[str, ...]] = {
        (name, way): (f"{__name__}:Looping", target_at(name, bench.place(name)), way)
        for name in names
        for way in _WAYS
    }
    with started(recipes | {_RAW: (f"{__name__}:RawCommits", bench.place(_RAW))}) as runs:
        seconds = runs.take_turns(bench.samples or 50, "time_round")
    rows = [["Store", *_WAYS]]
    for name in names:
        taken = (seconds[name, way] for way in _WAYS)
        rows.append([name, *(f"{ms(one)} ({one / seconds[_RAW]:.2f})" for one in taken)])
    rows.append([f"{_RAW}, three commits", ms(seconds[_RAW]), "", ""])
    events = len(fakes.events(_FORMAT, _reply(0)))
    method = (
        "This is the time of one round when the model and the tool take none. It covers making the request, "
        "storing the reply, validating a typed tool's arguments, claiming the call and storing its result, "
        "while holding the lease and storing events. Each sample is the mean over a run of "
        f"{ROUNDS_PER_TURN} rounds, in a session of up to {_TURNS * ROUNDS_PER_TURN} rounds. A streamed "
        f"reply has {events} events. The number in brackets is the time divided by that of the three flushed "
        "commits that a round needs, which the last row shows."
    )
    yield Section("The loop's own cost", method, rows)
