"""The measures that every store takes part in: step, append, resume, memory and disk."""

from collections.abc import Iterator, Mapping

from benchmarks import workload
from benchmarks.bench import FILES, MEMORY, POSTGRES, SQLITE, Bench
from benchmarks.report import Section, mb, ms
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


_IN_BRACKETS = f"The number in brackets is how many times as fast as {AGENTS} the store is."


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
    method = (
        "One step stores a round and gets the whole history ready to send, as OpenAI Responses items (as "
        "Chat messages for LangGraph). Each sample is the mean over one user message and ten rounds, so "
        f"that it includes garbage collection. {_IN_BRACKETS}"
    )
    yield Section("Agent step", method, _rows(names, bench.sizes, seconds))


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
    method = (
        "This is the time to store a round, sampled as the agent step is. The row for raw files writes the "
        "bytes of Turnkeep's files, already encoded. LangGraph's figure includes running its graph. "
        "Turnkeep updates its search index when it is searched, so the last row shows the work that the "
        f"appends put off. {_IN_BRACKETS}"
    )
    rows = [*_rows(names, sizes, seconds), [f"{SQLITE}: the first search, once", *searches]]
    yield Section("Append a round", method, rows)
    method = "Every store commits each message separately, with these settings."
    yield Section("Durability", method, [["Store", "Flushes"], *durability])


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
    method = (
        "This is the time to open the store and a session that was never compacted, and to get the first "
        "request. The libraries are already imported, and the operating system's cache is warm. The rows "
        "for raw files only read Turnkeep's files and decode them, with msgspec or with `json`. "
        f"{_IN_BRACKETS}"
    )
    yield Section("Cold resume", method, _rows(names, bench.sizes, seconds))
    yield _memory(peaks, largest)


def _memory(peaks: Mapping[str, int], size: int) -> Section:
    payload = workload.payload(size)
    rows = [[name, mb(peak), f"{peak / payload:.2f}"] for name, peak in peaks.items()]
    method = (
        "This is how far the resident memory of a new process rises, after its imports, when it opens "
        f"{size:,} rounds and gets a request. The content (text, call ids, arguments and results) is "
        f"{mb(payload)}."
    )
    return Section("Peak memory", method, [["Store", "Peak", "Times the content"], *rows])


def disk(bench: Bench) -> Iterator[Section]:
    ours, size = bench.available(SQLITE, FILES, POSTGRES), min(bench.sizes[-1], _LARGE)
    names, first = [*ours, *PEERS, RAW_SQLITE], ROUNDS_PER_TURN
    with started({name: _recipe(name, bench.place(name), first, size - first) for name in names}) as workers:
        for stage in ("fill", "get_ready", "play_all", "check_stored"):
            workers.together(stage)
        stored = workers.together("stored_bytes")
    payload = workload.payload(size)
    rows = [[name, *(f"{mb(one)} ({one / payload:.2f})" for one in stored[name])] for name in names]
    method = (
        f"Each store holds {size:,} rounds and has never been searched. The messages were stored one at a "
        "time, since a bulk load packs them more tightly. PostgreSQL's figure is for the tables and their "
        "indexes, without the write-ahead log. The number in brackets is the size divided by that of the "
        f"content, which is {mb(payload)}."
    )
    yield Section("Bytes stored", method, [["Store", "File sizes", "Disk blocks"], *rows])
