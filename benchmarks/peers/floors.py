"""The least that any store must do: no locks, versions, validation or rendering."""

import json
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

import turnkeep
from benchmarks import workload
from benchmarks.peers import ours
from benchmarks.peers.base import Peer, connect, pragmas
from benchmarks.workload import ROUNDS_PER_TURN, TOOL, Turn
from turnkeep._render.copier import Copier

_INSERT = "INSERT INTO items (data) VALUES (?)"


class RawSqlite(Peer):
    """A row for each Responses item."""

    connection: Any = None

    def load(self, turns: Iterable[Turn]) -> None:
        self.open()
        self.connection.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, data BLOB NOT NULL)")
        self.play([[item for turn in turns for batch in workload.batches(turn) for item in batch]], False)
        self.close()

    def open(self) -> None:
        self.connection = connect(self.place)

    def close(self) -> None:
        if self.connection is not None:
            self.connection.close()

    def history(self) -> Any:
        rows = self.connection.execute("SELECT data FROM items ORDER BY id")
        return [msgspec.json.decode(data) for (data,) in rows]

    def play(self, turn: Any, with_history: bool) -> None:
        for batch in turn:
            with self.connection:
                self.connection.executemany(_INSERT, [(msgspec.json.encode(item),) for item in batch])

    def durability(self) -> str:
        return pragmas(self.connection)


class RawSqliteAndCopy(RawSqlite):
    """Keeps the items in memory, and hands out a copy that is safe to edit, in Turnkeep's way."""

    def open(self) -> None:
        super().open()
        exists = self.connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'items'").fetchall()
        self.items = super().history() if exists else []
        self.copier = Copier()

    def history(self) -> Any:
        return self.copier.copy(self.items)

    def play(self, turn: Any, with_history: bool) -> None:
        for index, batch in enumerate(turn):
            if with_history and index % 2:
                self.history()
            super().play([batch], False)
            self.items += batch


class RawFiles(Peer):
    """Reads and writes the very files of Turnkeep's file store, where a result rewrites its reply's file."""

    decode: Any = staticmethod(msgspec.json.decode)

    def load(self, turns: Iterable[Turn]) -> None:
        ours.Files(self.place, self.rounds).load(turns)

    def open(self) -> None:
        self.folder = f"{self.place}/{ours.SESSION}"

    def close(self) -> None:
        """Nothing is held."""

    def history(self) -> Any:
        names = [name for name in os.listdir(self.folder) if name.startswith("msg_")]
        messages = []
        for name in sorted(names, key=lambda name: (len(name), name)):
            descriptor = os.open(f"{self.folder}/{name}", os.O_RDONLY)
            messages.append(self.decode(os.read(descriptor, 16384)))
            os.close(descriptor)
        return messages

    def contents(self, history: Any) -> Iterable[str]:
        return workload.in_parts(history)

    def prepare(self, turn: Turn) -> list[tuple[str, bytes]]:
        earlier = turn.rounds[0].number // ROUNDS_PER_TURN * (ROUNDS_PER_TURN + 1)
        question, rounds = ours.prepared(turn)
        writes = []
        with tempfile.TemporaryDirectory() as scratch, turnkeep.open(scratch, sync=False) as store:
            session = store.session(ours.SESSION)

            def copy_last() -> None:
                data = Path(scratch, ours.SESSION, f"msg_{len(session):04}.json").read_bytes()
                writes.append((f"msg_{earlier + len(session):04}.json", data))

            session.add_user_message(question)
            copy_last()
            for response, call_id, result in rounds:
                session.add_response(response)
                copy_last()
                session.add_tool_result(call_id, TOOL, result)
                copy_last()
        return writes

    def play(self, turn: Any, with_history: bool) -> None:
        for name, data in turn:
            descriptor = os.open(f"{self.folder}/.staged", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            os.write(descriptor, data)
            os.fsync(descriptor)
            os.close(descriptor)
            os.replace(f"{self.folder}/.staged", f"{self.folder}/{name}")
            descriptor = os.open(self.folder, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)

    def durability(self) -> str:
        return "fsync the file, rename, fsync the folder"


class RawFilesWithJson(RawFiles):
    decode = staticmethod(json.loads)
