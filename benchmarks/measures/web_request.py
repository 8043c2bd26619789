"""A web server's request, and the other reads, on a session that is opened anew each time."""

import tracemalloc
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

import turnkeep
from benchmarks import workload
from benchmarks.bench import FILES, POSTGRES, SQLITE, Bench, target_at
from benchmarks.measures.stores import AGENTS
from benchmarks.peers import ours
from benchmarks.report import Section, ms
from benchmarks.workers import Recipe, started
from benchmarks.workload import MODEL, Json

_FORMAT = "openai-responses"
_VIEW_TOKENS = 28_000
_WEB, _READ_ALONE = "Web request", f"{AGENTS}, `get_items` alone"
_QUESTION = workload.text("question", 0, 100)


def _answer(**request: Any) -> Json:
    return workload.response(0, workload.reply_items(workload.round_at(0))[:1])


def _web_request(session: turnkeep.Session, **options: Any) -> Any:
    session.add_user_message(_QUESTION)
    return session.request(_FORMAT, model=MODEL, **options)["input"]


def _run(session: turnkeep.Session) -> Any:
    session.add_user_message(_QUESTION)
    return turnkeep.run(session, _answer, format=_FORMAT, model=MODEL, context_window=100_000)


# Each with the session that it is done to.
_JOBS: dict[str, tuple[str, Callable[[turnkeep.Session], Any]]] = {
    _WEB: ("compacted", _web_request),
    "Web request with `budget=`, never compacted": (
        "whole",
        lambda one: _web_request(one, budget=_VIEW_TOKENS),
    ),
    "`run`": ("compacted", _run),
    "`recent_messages`": ("whole", lambda session: session.recent_messages()),
    "`usage`, `info`, `len` and `pending_tool_calls`": (
        "whole",
        lambda session: (session.usage.total, session.info, len(session), session.pending_tool_calls),
    ),
}


class Loader:
    def fill(self, targets: list[str], rounds: int) -> None:
        messages = ours.recorded(workload.turns(0, rounds))
        summary = workload.text("summary", 0, 2000)
        for target in targets:
            with turnkeep.open(target, sync=False) as store:
                for name in ("whole", "compacted"):
                    store.session(name).replace(messages)
                store.session("compacted").compact(lambda prompt: summary, keep_tokens=_VIEW_TOKENS)

    def close(self) -> None:
        """Nothing is held."""


class Server:
    """It keeps the store open, and no session."""

    def __init__(self, target: str) -> None:
        self.store = turnkeep.open(target)

    def time(self, job: str) -> float:
        name, do = _JOBS[job]
        start = perf_counter()
        do(self.store.session(name, create=False))
        return perf_counter() - start

    def peak_memory(self) -> int:
        tracemalloc.start()
        self.time(_WEB)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    def view(self) -> Any:
        return self.store.session("compacted").request(_FORMAT, model=MODEL)["input"]

    def close(self) -> None:
        self.store.close()


class AgentsServer:
    """It keeps its session open, since making one connects to the database."""

    def __init__(self, place: str, rounds: int, items: int, adds: bool) -> None:
        from benchmarks.peers.agents_sdk import AgentsSdk

        self.peer, self.items, self.adds = AgentsSdk(place, rounds), items, adds
        self.peer.fill()
        self.peer.open()

    def time(self, job: str) -> float:
        from benchmarks.peers.event_loop import run

        async def serve() -> Any:
            if self.adds:
                await self.peer.session.add_items([workload.user_item(_QUESTION)])
            return await self.peer.session.get_items(limit=self.items)

        self.items += 1
        start = perf_counter()
        found = run(serve())
        seconds = perf_counter() - start
        if len(found) != self.items:
            raise AssertionError(f"it gave {len(found)} items, not {self.items}")
        return seconds

    def close(self) -> None:
        self.peer.close()


def web_request(bench: Bench) -> Iterator[Section]:
    names, sizes = bench.available(SQLITE, FILES, POSTGRES), bench.web_sizes
    targets = {(name, size): target_at(name, bench.place(name)) for name in names for size in sizes}
    with started({"loader": (f"{__name__}:Loader",)}) as loader:
        for size in sizes:
            loader.call("loader", "fill", [targets[name, size] for name in names], size)
    recipes: dict[tuple[str, int], Recipe] = {
        key: (f"{__name__}:Server", one) for key, one in targets.items()
    }
    with started(recipes) as servers:
        views = servers.together("view")
    if len(lengths := {len(view) for view in views.values()}) != 1:
        raise AssertionError(f"the views are not equal: they have {sorted(lengths)} items")
    items, middle = lengths.pop(), sizes[len(sizes) // 2]
    theirs = {
        (name, middle): (f"{__name__}:AgentsServer", bench.place(name), middle, items, name == AGENTS)
        for name in (AGENTS, _READ_ALONE)
    }
    seconds = {}
    with started(recipes | theirs) as servers:
        for job in _JOBS:
            samples = dict.fromkeys(recipes | theirs if job == _WEB else recipes, bench.samples or 31)
            seconds[job] = servers.take_turns(samples, "time", job)
        peaks = {key: servers.call(key, "peak_memory") for key in recipes}
    yield _section(names, sizes, items, seconds, peaks)
    yield _beside_agents(middle, seconds[_WEB])


def _section(
    names: list[str],
    sizes: list[int],
    items: int,
    seconds: dict[str, dict[tuple[str, int], float]],
    peaks: dict[tuple[str, int], int],
) -> Section:
    figures = {**seconds, f"{_WEB}, peak memory": {key: float(peak) for key, peak in peaks.items()}}
    rows, first = [["Job", "Store", *(f"{size:,} rounds" for size in sizes)]], sizes[0]
    for job, found in figures.items():
        shown = ms if job in seconds else lambda size: f"{size / 1000:,.0f} kB"
        for name in names:
            cells = (
                f"{shown(found[name, size])} ({found[name, size] / found[name, first]:.2f})" for size in sizes
            )
            rows.append([job, name, *cells])
    method = (
        "Every job starts by opening the session anew, in a store that stays open. A web request then adds "
        "a user message and gets the request for the model. At every size, a compaction or a budget keeps "
        f"what the model sees to about the same length: the compacted session starts at {items} OpenAI "
        "Responses items, and each sample adds to it. Memory is measured with `tracemalloc`. The number in "
        f"brackets is the figure divided by that at {first:,} rounds."
    )
    return Section("Web request", method, rows)


def _beside_agents(size: int, seconds: dict[tuple[str, int], float]) -> Section:
    ours = seconds[SQLITE, size]
    rows = [
        [name, ms(seconds[name, size]), f"{seconds[name, size] / ours:.2f}"]
        for name in (SQLITE, AGENTS, _READ_ALONE)
    ]
    method = (
        f"This is the same web request at {size:,} rounds. {AGENTS} stays open, adds the same message, and "
        "gets the same number of items with `get_items(limit=...)`."
    )
    return Section(
        "Web request, beside the Agents SDK", method, [["Store", "Time", "Times Turnkeep's"], *rows]
    )
