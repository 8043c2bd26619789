"""The measures that every store takes part in: step, append, resume, memory and disk."""

from collections.abc import Iterator, Mapping

from benchmarks import workload
from benchmarks.bench import FILES, MEMORY, POSTGRES, SQLITE, Bench
from benchmarks.report import Section, Target, mb, ms
from benchmarks.workers import Recipe, started
from benchmarks.workload import ROUNDS_PER_TURN

AS_CHAT = "Turnkeep, SQLite, as Chat messages"
AGENTS, LANGGRAPH, PYDANTIC = "`SQLiteSession`", "LangGraph `SqliteSaver`", "`SqliteConversationStore`"
RAW_SQLITE, RAW_FILES, RAW_JSON = "raw sqlite3", "raw files", "raw files, decoded by `json`"
RAW_STEP = "raw sqlite3, and one copy of the items"
PEERS = (AGENTS, LANGGRAPH, PYDANTIC)

_CLASSES = {
    SQLITE: "ours:Sqlite",
    AS_CHAT: "ours:SqliteAsChat",
    FILES: "ours:Files",
    POSTGRES: "ours:Postgres",
    MEMORY: "ours:Memory",
    AGENTS: "agents_sdk:AgentsSdk",
    LANGGRAPH: "langgraph_saver:LangGraph",
    PYDANTIC: "pydantic_harness:PydanticHarness",
    RAW_SQLITE: "floors:RawSqlite",
    RAW_STEP: "floors:RawSqliteAndCopy",
    RAW_FILES: "floors:RawFiles",
    RAW_JSON: "floors:RawFilesWithJson",
}
_STEP_TARGETS = {(SQLITE, 1000): 8, (SQLITE, 10_000): 2.5, (FILES, 1000): 4, (FILES, 10_000): 2}
# Above this many rounds, a sample takes seconds.
_LARGE = 1000

# A store and a number of rounds.
Key = tuple[str, int]


def _recipe(name: str, place: str, rounds: int, to_play: int = 0) -> Recipe:
    return f"benchmarks.peers.{_CLASSES[name]}", place, rounds, to_play


