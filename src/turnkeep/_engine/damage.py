"""Finding the damage in one session's log, and setting it aside so that the rest opens."""

import functools
import itertools
import time
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._engine.progress import Progress
from turnkeep._model import codec, header
from turnkeep._model.header import FORMAT_VERSION, Header
from turnkeep._stores.contract import Head


class _Damage(NamedTuple):
    problems: list[str]
    numbers: list[int]
    # For each damaged stream, what it said before the damage.
    chunked: dict[int, list[Progress]]
    header: bool


def find_damage(engine: Engine) -> list[str]:
    return _examine(engine).problems


def set_damage_aside(engine: Engine, fresh: Engine, owner: str | None) -> list[str]:
    """Returns what it found. `owner` is for a new header, should the old one be damaged.

    `fresh` is another engine for the same session, which reads it only once it can be read.
    """
    log, now = engine.log, time.time_ns() // 1000
    blank = header.encode(Header(version=FORMAT_VERSION, created=now, owner=owner), engine.id, now)
    with log.exclusive():
        if (damage := _examine(engine)).problems:
            head = Head(blank, None, owner) if damage.header else None
            log.salvage(damage.numbers, list(damage.chunked), head)
    fresh.write(functools.partial(_mend, damage))
    return damage.problems


def _examine(engine: Engine) -> _Damage:
    log = engine.log
    changes, problems = log.survey()
    if changes is None:
        raise engine.not_found()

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


def _mend(damage: _Damage, change: Change) -> None:
    for number, steps in damage.chunked.items():
        if steps:
            growth = [piece for step in steps for piece in step.growth]
            change.grow(number, Progress(steps[-1].recorder, growth))
    # Or a message that followed a lost one would be taken to follow whatever was numbered before that.
    for before, number in itertools.pairwise([0, *change.tree.numbers_from(0)]):
        message = change.get(number)
        if message.place is not None and message.place.previous != before:
            change.update(number, replace(message, place=replace(message.place, previous=before)))
