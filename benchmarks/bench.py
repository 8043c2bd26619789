"""What the measures share: the chosen sizes, scratch space and a private PostgreSQL cluster."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from tests.postgres import Cluster

FILES, SQLITE, POSTGRES, MEMORY = (
    f"Turnkeep, {kind}" for kind in ("files", "SQLite", "PostgreSQL", "memory")
)

_numbers = itertools.count()


@dataclass(frozen=True)
class Bench:
    sizes: list[int]
    web_sizes: list[int]
    sessions: list[int]
    long_run: int
    chats: list[int]
    samples: int | None
    folder: Path
    cluster: Cluster | None

    def available(self, *names: str) -> list[str]:
        return [name for name in names if name != POSTGRES or self.cluster]

    def place(self, name: str) -> str:
        """An empty database for the PostgreSQL store, and an empty folder for any other."""
        unique = f"bench_{next(_numbers)}"
        if name != POSTGRES:
            (self.folder / unique).mkdir()
            return str(self.folder / unique)
        assert self.cluster is not None
        return str(self.cluster.new_database(unique))


def target_at(name: str, place: str) -> str:
    """What `turnkeep.open` takes."""
    return {SQLITE: f"sqlite:///{place}/store.db", MEMORY: "memory:"}.get(name, place)
