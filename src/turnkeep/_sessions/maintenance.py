"""Verifying a store, and copying from one to another."""

import contextlib
import time
from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec.structs import replace

from turnkeep._errors import Conflict
from turnkeep._model import codec, header
from turnkeep._model.header import FORMAT_VERSION, Header
from turnkeep._model.message import ABORTED, Message, with_info, with_origin
from turnkeep._model.parts import Part, ToolPart
from turnkeep._sessions.change import Change
from turnkeep._sessions.ledger import Ledger, Progress
from turnkeep._sessions.store import Store
from turnkeep._stores.contract import Head


def verify(store: Store, session_id: str, repair: bool) -> list[str]:
    """The damage in one session. With `repair`, damaged bytes are set aside so that the rest opens."""
    engine = store._engine(session_id)
    log = engine.log
    head = None
    # Only a session that needs repair is held against writers.
    blank = _blank_head(store, session_id) if repair and verify(store, session_id, False) else None
    with log.exclusive() if blank else contextlib.nullcontext():
        changes, problems = log.survey()
        if changes is None:
            raise engine.not_found()

        def is_damaged(place: str, decode: Callable[[bytes], object], data: bytes) -> bool:
            try:
                decode(data)
            except ValueError as error:
                problems.append(f"{place} is damaged ({error})")
                return True
            return False

        numbers = [
            number for number, _, data in changes.rows if is_damaged(log.place(number), codec.decode, data)
        ]
        chunked = {
            n
            for n, data in changes.chunks
            if is_damaged(f"the stream of {log.place(n)}", Progress.decode, data)
        }
        place = log.place(None)
        if is_damaged(place, lambda data: header.decode(data, place), changes.header or b""):
            head = blank
        if blank and problems:
            log.salvage(numbers, sorted(chunked), head)
    return problems


def _blank_head(store: Store, session_id: str) -> Head:
    # The SQL stores have the owner in a column of its own, where it outlives the header.
    owner = next(
        (entry.owner for entry in store._backend.entries(None, None, None) if entry.id == session_id), None
    )
    now = time.time_ns() // 1000
    return Head(
        header.encode(Header(version=FORMAT_VERSION, created=now, owner=owner), session_id, now), None, owner
    )


class _Contents(NamedTuple):
    header: Header
    records: dict[int, Message]
    branch: list[int]
    last_number: int
    at: int


def _contents(ledger: Ledger) -> _Contents:
    # A reply that is still streaming can never be finished in the copy.
    cut = {
        n: with_origin(with_info(ledger.records[n], error=ABORTED), recorder=None) for n in ledger.streaming
    }
    versioned = replace(ledger.header, version=FORMAT_VERSION)
    return _Contents(versioned, ledger.records | cut, list(ledger.branch), ledger.last_number, ledger.at)


def copy(source: Store, target: Store, session_id: str) -> Literal["copied", "updated", "unchanged"]:
    """Copies one session with all its branches, in one commit. Running it again resumes or refreshes."""
    wanted = source._engine(session_id).read(_contents)
    engine = target._engine(session_id)

    def fill(change: Change) -> None:
        have = change.ledger
        change.header = have.header if wanted.header == have.header else wanted.header
        change.last_number = wanted.last_number
        for number, message in sorted(wanted.records.items()):
            if have.records.get(number) != message or have.records[number].place != message.place:
                change.puts[number] = message
        shared = sum(ours == theirs for ours, theirs in zip(have.branch, wanted.branch, strict=False))
        change.kept, change.added = shared, wanted.branch[shared:]
        change.at = wanted.at

    def refresh(change: Change) -> bool:
        fill(change)
        if change and (
            change.ledger.header.created != wanted.header.created or not _is_behind(change.ledger, wanted)
        ):
            raise Conflict(
                f"session {session_id!r} is in both stores and differs; delete the one that you do not want"
            )
        return bool(change)

    if not engine.exists() and engine.create(fill):
        return "copied"
    return "updated" if engine.write(refresh) else "unchanged"


def _is_behind(copied: Ledger, wanted: _Contents) -> bool:
    """Whether the copy has nothing of its own: each message is the source's, or lacks only results."""
    return copied.at < wanted.at and all(
        (original := wanted.records.get(number)) is not None
        and original.info.time.created == message.info.time.created
        and all(
            part in original.parts or _is_unanswered(part) or message.status == "cut"
            for part in message.parts
        )
        for number, message in copied.records.items()
    )


def _is_unanswered(part: Part) -> bool:
    return type(part) is ToolPart and not part.answered
