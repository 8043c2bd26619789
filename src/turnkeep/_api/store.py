"""Store: the sessions in one folder or database."""

import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Self

from turnkeep._api.session import Session, session_on
from turnkeep._engine.catalogue import Catalogue, open_catalogue
from turnkeep._errors import InvalidInput
from turnkeep._operations.configure import open_session
from turnkeep._operations.expire import expire
from turnkeep._operations.list_sessions import SessionInfo, list_sessions
from turnkeep._operations.search import SearchHit, search


def open(target: str | os.PathLike[str] | None = None, *, sync: bool = True) -> "Store":
    """Opens a store: a folder, "sqlite:///agent.db", "postgresql://..." or "memory:".

    The default is TURNKEEP_STORE, or else ~/.turnkeep/sessions. With `sync=False` a commit survives a
    killed process, but not a power cut.
    """
    return Store(open_catalogue(default_target() if target is None else target, sync))


def default_target() -> str:
    return os.environ.get("TURNKEEP_STORE") or os.path.join("~", ".turnkeep", "sessions")


class Store:
    """The sessions in one folder or database, from `turnkeep.open`.

    It is safe to share between threads. Close it when you are done, or use it in a `with`.
    """

    def __init__(self, _catalogue: object) -> None:
        if not isinstance(_catalogue, Catalogue):
            raise InvalidInput("a Store is made by turnkeep.open(target)")
        self._catalogue = _catalogue

    def session(
        self,
        id: str | None = None,
        *,
        create: bool = True,
        system_prompt: str | None = None,
        tools: Sequence[object] | None = None,
        title: str | None = None,
        metadata: Mapping[str, object] | None = None,
        owner: str | None = None,
        max_rounds: int | None = None,
    ) -> Session:
        """Opens a session, or creates it, under a new id if none is given.

        Settings that are given are stored, and the others stay. It raises `NotFound` if there is no such
        session and `create` is false, and `Conflict` if the session has another `owner`.
        """
        engine = open_session(
            self._catalogue,
            id,
            create,
            owner,
            system_prompt=system_prompt,
            tools=tools,
            title=title,
            metadata=metadata,
            max_rounds=max_rounds,
        )
        return session_on(self._catalogue, engine)

    def scoped(self, owner: str) -> "Store":
        """The same store, as if it held this owner's sessions alone. Closing either closes both."""
        return Store(self._catalogue.scoped(owner))

    def sessions(
        self, *, owner: str | None = None, limit: int | None = None, after: SessionInfo | None = None
    ) -> list[SessionInfo]:
        """Lists the sessions, newest first, without loading any message.

        For the next page, pass the last one as `after`.
        """
        return list_sessions(self._catalogue, owner, limit, after)

    def search(self, query: str, *, owner: str | None = None, limit: int = 50) -> list[SearchHit]:
        """The messages, on any branch, whose text or tool output has every word of the query.

        Case and accents do not matter, and there are no operators.
        """
        return search(self._catalogue, query, owner, limit)

    def delete(self, id: str) -> None:
        """Removes a session and all its branches, for good. It raises `NotFound` if there is none."""
        self._catalogue.delete(id)

    def expire(self, older_than: timedelta) -> list[str]:
        """Deletes the sessions that have not changed for so long, and returns their ids."""
        return expire(self._catalogue, older_than)

    def close(self) -> None:
        """Lets go of a database's connections. There is nothing to flush, as every change is stored."""
        self._catalogue.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def catalogue_of(store: Store) -> Catalogue:
    return store._catalogue
