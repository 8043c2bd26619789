"""The newest 50 sessions, among few and among many."""

import contextlib
import sqlite3
from collections.abc import Iterator
from time import perf_counter
from typing import Any

import turnkeep
from benchmarks.bench import POSTGRES, SQLITE, Bench, target_at
from benchmarks.report import Section, ms
from benchmarks.workers import started

PAGE = 50
_CALLS_PER_SAMPLE = 10


class Lister:
    def __init__(self, name: str, place: str, count: int) -> None:
        self.store = turnkeep.open(target_at(name, place))
        self.newest = [f"real-{number:02}" for number in reversed(range(PAGE))]
        for session_id in reversed(self.newest):
            self.store.session(session_id, title=session_id).add_user_message("Where is order 17?")
        with contextlib.closing(_connect(name, place)) as connection:
            _add_older_copies(connection, count - PAGE, name == POSTGRES)
        if (found := sum(info.problem is None for info in self.store.sessions())) != count:
            raise AssertionError(f"the store lists {found} sound sessions, not {count}")

    def time(self) -> float:
        start = perf_counter()
        for _ in range(_CALLS_PER_SAMPLE):
            page = self.store.sessions(limit=PAGE)
        seconds = perf_counter() - start
        if [info.id for info in page] != self.newest:
            raise AssertionError(f"these are not the newest sessions: {page}")
        return seconds / _CALLS_PER_SAMPLE

    def close(self) -> None:
        self.store.close()


def _connect(name: str, place: str) -> Any:
    if name == SQLITE:
        return sqlite3.connect(f"{place}/store.db")
    import psycopg

    return psycopg.connect(place)


def _add_older_copies(connection: Any, count: int, postgres: bool) -> None:
    """Copies the first session's rows in SQL, as creating 100,000 sessions one by one takes minutes."""
    first, last = connection.execute("SELECT min(key), max(key) FROM turnkeep_sessions").fetchone()
    numbers = f"WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {count})"
    key = f"{last} + n"
    for table, link, changed in (
        (
            "turnkeep_sessions",
            "key",
            {"key": key, "id": "'copy-' || n", "updated": f"updated - {count + 1} + n"},
        ),
        ("turnkeep_headers", "session", {"session": key}),
        ("turnkeep_messages", "session", {"session": key}),
    ):
        described = connection.execute(f"SELECT * FROM {table} LIMIT 0").description
        columns = [one[0] for one in described if one[0] != "key" or "key" in changed]
        values = ", ".join(changed.get(column, f"t.{column}") for column in columns)
        connection.execute(
            f"INSERT INTO {table} ({', '.join(columns)}) {'OVERRIDING SYSTEM VALUE' * postgres} "
            f"{numbers} SELECT {values} FROM {table} t, copies WHERE t.{link} = {first}"
        )
    if postgres:
        # Autovacuum would have done so while the tables grew.
        connection.execute("ANALYZE")
    connection.commit()


def listing(bench: Bench) -> Iterator[Section]:
    names, (few, many) = bench.available(SQLITE, POSTGRES), bench.sessions
    recipes = {
        (n, size): (f"{__name__}:Lister", n, bench.place(n), size) for n in names for size in (few, many)
    }
    with started(recipes) as workers:
        seconds = workers.take_turns(bench.samples or 31, "time")
    rows = [["Store", f"{few:,} sessions", f"{many:,} sessions", "Ratio"]]
    for name in names:
        small, large = seconds[name, few], seconds[name, many]
        rows.append([name, ms(small), ms(large), f"{large / small:.2f}"])
    method = (
        f"This is the time of `store.sessions(limit={PAGE})`. The older sessions in the store are copies of "
        "a real one, made in SQL."
    )
    yield Section("Listing sessions", method, rows)
