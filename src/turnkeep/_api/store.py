"""Store: the sessions in one folder or database."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Self

from turnkeep._api.session import Session, new_session_id
from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._engine.tree import Ledger
from turnkeep._errors import Conflict, InvalidInput
from turnkeep._model.values import describe, expect_count, expect_text
from turnkeep._model.words import words_in
from turnkeep._operations.configure import configuring, expect_owner
from turnkeep._operations.list_sessions import (
    SearchHit,
    SessionInfo,
    describe_entry,
    describe_hit,
    microseconds,
)
from turnkeep._stores.contract import Backend, Entry, expect_session_id
from turnkeep._stores.targets import open_backend

_MAX_QUERY_WORDS = 200
# A database takes no larger limit.
_MOST = 2**31 - 1


def open(target: str | os.PathLike[str] | None = None, *, sync: bool = True) -> "Store":
    """Opens a folder, "sqlite:///agent.db", "postgresql://..." or "memory:".

    The default is TURNKEEP_STORE, or else ~/.turnkeep/sessions. With `sync=False` a commit survives a
    killed process, but not a power cut.
    """
    return Store(open_backend(target, sync))


class Store:
    """What `turnkeep.open` returns. It is safe to share between threads."""

    def __init__(self, _backend: Backend, _scope: str | None = None) -> None:
        if not isinstance(_backend, Backend):
            raise InvalidInput("a Store is made by turnkeep.open(target)")
        self._backend, self._scope = _backend, _scope

    def _engine(self, session_id: str) -> Engine:
        return Engine(self._backend.log(expect_session_id(session_id)), session_id, self._scope)

    def session(
        self,
        id: str | None = None,
        *,
        create: bool = True,
        system_prompt: str | None = None,
        tools: Sequence[Any] | None = None,
        title: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        owner: str | None = None,
        max_rounds: int | None = None,
    ) -> Session:
        """Opens a session, or creates it. Settings that are given are stored, and the others stay."""
        given: dict[str, object] = {
            "system_prompt": system_prompt,
            "tools": tools,
            "title": title,
            "metadata": metadata,
        }
        given |= {"owner": self._owner(owner), "max_rounds": max_rounds}
        settings = {name: value for name, value in given.items() if value is not None}
        configure = configuring(**settings)
        engine = self._engine(new_session_id() if id is None else id)

        def reconfigure(change: Change) -> None:
            if owner is not None and change.header.owner not in (None, owner):
                raise Conflict(f"session {engine.id!r} has another owner; configure(owner=...) hands it over")
            configure(change)

        if not engine.exists() and create and engine.create(configure):
            return Session._on(self._backend, engine)
        # Opening with the settings that it already has must not need the right to write.
        if engine.read(lambda ledger: _would_change(ledger, reconfigure)):
            engine.write(reconfigure)
        return Session._on(self._backend, engine)

    def scoped(self, owner: str) -> "Store":
        """The same store, as if it held this owner's sessions alone. Closing either closes both."""
        return Store(self._backend, self._owner(expect_owner(owner)))

    def _owner(self, owner: str | None) -> str | None:
        if self._scope is not None and owner not in (None, self._scope):
            raise InvalidInput("this store is scoped to one owner, and cannot name another")
        return self._scope if owner is None else expect_owner(owner)

    def sessions(
        self, *, owner: str | None = None, limit: int | None = None, after: SessionInfo | None = None
    ) -> list[SessionInfo]:
        """Newest first, without loading any message. For the next page, pass the last one as `after`."""
        if after is not None and not isinstance(after, SessionInfo):
            raise InvalidInput(f"after takes the last SessionInfo of a page, not {describe(after)}")
        position = None if after is None else (microseconds(after.updated), after.id)
        most = None if limit is None else min(expect_count(limit, "limit"), _MOST)
        return [describe_entry(entry) for entry in self._backend.entries(self._owner(owner), position, most)]

    def search(self, query: str, *, owner: str | None = None, limit: int = 50) -> list[SearchHit]:
        """The messages whose text or tool output has every word of the query. It has no operators."""
        words = words_in(expect_text(query, "query"))
        if len(words) > _MAX_QUERY_WORDS:
            raise InvalidInput(f"a query can have at most {_MAX_QUERY_WORDS} different words")
        owner, limit = self._owner(owner), min(expect_count(limit, "limit"), _MOST)
        found = self._backend.find(words, owner, limit) if words else ()
        return [describe_hit(session_id, row, words) for session_id, row in found]

    def delete(self, id: str) -> None:
        """Removes a session and all its branches, for good."""
        engine = self._engine(id)
        if not self._backend.delete([engine.id], self._in_scope):
            raise engine.not_found()

    def expire(self, older_than: timedelta) -> list[str]:
        """Deletes the sessions that have not changed for so long, and returns their ids."""
        if not isinstance(older_than, timedelta) or older_than < timedelta(0):
            raise InvalidInput("older_than must be a timedelta of zero or more, such as timedelta(days=30)")
        cutoff = max(time.time_ns() // 1000 - older_than // timedelta(microseconds=1), 0)
        # A session that cannot be read may well be in use, so its age is not guessed.
        old = [one.id for one in self._backend.entries(self._scope, (cutoff, ""), None) if not one.problem]
        return self._backend.delete(old, lambda entry: entry.at < cutoff and self._in_scope(entry))

    def _in_scope(self, entry: Entry) -> bool:
        return self._scope in (None, entry.owner)

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _would_change(ledger: Ledger, draw_up: Callable[[Change], None]) -> bool:
    draw_up(change := Change(ledger))
    return bool(change)
