"""A session for the `Runner` of the OpenAI Agents SDK, on any Turnkeep store."""

import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

try:
    from agents import SessionSettings, TResponseInputItem
    from agents.memory.session_settings import coerce_session_settings, resolve_session_limit
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'{error}; install the Agents SDK with: pip install "turnkeep[openai-agents]"', name=error.name
    ) from None

from turnkeep._api import session as core
from turnkeep._api.async_twins import AsyncSession, AsyncStore, sync_store_of
from turnkeep._api.store import Store
from turnkeep._api.store import open as open_store
from turnkeep._errors import InvalidInput, NotFound
from turnkeep._model.arguments import describe
from turnkeep._model.ids import expect_session_id
from turnkeep._threads import in_thread
from turnkeep.integrations._openai_agents import add_items, get_items, pop_item

__all__ = ["Session"]

_T = TypeVar("_T")


class Session:
    """A session for the OpenAI Agents SDK that keeps its items in a Turnkeep store.

    Pass it as `Runner.run(agent, text, session=...)`. It needs the `openai-agents` extra. What it stores is
    an ordinary Turnkeep session, which you can search, view or continue with another provider.

    Args:
        session_id: The session's id. The session is created when its first item is added.
        store: A `Store`, an `AsyncStore` or any target that `open` takes. A target is opened on first use.
        session_settings: The SDK's settings for the session.
    """

    session_id: str
    """The id under which `Store.session` opens the same session."""
    session_settings: SessionSettings | None
    """The SDK's settings. Their `limit` is the default for `get_items`."""

    def __init__(
        self,
        session_id: str,
        store: Store | AsyncStore | str | os.PathLike[str] | None = None,
        *,
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        if isinstance(session_id, core.Session | AsyncSession):
            raise InvalidInput("this takes a session's id and its store: Session(session.id, store)")
        if not isinstance(store, Store | AsyncStore | str | os.PathLike | None):
            raise InvalidInput(f"store must be a store or a target for turnkeep.open, not {describe(store)}")
        self.session_id = expect_session_id(session_id)
        self.session_settings = coerce_session_settings(session_settings or SessionSettings())
        self._store = store
        self._session: core.Session | None = None
        self._opened: Store | None = None
        self._lock = threading.Lock()

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """Returns the session's items, oldest first.

        After a compaction, the summary takes the place of the older items. Messages that the SDK did not add
        are returned as Responses items too.

        Args:
            limit: How many of the newest items to return. The default is the limit in `session_settings`, or
                else all of them.
        """
        limit = resolve_session_limit(limit, self.session_settings)
        if limit is not None and not isinstance(limit, int):
            raise InvalidInput(f"limit must be a whole number or None, not {describe(limit)}")

        def get(session: core.Session) -> list[Any]:
            return core.engine_of(session).read(lambda tree: get_items.last_items(tree.history, limit))

        return await in_thread(self._use, get) or []

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Stores items in one commit, so that either all of them are stored or none is.

        Args:
            items: The SDK's input items.
        """
        # They are copied before the first await, as another task may go on to change them.
        copies = add_items.copy_items(items)

        def add() -> None:
            arrivals = add_items.read_items(copies)
            self._use(
                lambda one: core.engine_of(one).write(lambda change: add_items.add_all(change, arrivals)),
                True,
            )

        if copies:
            await in_thread(add)

    async def pop_item(self) -> TResponseInputItem | None:
        """Takes back the last item and returns it, or None if there is none. The item remains on a branch."""
        item = await in_thread(self._use, lambda session: core.engine_of(session).write(pop_item.pop))
        return cast("TResponseInputItem | None", item)

    async def clear_session(self) -> None:
        """Takes back every item. They remain on a branch until `Store.delete` erases the session."""
        await in_thread(self._use, core.Session.clear)

    def close(self) -> None:
        """Closes the store if this object opened it. A store that you passed in stays open."""
        with self._lock:
            opened, self._opened, self._session = self._opened, None, None
        if opened is not None:
            opened.close()

    def _use(self, action: Callable[[core.Session], _T], create: bool = False) -> _T | None:
        """None if there is no such session, which to the SDK is an empty one."""
        if (session := self._session) is not None:
            try:
                return action(session)
            except NotFound:
                # It was deleted, and its id is free again.
                self._session = None
        try:
            session = self._session = self._open_store().session(self.session_id, create=create)
        except NotFound:
            if create:
                raise
            return None
        return action(session)

    def _open_store(self) -> Store:
        if isinstance(self._store, Store | AsyncStore):
            return self._store if isinstance(self._store, Store) else sync_store_of(self._store)
        with self._lock:
            self._opened = self._opened or open_store(self._store)
            return self._opened

    def __repr__(self) -> str:
        return f"<Agents SDK session {self.session_id!r}>"
