"""What each database supplies: its connections, its schema and its index of words."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Protocol

from turnkeep._errors import StoreUnavailable
from turnkeep._model.values import well_formed
from turnkeep._stores.contract import Batch, Put

# Messages by their numbers. PostgreSQL takes a session that its statistics have not seen to have one row, and
# would then as soon go through all of it by the other index. The subquery keeps it from looking.
NUMBERED = "session = (SELECT ?) AND number BETWEEN ? AND ?"


class Run(Protocol):
    """Runs one statement, with `?` for each parameter, and returns its rows."""

    def __call__(self, sql: str, parameters: Sequence[Any] = (), /) -> list[Any]: ...


class Database(ABC):
    # Named migrations, in order. A released one never changes.
    migrations: ClassVar[dict[str, Sequence[str]]]
    # How to select a message's JSON and any other text as bytes, to lock a session's row, and to write a
    # message.
    data_column: ClassVar[str]
    text_column: ClassVar[str] = "{}"
    for_update: ClassVar[str]
    put_message: ClassVar[str]
    name: str

    @abstractmethod
    def transaction(self, writing: bool) -> AbstractContextManager[Run]:
        """One that only reads sees a single snapshot."""

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """One statement, as its own transaction."""

    @abstractmethod
    def data_values(self, data: bytes) -> tuple[Any, ...]: ...

    @abstractmethod
    def index(self, run: Run, message_key: int, words: list[str]) -> None: ...

    @abstractmethod
    def matching(self, words: list[str]) -> tuple[str, str]:
        """A query for the keys of the messages that have all the words, and its one parameter."""

    @abstractmethod
    def forget_words(self, run: Run, session_key: int) -> None:
        """Drops a session's words, in the transaction that deletes or redacts it."""

    def changes_a_row(self, run: Run, sql: str, parameters: Sequence[Any]) -> bool:
        return bool(run(f"{sql} RETURNING 1", parameters))

    def commit_one(self, since: tuple[int, int], batch: Batch) -> bool | None:
        """Commits in one statement, if the database can do so with this batch. Otherwise None."""
        return None

    def migrate(self, run: Run) -> None:
        """Its caller keeps other processes out meanwhile."""
        run("CREATE TABLE IF NOT EXISTS turnkeep_migrations (name TEXT PRIMARY KEY)")
        for name in self.due_migrations(run):
            for statement in self.migrations[name]:
                run(statement)
            run("INSERT INTO turnkeep_migrations (name) VALUES (?)", [name])

    def due_migrations(self, run: Run) -> list[str]:
        applied = {name for (name,) in run("SELECT name FROM turnkeep_migrations")}
        if unknown := sorted(applied - self.migrations.keys()):
            raise StoreUnavailable(
                f"{self.name} has a newer version of the schema ({unknown[-1]}); upgrade Turnkeep"
            )
        return [name for name in self.migrations if name not in applied]

    def put_values(self, put: Put) -> list[Any]:
        return [put.number, put.current, column_text(put.id), put.role, *self.data_values(put.data)]


def as_bytes(value: str | bytes | None) -> bytes:
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else bytes(value or b"")


def column_text(text: str) -> str:
    """Text that any database takes, for a column that only repeats what the JSON holds exactly."""
    return well_formed(text).replace("\x00", "\ufffd")
