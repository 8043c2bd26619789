"""What a store keeps of a run's events. A note points at the record and repeats none of it, so a redaction
has nothing to do here.
"""

from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct

from turnkeep._model.outcome import Reason
from turnkeep._model.parts import ToolStatus


class _Note(Struct, frozen=True, array_like=True):
    pass


class Began(_Note, frozen=True, tag="run"):
    token: str


class ReplyBegan(_Note, frozen=True, tag="reply"):
    number: int


class ReplyEnded(_Note, frozen=True, tag="replied"):
    number: int
    # The calls that came with a result, as they must never run.
    answered: tuple[int, ...] = ()


class CallMoved(_Note, frozen=True, tag="call"):
    number: int
    at: int
    to: Literal["held", "started", "answered"]


class Summarised(_Note, frozen=True, tag="summary"):
    number: int


class Ended(_Note, frozen=True, tag="end"):
    reason: Reason
    # The replies that have its text and its error, or 0.
    text: int = 0
    error: int = 0
    pending: tuple[tuple[int, int, ToolStatus], ...] = ()
    # If it has an output: "" where that is all of the text, or else its key there.
    output: str | None = None


class Failed(_Note, frozen=True, tag="failure"):
    # It quotes nothing. The header has the whole of the latest one.
    cause: str


Note: TypeAlias = Began | ReplyBegan | ReplyEnded | CallMoved | Summarised | Ended | Failed

DIED = Failed("The run's process died, or lost its lease.")

_decode = msgspec.json.Decoder(Note).decode


def decode(data: bytes) -> Note | None:
    try:
        note: Note = _decode(data)
    except (msgspec.DecodeError, UnicodeError):
        return None
    return note
