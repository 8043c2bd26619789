"""Store: the sessions in one folder or database."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Self

from turnkeep._api.session import Session, session_on
from turnkeep._engine.catalogue import Catalogue, open_catalogue
from turnkeep._errors import InvalidInput
from turnkeep._model.usage import Usage
from turnkeep._operations.delete import delete, expire
from turnkeep._operations.list_sessions import SessionInfo, list_sessions
from turnkeep._operations.open_session import open_session
from turnkeep._operations.search import SearchHit, search
from turnkeep._operations.store_usage import store_usage


def open(target: str | os.PathLike[str] | None = None, *, sync: bool = True, timeout: float = 30) -> "Store":
    """Opens a store of sessions. A folder or an SQLite file is created when it is first needed.

    Args:
        target: A folder, `"sqlite:///agent.db"`, `"postgresql://user@host/database"` or `"memory:"`. The
            default is the environment variable `TURNKEEP_STORE`, or else `~/.turnkeep/sessions`. PostgreSQL
            needs the `postgres` extra.
        sync: Whether to flush each change to the disk before its method returns. With False, a change
            survives a killed process but not a power cut.
        timeout: How many seconds a call waits for a lock or a silent server before it raises
            `StoreUnavailable`.

    Raises:
        StoreUnavailable: The store cannot be reached, or was written by a newer version of Turnkeep.

    Examples:
        >>> with turnkeep.open("sqlite:///agent.db") as store:
        ...     session = store.session("support-42", title="Order 17")
        ...     [info.title for info in store.sessions()]
        ['Order 17']
    """
    return Store(open_catalogue(default_target() if target is None else target, sync, timeout))


def default_target() -> str:
    return os.environ.get("TURNKEEP_STORE") or os.path.join("~", ".turnkeep", "sessions")


class Store:
    """The sessions in one folder or database, which `open` returns.

    Threads may share a store. Use it in a `with` statement, or call `close` when you are done.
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
        """Opens a session, creating it if it does not exist.

        The settings that you pass are stored, and the others stay as they were. To clear a setting, use
        `Session.configure`.

        Args:
            id: The session's id: 1 to 200 bytes, with no slash, control character or leading dot. By default
                a new session is created under a generated id.
            create: Whether to create the session if it does not exist.
            system_prompt: The system prompt to send with every request.
            tools: Tool definitions to send with every request, in any provider's shape.
            title: A title to show in lists.
            metadata: Your own JSON about the session.
            owner: Who the session belongs to, for `scoped` and for the `owner` filters.
            max_rounds: The most replies that `run` asks for after each user message. A new session has 10.
            parent: The id of an existing session that this one is a child of, as a subagent's session is. A
                child has its parent's owner, and is deleted with its parent.

        Raises:
            NotFound: There is no such session and `create` is false, or the parent does not exist, or this
                store is scoped and the session is someone else's.
            Conflict: The session exists with another owner or another parent.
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
        """Returns a view of the store with only one owner's sessions.

        No other session can be read, listed, found, changed or deleted through the view, and sessions that it
        creates belong to that owner. All owners share one space of ids, so a caller can still tell that an id
        is taken. Closing either the view or the store closes both.

        Args:
            owner: The owner, such as the id of the signed-in user.
        """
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
        """Lists the sessions, the most recently changed first, without loading any messages.

        Args:
            owner: Lists only this owner's sessions.
            limit: The most sessions to return. By default there is no limit.
            after: The last `SessionInfo` of the previous page, or its `SessionInfo.cursor`.
            parent: Lists only the children of the session with this id.
            interrupted: Lists only the sessions whose run died. Pass each to `run` or `start` to finish its
                work.
        """
        return list_sessions(self._catalogue, owner, limit, after, parent, interrupted)

    def search(self, query: str, *, owner: str | None = None, limit: int = 50) -> list[SearchHit]:
        """Finds the messages whose text or tool output contains every word of a query.

        Every branch is searched, and the newest session's messages come first. Titles, system prompts,
        reasoning, tool arguments and attachments are not searched.

        Args:
            query: The words to find. They match whole words, ignoring case and accents. There are no
                operators or phrases.
            owner: Searches only this owner's sessions.
            limit: The most messages to return.
        """
        return search(self._catalogue, query, owner, limit)

    def usage(self, *, owner: str | None = None, since: datetime | timedelta | None = None) -> Usage:
        """Adds up the tokens that the sessions have spent, without loading any messages.

        It covers every branch. A reply that a fork inherited counts once, and deleted sessions do not count.

        Args:
            owner: Counts only this owner's sessions.
            since: Counts only the replies from this time on. It is a `datetime` with a time zone, or a
                `timedelta` that reaches back from now.
        """
        return store_usage(self._catalogue, owner, since)

    def delete(self, id: str, *, scrub: bool = True) -> None:
        """Permanently deletes a session, with all its branches and its child sessions.

        Args:
            id: The session's id.
            scrub: Whether to rewrite an SQLite database so that no trace of the session is left in the file.
                That takes time in proportion to the whole database. With False, the bytes stay in the file
                until the next delete that scrubs, `Session.redact` or `expire`.

        Raises:
            NotFound: There is no such session.
        """
        delete(self._catalogue, id, scrub)

    def expire(self, older_than: timedelta) -> list[str]:
        """Deletes the sessions that have not changed for a given time, and returns their ids.

        Their child sessions are deleted too, however new those are. A damaged session is left alone.

        Args:
            older_than: How long a session must have gone unchanged.
        """
        return expire(self._catalogue, older_than)

    def close(self) -> None:
        """Closes the store's database connections, after which writes raise `StoreUnavailable`.

        Every change is already stored, so nothing is lost if a program ends without calling this.
        """
        self._catalogue.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def catalogue_of(store: Store) -> Catalogue:
    return store._catalogue
