"""Store: the sessions in one folder or database."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Self

from turnkeep._api.session import Session, session_on
from turnkeep._engine.catalogue import Catalogue, open_catalogue
from turnkeep._errors import InvalidInput
from turnkeep._model.usage import Usage
from turnkeep._operations.configure import open_session
from turnkeep._operations.delete import delete, expire
from turnkeep._operations.list_sessions import SessionInfo, list_sessions
from turnkeep._operations.search import SearchHit, search
from turnkeep._operations.store_usage import store_usage


def open(target: str | os.PathLike[str] | None = None, *, sync: bool = True, timeout: float = 30) -> "Store":
    """Opens a store: a folder, "sqlite:///agent.db", "postgresql://..." or "memory:".

    The default is TURNKEEP_STORE, or else ~/.turnkeep/sessions. With `sync=False` a commit survives a
    killed process, but not a power cut. `timeout` is how many seconds a call waits for a lock or a silent
    server, before it raises `StoreUnavailable`.
    """
    return Store(open_catalogue(default_target() if target is None else target, sync, timeout))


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
        parent: str | None = None,
    ) -> Session:
        """Opens a session, or creates it, under a new id if none is given.

        Settings that are given are stored, and the others stay. It raises `NotFound` if there is no such
        session and `create` is false, and `Conflict` if the session has another `owner` or `parent`.

        `parent` is the id of a session that this one is a child of, as a subagent's is. A child has its
        parent's owner, and is deleted with it.
        """
        engine = open_session(
            self._catalogue,
            id,
            create,
            owner,
            parent,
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
        self,
        *,
        owner: str | None = None,
        limit: int | None = None,
        after: SessionInfo | str | None = None,
        parent: str | None = None,
        interrupted: bool = False,
    ) -> list[SessionInfo]:
        """Lists the sessions, newest first, without loading any message.

        For the next page, pass the last one, or its `cursor`, as `after`. With `parent`, it lists only
        that session's children. With `interrupted`, it lists only those whose run died, for `run` to take up.
        """
        return list_sessions(self._catalogue, owner, limit, after, parent, interrupted)

    def search(self, query: str, *, owner: str | None = None, limit: int = 50) -> list[SearchHit]:
        """The messages, on any branch, whose text or tool output has every word of the query.

        Case and accents do not matter, and there are no operators.
        """
        return search(self._catalogue, query, owner, limit)

    def usage(self, *, owner: str | None = None, since: datetime | timedelta | None = None) -> Usage:
        """What the sessions have spent, on every branch, without loading any message.

        `since` counts only the replies from that time on, or of so long ago and later. What a fork
        inherited counts once.
        """
        return store_usage(self._catalogue, owner, since)

    def delete(self, id: str, *, scrub: bool = True) -> None:
        """Removes a session, all its branches and its children. It raises `NotFound` if there is none.

        In SQLite, leaving no trace takes a rewrite of the whole database. With `scrub=False` it costs only
        this session, whose bytes stay in the file until the next scrub, `redact` or `expire`.
        """
        delete(self._catalogue, id, scrub)

    def expire(self, older_than: timedelta) -> list[str]:
        """Deletes the sessions that have not changed for so long, and their children. Returns the ids."""
        return expire(self._catalogue, older_than)

    def close(self) -> None:
        """Lets go of a database's connections, and refuses writes from then on. There is nothing to flush."""
        self._catalogue.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def catalogue_of(store: Store) -> Catalogue:
    return store._catalogue