def _around(bench: Bench, samples: Mapping[Key, int]) -> tuple[dict[Key, Recipe], dict[Key, int]]:
    """Sampling lengthens a history, so it starts short and has its nominal size at the middle sample."""
    recipes, counts = {}, {}
    for (name, size), wanted in samples.items():
        count = counts[name, size] = min(bench.samples or wanted, 2 * (size // ROUNDS_PER_TURN) - 3)
        start = size - (count // 2 + 1) * ROUNDS_PER_TURN
        recipes[name, size] = _recipe(name, bench.place(name), start, (count + 1) * ROUNDS_PER_TURN)
    return recipes, counts


def _rows(names: list[str], sizes: list[int], seconds: Mapping[Key, float]) -> list[list[str]]:
    def cell(name: str, size: int) -> str:
        return f"{ms(seconds[name, size])} ({seconds[AGENTS, size] / seconds[name, size]:.2f})"

    heading = ["Store", *(f"{size:,} rounds" for size in sizes)]
    return [heading, *([name, *(cell(name, size) for size in sizes)] for name in names)]


_IN_BRACKETS = f"In brackets: how many times as fast as {AGENTS}."


def step(bench: Bench) -> Iterator[Section]:
    names = bench.available(SQLITE, FILES, POSTGRES, AS_CHAT, *PEERS, RAW_STEP)
    seconds: dict[Key, float] = {}
    for size in bench.sizes:
        recipes, counts = _around(bench, {(name, size): 3 if size > _LARGE else 31 for name in names})
        with started(recipes) as workers:
            workers.together("fill")
            workers.together("get_ready")
            seconds |= workers.take_turns(counts, "time_round", True)
            workers.together("check")
    targets = [
        Target(
            f"Step at {size:,} rounds, {name}: times as fast as {AGENTS}",
            seconds[AGENTS, size] / seconds[name, size],
            at_least=bound,
        )
        for (name, size), bound in _STEP_TARGETS.items()
        if size in bench.sizes
    ]
    method = (
        "Store a round and get the whole history ready to send, as Responses items (Chat messages for "
        "LangGraph). A round is a reply with 200 characters and a tool call, stored; then a 2 KB result, "
        "stored. A sample is the mean over a user message and ten rounds, so that it includes garbage "
        f"collection, and the figure is the median sample. {_IN_BRACKETS}"
    )
    yield Section("Agent step", method, _rows(names, bench.sizes, seconds), targets)


def append(bench: Bench) -> Iterator[Section]:
    ours = bench.available(SQLITE, FILES, POSTGRES, MEMORY)
    names, sizes = [*ours, *PEERS, RAW_SQLITE, RAW_FILES], bench.sizes
    # All sizes take turns with each other too, as a disk's speed drifts.
    samples = {(n, size): 5 if n == LANGGRAPH and size > _LARGE else 31 for n in names for size in sizes}
    recipes, counts = _around(bench, samples)
    with started(recipes) as workers:
        workers.together("fill")
        workers.together("get_ready")
        durability = [[name, workers.call((name, sizes[0]), "durability")] for name in names]
        seconds = workers.take_turns(counts, "time_round", False)
        searches = [ms(workers.call((SQLITE, size), "time_search")) for size in sizes]
        workers.together("check_stored")
    targets = []
    for size in sizes:
        what = f"Append at {size:,} rounds, {SQLITE}: times as fast as {AGENTS}"
        targets.append(Target(what, seconds[AGENTS, size] / seconds[SQLITE, size], at_least=1.5))
    for size in sizes:
        what = f"Append at {size:,} rounds, {SQLITE}: time over {RAW_SQLITE}"
        targets.append(Target(what, seconds[SQLITE, size] / seconds[RAW_SQLITE, size], at_most=1.3))
    for size in sizes:
        what = f"Append at {size:,} rounds, {FILES}: time over raw write-and-rename"
        targets.append(Target(what, seconds[FILES, size] / seconds[RAW_FILES, size], at_most=1.5))
    for name in ours if len(sizes) > 1 else ():
        what = f"Append, {name}: time at {sizes[-1]:,} rounds over time at {sizes[0]:,}"
        targets.append(Target(what, seconds[name, sizes[-1]] / seconds[name, sizes[0]], at_most=1.3))
    method = (
        "Store a round, sampled as the agent step is. Raw files writes the bytes of Turnkeep's files, "
        "ready encoded. LangGraph's figure includes running its graph. Turnkeep's search index catches up "
        f"when it is searched, so the last row is what the appends put off. {_IN_BRACKETS}"
    )
    rows = [*_rows(names, sizes, seconds), [f"{SQLITE}: the first search, once", *searches]]
    yield Section("Append a round", method, rows, targets)
    yield Section("Durability", "Each message is a commit of its own.", [["Store", "Flushes"], *durability])


def resume(bench: Bench) -> Iterator[Section]:
    ours = bench.available(SQLITE, FILES, POSTGRES)
    names, largest = [*ours, *PEERS, RAW_SQLITE, RAW_FILES, RAW_JSON], bench.sizes[-1]
    seconds: dict[Key, float] = {}
    peaks: dict[str, int] = {}
    for size in bench.sizes:
        places = {name: bench.place(name) for name in names if name not in (RAW_FILES, RAW_JSON)}
        # Other processes do the loading, as it would set the peak.
        with started({name: _recipe(name, place, size) for name, place in places.items()}) as loaders:
            loaders.together("fill")
        recipes = {(name, size): _recipe(name, places.get(name, places[FILES]), size) for name in names}
        with started(recipes) as workers:
            if size == largest:
                peaks = {name: workers.call((name, size), "peak_memory") for name in (*ours, *PEERS)}
            seconds |= workers.take_turns(bench.samples or (5 if size > _LARGE else 21), "time_resume")
    targets = [
        Target(
            f"Resume at {size:,} rounds, {name}: time over {against}",
            seconds[name, size] / seconds[other, size],
            at_most=bound,
        )
        for name, other, against, bound in (
            (SQLITE, AGENTS, AGENTS, 1),
            (FILES, RAW_FILES, "reading and decoding them", 1.5),
        )
        for size in bench.sizes
        if size >= 1000
    ]
    method = (
        "Open the store and the session, and get the first request. The libraries are imported and the "
        "operating system's cache is warm. Raw files only reads Turnkeep's files and decodes them with "
        f"msgspec. {_IN_BRACKETS}"
    )
    yield Section("Cold resume", method, _rows(names, bench.sizes, seconds), targets)
    yield _memory(peaks, ours, largest)


def _memory(peaks: Mapping[str, int], ours: list[str], size: int) -> Section:
    payload = workload.payload(size)
    rows = [[name, mb(peak), f"{peak / payload:.2f}"] for name, peak in peaks.items()]
    targets = [
        Target(f"Peak memory at {size:,} rounds, {name}: over the payload", peaks[name] / payload, at_most=4)
        for name in ours
        if size >= 10_000
    ]
    method = (
        f"How far a new process's resident memory rises, after its imports, to open {size:,} rounds and get "
        f"a request. The payload (text, call ids, arguments and results) is {mb(payload)}."
    )
    return Section("Peak memory", method, [["Store", "Peak", "Over the payload"], *rows], targets)


def disk(bench: Bench) -> Iterator[Section]:
    ours, size = bench.available(SQLITE, FILES, POSTGRES), min(bench.sizes[-1], _LARGE)
    names, first = [*ours, *PEERS, RAW_SQLITE], ROUNDS_PER_TURN
    with started({name: _recipe(name, bench.place(name), first, size - first) for name in names}) as workers:
        for stage in ("fill", "get_ready", "play_all", "check_stored"):
            workers.together(stage)
        stored = workers.together("stored_bytes")
    payload = workload.payload(size)
    rows = [[name, *(f"{mb(one)} ({one / payload:.2f})" for one in stored[name])] for name in names]
    targets = [
        Target(f"Bytes on disk at {size:,} rounds, {name}: over the payload", ratio, at_most=2.2)
        for name in ours
        for ratio in [max(stored[name]) / payload]
    ]
    method = (
        f"{size:,} rounds, stored a message at a time since a bulk load packs tighter, and never searched. "
        "For PostgreSQL, the tables and their indexes, without its log. In brackets: over the payload of "
        f"{mb(payload)}. The target is judged on the larger column."
    )
    yield Section("Bytes stored", method, [["Store", "File sizes", "Disk blocks"], *rows], targets)
