"""The chunks in which the calls of a very large reply change, so that it is not written anew for each.

An amendment is stored as a message that has only the calls that changed, and their indexes under `amends`.
"""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from turnkeep._model.messages import Info, Message
from turnkeep._model.parts import ToolPart
from turnkeep._model.values import EMPTY, freeze

# A reply with fewer parts is written anew.
MANY_PARTS = 32


def is_amendment(chunk: bytes) -> bool:
    return chunk.startswith(b'{"info"')


def amendment(reply: Message, indexes: Iterable[int]) -> Message:
    at = sorted(indexes)
    parts = tuple(reply.parts[index] for index in at)
    return Message(Info(reply.id, reply.role), parts, reply.place, extra=freeze({"amends": at}))


def calls_in(stored: Message, reply: Message) -> dict[int, ToolPart]:
    """Raises ValueError if it is no amendment of that reply."""
    indexes = (stored.extra or EMPTY).get("amends")
    calls = {
        index: part
        for index, part in zip(indexes if isinstance(indexes, list) else (), stored.parts, strict=True)
        if type(part) is ToolPart and type(index) is int and 0 <= index < len(reply.parts)
    }
    if len(calls) != len(stored.parts):
        raise ValueError("it does not fit the message that it amends")
    return calls


def amended(reply: Message, calls: Mapping[int, ToolPart]) -> Message:
    parts = list(reply.parts)
    for index, call in calls.items():
        parts[index] = call
    return replace(reply, parts=tuple(parts))
