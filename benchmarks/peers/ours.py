"""Turnkeep, through its public names."""

from collections.abc import Iterable, Sequence
from time import perf_counter
from typing import Any

import turnkeep
from benchmarks import workload
from benchmarks.bench import FILES, MEMORY, POSTGRES, SQLITE, target_at
from benchmarks.peers.base import Peer
from benchmarks.workload import MODEL, TOOL, Json, Turn

SESSION = "bench"
Prepared = tuple[str, list[tuple[Json, str, str]]]


def prepared(turn: Turn) -> Prepared:
    return turn.question, [
        (workload.response(one.number, workload.reply_items(one)), one.call_id, one.result)
        for one in turn.rounds
    ]


def append(session: turnkeep.Session, turn: Prepared, format: str | None = None) -> None:
    session.add_user_message(turn[0])
    for response, call_id, result in turn[1]:
        if format:
            session.request(format, model=MODEL)
        session.add_response(response)
        session.add_tool_result(call_id, TOOL, result)


def recorded(turns: Iterable[Turn]) -> Sequence[turnkeep.Message]:
    """Messages that are read from a bare list would be smaller than real replies."""
    draft = turnkeep.Session()
    for turn in turns:
        append(draft, prepared(turn))
    return draft.messages


def load_into(store: turnkeep.Store, turns: Iterable[Turn]) -> None:
    store.session(SESSION).replace(recorded(turns))


class Files(Peer):
    name, format = FILES, "openai-responses"
    store: turnkeep.Store | None = None

    def load(self, turns: Iterable[Turn]) -> None:
        with turnkeep.open(target_at(self.name, self.place), sync=False) as store:
            load_into(store, turns)

    def open(self) -> None:
        self.store = turnkeep.open(target_at(self.name, self.place))
        self.session = self.store.session(SESSION, create=False)

    def close(self) -> None:
        if self.store is not None:
            self.store.close()
            del self.store, self.session

    def history(self) -> Any:
        return self.session.request(self.format, model=MODEL)["input"]

    def prepare(self, turn: Turn) -> Prepared:
        return prepared(turn)

    def play(self, turn: Prepared, with_history: bool) -> None:
        append(self.session, turn, self.format if with_history else None)

    def durability(self) -> str:
        return "`sync=True`: fsync the file, rename, fsync the folder"


class Sqlite(Files):
    name = SQLITE

    def time_search(self) -> float:
        assert self.store is not None
        start = perf_counter()
        hits = self.store.search(f"result{self.rounds - 1}")
        seconds = perf_counter() - start
        if [hit.message_id for hit in hits] != [self.session.messages[-1].id]:
            raise AssertionError(f"a search for the last result found {hits}")
        return seconds

    def durability(self) -> str:
        return "`sync=True`: WAL, `synchronous=FULL`"


class SqliteAsChat(Sqlite):
    format = "openai-chat"

    def history(self) -> Any:
        return self.session.request(self.format, model=MODEL)["messages"]

    def contents(self, history: Any) -> Iterable[str]:
        return workload.in_chat(history)


class Postgres(Files):
    name = POSTGRES

    def stored_bytes(self) -> tuple[int, int]:
        import psycopg

        with psycopg.connect(self.place) as connection:
            tables = connection.execute("SELECT pg_total_relation_size(relid) FROM pg_stat_user_tables")
            total = sum(size for (size,) in tables)
        return total, total

    def durability(self) -> str:
        return "`sync=True`: the server's `synchronous_commit`"


class Memory(Files):
    def load(self, turns: Iterable[Turn]) -> None:
        self.store = turnkeep.open(target_at(MEMORY, self.place))
        load_into(self.store, turns)

    def open(self) -> None:
        assert self.store is not None
        self.session = self.store.session(SESSION, create=False)

    def close(self) -> None:
        """The store stays open, as closing it would lose the session."""

    def durability(self) -> str:
        return "none"
