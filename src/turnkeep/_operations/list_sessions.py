"""Listing a store's sessions, without opening them."""

import base64
import contextlib
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from turnkeep._engine.catalogue import Catalogue, Listed
from turnkeep._engine.tree import Tree
from turnkeep._errors import InvalidInput
from turnkeep._model.arguments import describe, expect_count
from turnkeep._model.header import moment
from turnkeep._model.ids import expect_session_id, is_session_id
from turnkeep._model.values import thaw


@dataclass(frozen=True, slots=True)
class SessionInfo:
    """The facts about a session that a store can give without loading its messages."""

    id: str
    """The id that `Store.session` takes to open the session."""
    title: str | None
    """The session's title, if it has been given one."""
    owner: str | None
    """Who the session belongs to, if anyone."""
    metadata: dict[str, Any] = field(hash=False)
    """A copy of your own JSON about the session."""
    created: datetime
    """When the session was created, in UTC."""
    updated: datetime
    """When the session last changed, in UTC."""
    length: int
    """The number of messages on its current branch."""
    forked_from: tuple[str, str | None] | None = None
    """For a fork, the ids of the session and of the message that it was forked from."""
    problem: str | None = None
    """A description of the damage, if the store found any while listing the session."""
    parent: str | None = None
    """For a child session, the id of its parent."""

    @property
    def cursor(self) -> str:
        """A URL-safe string that `Store.sessions` takes as `after` to list the next page.

        It keeps working after this session is deleted.
        """
        position = f"{_microseconds(self.updated)} {self.id}".encode("utf-8", "surrogatepass")
        return base64.urlsafe_b64encode(position).decode().rstrip("=")

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields and `cursor` as plain JSON, with the times in ISO 8601."""
        times = {"created": self.created.isoformat(), "updated": self.updated.isoformat()}
        forked_from = self.forked_from and list(self.forked_from)
        return asdict(self) | times | {"forked_from": forked_from, "cursor": self.cursor}

    def __setstate__(self, state: list[Any]) -> None:
        # A pickle of an earlier version lacks the later fields.
        SessionInfo.__init__(self, *state)


def list_sessions(
    catalogue: Catalogue,
    owner: str | None,
    limit: int | None,
    after: SessionInfo | str | None,
    parent: str | None,
    interrupted: bool,
) -> list[SessionInfo]:
    position = None if after is None else _position(after)
    parent = None if parent is None else expect_session_id(parent)
    most = None if limit is None else expect_limit(limit)
    listed = catalogue.interrupted if interrupted else catalogue.listed
    return list(map(_described, listed(catalogue.owner(owner), position, most, parent)))


def _position(after: object) -> tuple[int, str]:
    if isinstance(after, SessionInfo):
        return _microseconds(after.updated), after.id
    if not isinstance(after, str):
        raise InvalidInput(
            f"after takes the last SessionInfo of a page, or its cursor, not {describe(after)}"
        )
    with contextlib.suppress(ValueError):
        padded = after + "=" * (-len(after) % 4)
        at, _, session_id = base64.b64decode(padded, b"-_", validate=True).decode().partition(" ")
        if 0 <= int(at) < 2**63 and is_session_id(session_id):
            return int(at), session_id
    raise InvalidInput(
        f"{after[:60]!r} is not a cursor; after takes the last SessionInfo of a page, or its cursor"
    )


def expect_limit(limit: object) -> int:
    """A larger limit would overflow a database's integer."""
    return min(expect_count(limit, "limit"), 2**31 - 1)


def info_of(tree: Tree) -> SessionInfo:
    return _described(Listed(tree.id, tree.header, tree.at, len(tree.history)))


def _described(listed: Listed) -> SessionInfo:
    session_id, head, at, length, problem = listed
    times = moment(head.created or at), moment(at)
    return SessionInfo(
        session_id,
        head.title,
        head.owner,
        thaw(head.metadata),
        *times,
        length,
        head.forked_from,
        problem,
        head.parent,
    )


def _microseconds(when: datetime) -> int:
    return (when - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
