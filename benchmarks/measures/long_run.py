"""Thousands of rounds through `turnkeep.run` in a small context window."""

import gc
import json
from collections.abc import Iterator
from time import perf_counter
from typing import Any

import msgspec

import turnkeep
from benchmarks import workload
from benchmarks.bench import FILES, SQLITE, Bench, target_at
from benchmarks.machine import resident_bytes
from benchmarks.report import Section, mb, ms
from benchmarks.workers import started
from benchmarks.workload import MODEL, ROUNDS_PER_TURN, TOOL, Json

WINDOW = 20_000
_BYTES_PER_TOKEN = 4
_SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
_TOOLS = [{"name": TOOL, "description": "Reads a file.", "input_schema": _SCHEMA}]


class ScriptedModel:
    """It counts tokens in its own way, as a provider does, and never refuses a request."""

    def __init__(self) -> None:
        self.rounds = self.summaries = self.largest = 0
        self.seconds = 0.0

    def __call__(self, **request: Any) -> Json:
        start = perf_counter()
        tokens = len(msgspec.json.encode(request)) // _BYTES_PER_TOKEN
        self.largest = max(self.largest, tokens)
        # Only the request for a summary has no tools.
        if "tools" in request:
            self.current = workload.round_at(self.rounds)
            output = workload.reply_items(self.current)
            self.rounds += 1
        else:
            summary = workload.text("summary", self.summaries, 2000)
            output = workload.reply_items(self.current._replace(text=summary))[:1]
            self.summaries += 1
        reply = workload.response(self.rounds + self.summaries, output, tokens)
        self.seconds += perf_counter() - start
        return reply


class LongRun:
    def __init__(self, target: str) -> None:
        self.store = turnkeep.open(target)
        self.session = self.store.session(tools=_TOOLS, max_rounds=ROUNDS_PER_TURN)
        self.model = ScriptedModel()

    def time_round(self) -> float:
        model, tools = self.model, {TOOL: lambda path: self.model.current.result}
        question, model.seconds = workload.text("question", model.rounds, 100), 0
        start = perf_counter()
        self.session.add_user_message(question)
        turnkeep.run(
            self.session, model, tools, format="openai-responses", model=MODEL, context_window=WINDOW
        )
        return (perf_counter() - start - model.seconds) / ROUNDS_PER_TURN

    def play(self, rounds: int) -> int:
        """Returns the resident memory afterwards."""
        for _ in range(rounds // ROUNDS_PER_TURN):
            self.time_round()
        gc.collect()
        return resident_bytes()

    def check(self, rounds: int) -> tuple[int, int]:
        """Returns the tokens in the largest request, and the number of summaries."""
        workload.expect_complete(self._recorded(), rounds)
        return self.model.largest, self.model.summaries

    def _recorded(self) -> Iterator[str]:
        for message in self.store.session(self.session.id).messages:
            for part in () if message.info.summary else message.parts:
                if isinstance(part, turnkeep.TextPart):
                    yield part.text
                elif isinstance(part, turnkeep.ToolPart):
                    yield from (part.call_id, json.dumps(part.state.input), part.state.output or "")

    def close(self) -> None:
        self.store.close()


def long_run(bench: Bench) -> Iterator[Section]:
    tenth, names = bench.long_run // 10, (SQLITE, FILES)
    rows = [["Store", "Largest request", "Summaries", "Time per round", "Resident memory"]]
    # A young run and an old one take turns, as the machine's speed drifts over the minutes between them.
    ages = {(name, age): age * tenth for name in names for age in (1, 8)}
    with started(
        {key: (f"{__name__}:LongRun", target_at(key[0], bench.place(key[0]))) for key in ages}
    ) as runs:
        for key, rounds in ages.items():
            runs.call(key, "play", rounds)
        # One more turn goes to warming up.
        seconds = runs.take_turns(2 * tenth // ROUNDS_PER_TURN - 1, "time_round")
        after = runs.together("play", 0)
        totals = {key: runs.call(key, "check", rounds + 2 * tenth) for key, rounds in ages.items()}
    for name in names:
        young, old = (name, 1), (name, 8)
        early, late = seconds[young], seconds[old]
        largest, summaries = totals[old]
        rows.append(
            [
                name,
                f"{largest:,} tokens",
                f"{summaries:,}",
                f"{ms(early)}, then {ms(late)} ({late / early:.2f})",
                f"{mb(after[young])}, then {mb(after[old])} ({after[old] / after[young]:.2f})",
            ]
        )
    method = (
        f"`turnkeep.run` plays {bench.long_run:,} rounds with `context_window={WINDOW}`. The model is a "
        f"script whose own time is left out, and it counts one token for every {_BYTES_PER_TOKEN} bytes of a "
        f"request's JSON. Each pair of figures is for rounds {tenth:,} to {3 * tenth:,} and then for rounds "
        f"{8 * tenth:,} to {10 * tenth:,}, with their ratio in brackets."
    )
    yield Section("A long run", method, rows)
