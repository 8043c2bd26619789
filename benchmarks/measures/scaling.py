"""Work that must cost what it touches: answering a reply's calls, and deleting one session among others."""

import statistics
from collections.abc import Iterator
from time import perf_counter

import turnkeep
from benchmarks import workload
from benchmarks.bench import FILES, MEMORY, SQLITE, Bench, target_at
from benchmarks.peers import ours
from benchmarks.report import Section, ms
from benchmarks.workload import TOOL

_CALLS, _NEIGHBOURS = (100, 1000), (100, 10_000)


def _time_answer(store: turnkeep.Store, count: int) -> float:
    session, rounds = store.session(), [workload.round_at(number) for number in range(count)]
    session.add_user_message("Read them all.")
    session.add_response(workload.response(0, [workload.reply_items(one)[1] for one in rounds]))
    start = perf_counter()
    for one in rounds:
        session.add_tool_result(one.call_id, TOOL, one.result)
    seconds = perf_counter() - start
    if store.session(session.id).pending_tool_calls:
        raise AssertionError("a call was left without its result")
    return seconds / count


def _time_delete(store: turnkeep.Store) -> float:
    (session := store.session()).add_user_message("Forget this.")
    start = perf_counter()
    store.delete(session.id, scrub=False)
    return perf_counter() - start


def scaling(bench: Bench) -> Iterator[Section]:
    laps: dict[str, list[list[float]]] = {}
    for name in (MEMORY, SQLITE, FILES):
        with turnkeep.open(target_at(name, bench.place(name)), sync=False) as store:
            what = f"Store a result: {name}"
            laps[what] = [[_time_answer(store, count) for count in _CALLS] for _ in range(bench.samples or 5)]
    stores = [turnkeep.open(target_at(SQLITE, bench.place(SQLITE)), sync=False) for _ in _NEIGHBOURS]
    for store, rounds in zip(stores, _NEIGHBOURS, strict=True):
        ours.load_into(store, workload.turns(0, rounds))
    what = f"Delete a session: {SQLITE}"
    laps[what] = [list(map(_time_delete, stores)) for _ in range(bench.samples or 31)]
    for store in stores:
        store.close()
    medians = {what: list(map(statistics.median, zip(*found, strict=True))) for what, found in laps.items()}
    rows = [[what, ms(few), ms(many), f"{many / few:.2f}"] for what, (few, many) in medians.items()]
    method = (
        "These jobs should not slow down as what surrounds them grows. The first is the mean time to store "
        f"one tool result, for a reply with {_CALLS[0]:,} calls and for one with {_CALLS[1]:,}. The second "
        f"is `delete(scrub=False)` of a short session, in a store that also holds {_NEIGHBOURS[0]:,} rounds "
        f"and in one that holds {_NEIGHBOURS[1]:,}. The stores have `sync=False`, so that the time of a "
        "flush hides nothing."
    )
    yield Section("Many calls, and deleting", method, [["Job", "Small", "Large", "Ratio"], *rows])
