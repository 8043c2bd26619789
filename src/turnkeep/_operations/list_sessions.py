"""Listing a store's sessions, short of opening them."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from turnkeep._engine.catalogue import Catalogue, Listed
from turnkeep._engine.tree import Tree
from turnkeep._errors import InvalidInput
from turnkeep._model.header import moment
from turnkeep._model.values import describe, expect_count, thaw


@dataclass(frozen=True, slots=True)
class SessionInfo:
    """What a store says of a session without loading its messages."""

    id: str
    """What `store.session` opens it by."""
    title: str | None
    """As it was last configured."""
    owner: str | None
    """Whose it is, for `store.scoped` and `owner=`."""
    metadata: dict[str, Any] = field(hash=False)
    """Your own JSON, as a copy."""
    created: datetime
    """When it was made, in UTC."""
    updated: datetime
    """When it last changed, in UTC."""
    length: int
    """The number of messages on its current branch."""
    forked_from: tuple[str, str | None] | None = None
    """Of a fork: the ids of the session and the message that it was forked from."""
    problem: str | None = None
    """What is wrong, if listing it came upon damage."""


def list_sessions(
    catalogue: Catalogue, owner: str | None, limit: int | None, after: SessionInfo | None
) -> list[SessionInfo]:
    if after is not None and not isinstance(after, SessionInfo):
        raise InvalidInput(f"after takes the last SessionInfo of a page, not {describe(after)}")
    position = None if after is None else (_microseconds(after.updated), after.id)
    most = None if limit is None else expect_limit(limit)
    return list(map(_described, catalogue.listed(catalogue.owner(owner), position, most)))


def expect_limit(limit: object) -> int:
    """A database takes none that is larger."""
    return min(expect_count(limit, "limit"), 2**31 - 1)


def info_of(tree: Tree) -> SessionInfo:
    return _described(Listed(tree.id, tree.header, tree.at, len(tree.history)))


def _described(listed: Listed) -> SessionInfo:
    session_id, head, at, length, problem = listed
    times = moment(head.created or at), moment(at)
    return SessionInfo(
        session_id, head.title, head.owner, thaw(head.metadata), *times, length, head.forked_from, problem
    )


def _microseconds(when: datetime) -> int:
    return (when - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
