"""The OpenAI Agents SDK's SQLiteSession. It has no settings for speed or durability."""

from collections.abc import Iterable
from typing import Any

from agents import SQLiteSession

from benchmarks import workload
from benchmarks.peers.base import Peer, pragmas
from benchmarks.peers.event_loop import run
from benchmarks.workload import Turn


class AgentsSdk(Peer):
    session: Any = None

    def load(self, turns: Iterable[Turn]) -> None:
        self.open()
        run(self.session.add_items([i for turn in turns for batch in workload.batches(turn) for i in batch]))
        self.close()

    def open(self) -> None:
        self.session = SQLiteSession("bench", f"{self.place}/store.db")

    def close(self) -> None:
        if self.session is not None:
            self.session.close()
            del self.session

    def history(self) -> Any:
        return run(self.session.get_items())

    def play(self, turn: Any, with_history: bool) -> None:
        async def play() -> None:
            await self.session.add_items(turn[0])
            for reply, result in zip(turn[1::2], turn[2::2], strict=True):
                if with_history:
                    await self.session.get_items()
                await self.session.add_items(reply)
                await self.session.add_items(result)

        run(play())

    def durability(self) -> str:
        return f"{pragmas(self.session._get_connection())} (its defaults)"
