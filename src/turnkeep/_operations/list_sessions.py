"""Listing a store's sessions, short of opening them."""

import base64
import contextlib
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from turnkeep._engine.catalogue import Catalogue, Listed
from turnkeep._engine.tree import Tree
from turnkeep._errors import InvalidInput
from turnkeep._model.header import moment
from turnkeep._model.ids import expect_session_id, is_session_id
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
    parent: str | None = None
    """Of a child session: the id of its parent."""

    @property
    def cursor(self) -> str:
        """A string that is safe in a URL, and that `store.sessions` takes as `after` for the next page."""
        position = f"{_microseconds(self.updated)} {self.id}".encode("utf-8", "surrogatepass")
        return base64.urlsafe_b64encode(position).decode().rstrip("=")

    def to_dict(self) -> dict[str, Any]:
        """Its fields and its `cursor`, as plain JSON. The times are in ISO 8601."""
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
    interrupted: bool = False,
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
    """A database takes none that is larger."""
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
