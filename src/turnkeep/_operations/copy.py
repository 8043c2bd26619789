"""Verifying a store, and copying from one to another."""

import functools
import itertools
import time
from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec.structs import replace

from turnkeep._api.store import Store
from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._engine.tree import Ledger, Progress
from turnkeep._errors import Conflict, InvalidInput
from turnkeep._model import codec, header
from turnkeep._model.header import FORMAT_VERSION, Header
from turnkeep._model.messages import ABORTED, Message, with_info, with_origin
from turnkeep._model.parts import Part, ToolPart
from turnkeep._model.redaction import MARK
from turnkeep._model.values import dumps
from turnkeep._stores.contract import Changes, Head, Log


class _Damage(NamedTuple):
    problems: list[str]
    numbers: list[int]
    # For each damaged stream, what it said before the damage.
    chunked: dict[int, list[Progress]]
    header: bool


def verify(store: Store, session_id: str, repair: bool) -> list[str]:
    """The damage in one session. With `repair`, damaged bytes are set aside so that the rest opens."""
    engine = store._engine(session_id)
    log = engine.log

    def examine() -> _Damage:
        changes, problems = log.survey()
        if changes is None:
            raise engine.not_found()
        return _damage(log, changes, problems)

    if engine.scope is not None and _owner_of(store, session_id) != engine.scope:
        raise engine.not_found()
    if not (damage := examine()).problems or not repair:
        return damage.problems
    # The SQL stores have the owner in a column of its own, where it outlives the header.
    owner, now = _owner_of(store, session_id), time.time_ns() // 1000
    blank = header.encode(Header(version=FORMAT_VERSION, created=now, owner=owner), session_id, now)
    # Only a session that needs repair is held against writers.
    with log.exclusive():
        if (damage := examine()).problems:
            head = Head(blank, None, owner) if damage.header else None
            log.salvage(damage.numbers, list(damage.chunked), head)
    Engine(store._backend.log(session_id), session_id).write(functools.partial(_mend, damage))
    return damage.problems


def _damage(log: Log, changes: Changes, problems: list[str]) -> _Damage:
    def is_damaged(decode: Callable[[bytes], object], data: bytes, number: int | None, stream: bool) -> bool:
        try:
            decode(data)
        except ValueError as error:
            problems.append(f"{log.place(number, stream)} is damaged ({error})")
            return True
        return False

    # Where a number is doubled, the store sets aside the record that is not on the current branch.
    rows = {number: data for number, _, data in sorted(changes.rows, key=lambda row: row[:2])}
    numbers = [number for number, data in rows.items() if is_damaged(codec.decode, data, number, False)]
    sound = rows.keys() - numbers
    streams: dict[int, list[Progress]] = {}
    chunked: dict[int, list[Progress]] = {}
    for number, data in changes.chunks:
        if is_damaged(Progress.decode, data, number, True) or number not in sound:
            chunked.setdefault(number, streams.get(number, []))
        elif number not in chunked:
            streams.setdefault(number, []).append(Progress.decode(data))
    decode = functools.partial(header.decode, place=log.place(None))
    return _Damage(problems, numbers, chunked, is_damaged(decode, changes.header or b"", None, False))


def _owner_of(store: Store, session_id: str) -> str | None:
    entries = store._backend.entries(store._scope, None, None)
    return next((entry.owner for entry in entries if entry.id == session_id), None)


def _mend(damage: _Damage, change: Change) -> None:
    for number, steps in damage.chunked.items():
        if steps:
            growth = [piece for step in steps for piece in step.growth]
            change.chunks.append((number, Progress(steps[-1].recorder, growth)))
    # Or a message that followed a lost one would be taken to follow whatever was numbered before that.
    for before, number in itertools.pairwise([0, *change.ledger.branch]):
        message = change.get(number)
        if message.place is not None and message.place.previous != before:
            change.update(number, replace(message, place=replace(message.place, previous=before)))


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
    return _Contents(ledger.header, ledger.records | cut, list(ledger.branch), ledger.last_number, ledger.at)


def copy(source: Store, target: Store, session_id: str) -> Literal["copied", "updated", "unchanged"]:
    """Copies one session with all its branches, in one commit. Running it again resumes or refreshes."""
    wanted = source._engine(session_id).read(_contents)
    engine = target._engine(session_id)
    if engine.scope not in (None, wanted.header.owner):
        raise InvalidInput(
            f"session {session_id!r} does not belong to the owner that the target is scoped to"
        )

    def fill(change: Change) -> None:
        have = change.ledger
        change.last_number = wanted.last_number
        for number, message in sorted(wanted.records.items()):
            if (old := have.records.get(number)) is None or (old, old.place) != (message, message.place):
                change.puts[number] = message
        shared = sum(ours == theirs for ours, theirs in zip(have.branch, wanted.branch, strict=False))
        change.kept, change.added = shared, wanted.branch[shared:]
        if change or not have.cursor or _settings(wanted.header) != _settings(have.header):
            change.header, change.at = replace(wanted.header, copied=wanted.at), wanted.at

    def refresh(change: Change) -> tuple[bool, bool]:
        fill(change)
        if change and not _is_behind(change.ledger, wanted):
            raise Conflict(
                f"session {session_id!r} is in both stores and differs; delete the one that you do not want"
            )
        return bool(change), _brings_redaction(change)

    if not engine.exists() and engine.create(fill):
        return "copied"
    updated, redacted = engine.write(refresh)
    if redacted:
        engine.log.scrub(lambda data: data)
    return "updated" if updated else "unchanged"


def _redactions_in(value: object) -> int:
    return dumps(value).count(MARK.encode())


def _brings_redaction(change: Change) -> bool:
    have = change.ledger
    pairs = [(have.records[n], message) for n, message in change.puts.items() if n in have.records]
    return any(
        _redactions_in(new) > _redactions_in(old) for old, new in [(have.header, change.header), *pairs]
    )


def _settings(head: Header) -> Header:
    return replace(head, version=FORMAT_VERSION, copied=0)


def _is_behind(copied: Ledger, wanted: _Contents) -> bool:
    """Whether the copy has nothing of its own: each message is the source's, or lacks only results."""
    # Either it is untouched since it was copied, or the source began as a copy of it as it is now.
    untouched = copied.at in (copied.header.copied, wanted.header.copied)
    if not untouched or copied.header.created != wanted.header.created or copied.at >= wanted.at:
        return False
    return all(
        (original := wanted.records.get(number)) is not None
        and original.info.time.created == message.info.time.created
        and all(
            part in original.parts
            or _has_moved_on(part, original)
            or _was_redacted(part, original)
            or _was_pruned(part, original)
            or message.status == "cut"
            for part in message.parts
        )
        for number, message in copied.records.items()
    )


def _was_redacted(part: Part, original: Message) -> bool:
    return any(
        other.id == part.id and _redactions_in(other) > _redactions_in(part) for other in original.parts
    )


def _was_pruned(part: Part, original: Message) -> bool:
    return type(part) is ToolPart and any(
        type(other) is ToolPart
        and other.id == part.id
        and replace(other.state, time=part.state.time) == part.state
        for other in original.parts
    )


def _has_moved_on(part: Part, original: Message) -> bool:
    """A call that was started in the copy alone must not become pending again."""
    if type(part) is not ToolPart or part.answered:
        return False
    return part.state.status != "running" or any(
        type(other) is ToolPart
        and other.id == part.id
        and (other.answered or other.state.status == "running")
        for other in original.parts
    )
