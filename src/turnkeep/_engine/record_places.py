"""Giving a place to the records that another program wrote, and to those whose neighbours are gone."""

import functools

from msgspec.structs import replace

from turnkeep._engine.branch import landmarks, place_in
from turnkeep._engine.records import Records
from turnkeep._model.header import Header, Outline
from turnkeep._model.messages import Message, Place, count_round


def place_records(
    records: Records, tail: list[int], header: Header, outline: Outline, indexed: bool
) -> tuple[set[int], set[int]]:
    """Changes only the handle's copy. Returns the records that had no place, and those with a wrong one."""
    unplaced: set[int] = set()
    misplaced: set[int] = set()
    head, before = outline.head, outline.through
    for number in tail:
        record = records.known[number]
        message = record.stored or records.decode(number, record, placed=False)
        old = message.place
        if record.current:
            previous, head = head, number
        else:
            previous = before if old is None else _nearest(records, min(old.previous, number - 1))
        before = number
        # Checking the landmarks of a record that follows format version 1 would read back to the start.
        if old is not None and (indexed or old.user is None):
            new = old if old.previous == previous else replace(old, previous=previous)
        else:
            last = place_in(records.peek(previous)) if previous else header
            counters = (old.rounds, old.finished) if old else count_round(last.rounds, last.finished, message)
            new = Place(
                previous, *counters, *landmarks(previous, records.peek), extra=old.extra if old else None
            )
        if new != old:
            records.alter(number, functools.partial(_at, new))
            (unplaced if old is None else misplaced).add(number)
    return unplaced, misplaced


def _at(place: Place, message: Message) -> Message:
    return replace(message, place=place)


def _nearest(records: Records, number: int) -> int:
    """One that was damaged and set aside is passed over."""
    while number > 0 and records.find(number) is None:
        number -= 1
    return max(number, 0)
