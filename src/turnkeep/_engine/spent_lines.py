"""The line that a store keeps for each reply, so that spending can be added up without loading a message."""

from collections.abc import Iterable, Mapping

import msgspec

from turnkeep._model.messages import Message, spending
from turnkeep._model.usage import Spent
from turnkeep._model.values import dumps, loads

NOTHING = b"null"

# A record's number, its message's id, and what it spent.
Line = tuple[int, str, Spent]


def line_of(message: Message) -> bytes:
    return dumps((message.info.id, spent[0])) if (spent := spending(message)) else NOTHING


def read(stored: Mapping[int, bytes] | None) -> list[Line] | None:
    """In order of number. None if the messages must be asked instead."""
    if stored is None:
        return None
    numbers = sorted(stored)
    try:
        found = loads(b"[%s]" % b",".join(stored[number] for number in numbers))
        lines = zip(numbers, msgspec.convert(found, list[tuple[str, Spent] | None]), strict=True)
        return [(number, *line) for number, line in lines if line is not None]
    except ValueError:
        return None


def lines_of(messages: Iterable[tuple[int, Message]]) -> list[Line]:
    return [(number, message.info.id, spent) for number, message in messages for spent in spending(message)]


def by_message(lines: Iterable[Line]) -> dict[str, Spent]:
    """`replace` can put one message in a session twice, and it was paid for once."""
    return {message_id: spent for _, message_id, spent in lines}
