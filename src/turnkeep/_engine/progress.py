"""The chunks in which a reply is stored while it streams."""

from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from turnkeep._model import checksums
from turnkeep._model.messages import Message, with_info, with_origin
from turnkeep._model.origin import Recorder
from turnkeep._model.parts import ReasoningPart, TextPart
from turnkeep._model.values import loads

FLUSH_SECONDS = 0.2


class Progress(Struct):
    """A chunk of a reply that is being streamed: text for parts by their index, and a sign of life."""

    recorder: Recorder
    growth: list[tuple[int, Literal["text", "reasoning"], str]]

    @staticmethod
    def decode(data: bytes) -> tuple["Progress", object]:
        """With the checksum that it came with."""
        try:
            return msgspec.convert(found := loads(data), Progress), found.get(checksums.KEY)
        except msgspec.ValidationError as error:
            raise ValueError(str(error)) from None


def grown(message: Message, number: int, steps: list[Progress]) -> Message:
    pieces: dict[int, tuple[Literal["text", "reasoning"], list[str]]] = {}
    for step in steps:
        for index, kind, text in step.growth:
            pieces.setdefault(index, (kind, []))[1].append(text)
    parts, info = list(message.parts), message.info
    for index, (kind, texts) in sorted(pieces.items()):
        if index < len(parts) and isinstance(part := parts[index], TextPart | ReasoningPart):
            parts[index] = replace(part, text=part.text + "".join(texts))
        else:
            ids = {"id": f"prt_{number}_{index}", "session_id": info.session_id, "message_id": info.id}
            parts.append(replace((TextPart if kind == "text" else ReasoningPart)("".join(texts)), **ids))
    return with_origin(
        with_info(replace(message, parts=tuple(parts)), error=None), recorder=steps[-1].recorder
    )
