"""What a store says of its sessions, short of opening them."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from turnkeep._errors import StoreUnavailable
from turnkeep._model import codec, header
from turnkeep._model.header import Header, moment
from turnkeep._model.messages import Role
from turnkeep._model.values import thaw
from turnkeep._model.words import searchable_text, snippet
from turnkeep._stores.contract import Entry, Row


@dataclass(frozen=True, slots=True)
class SessionInfo:
    """A session in a listing. `problem` says what is wrong, if listing it came upon damage."""

    id: str
    title: str | None
    owner: str | None
    metadata: dict[str, Any] = field(hash=False)
    created: datetime
    updated: datetime
    length: int
    # The ids of the session and the message that it was forked from.
    forked_from: tuple[str, str | None] | None = None
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class SearchHit:
    """A message that a search found. It is not `current` if its branch has been left."""

    session_id: str
    message_id: str
    role: Role
    snippet: str
    current: bool


def describe_session(
    session_id: str, head: Header, at: int, length: int, problem: str | None = None
) -> SessionInfo:
    created, updated = moment(head.created or at), moment(at)
    return SessionInfo(
        session_id,
        head.title,
        head.owner,
        thaw(head.metadata),
        created,
        updated,
        length,
        head.forked_from,
        problem,
    )


def describe_entry(entry: Entry) -> SessionInfo:
    """One damaged header must not hide the other sessions."""
    try:
        head = header.decode(entry.header, "its header")
        return describe_session(entry.id, head, entry.at, entry.length, entry.problem)
    except (ValueError, StoreUnavailable) as error:
        problem = str(error) if isinstance(error, StoreUnavailable) else f"its header is damaged ({error})"
        return describe_session(entry.id, Header(owner=entry.owner), entry.at, entry.length, problem)


def describe_hit(session_id: str, row: Row, words: list[str]) -> SearchHit:
    message = codec.decode(row[2])
    return SearchHit(
        session_id, message.id, message.role, snippet(searchable_text(message), words), bool(row[1])
    )


def microseconds(when: datetime) -> int:
    return (when - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
