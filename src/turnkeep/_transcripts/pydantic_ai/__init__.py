"""Pydantic AI's requests and responses: its objects, and the JSON that it makes of them."""

import dataclasses

from turnkeep._model.messages import Message
from turnkeep._model.parts import TextPart
from turnkeep._transcripts.transcript import Transcript
from turnkeep._wire.fields import Json
from turnkeep._wire.reader import Reader

_KINDS = ("request", "response")


class PydanticAi(Transcript):
    name, title, is_listed = "pydantic-ai", "Pydantic AI", True
    marks = frozenset({"kind", "parts"})

    def is_item(self, item: Json) -> bool:
        if "role" in item or "type" in item:
            return False
        parts = item["parts"] if isinstance(item.get("parts"), list) else ()
        return item.get("kind") in _KINDS or any(
            isinstance(one, dict) and "part_kind" in one for one in parts
        )

    def as_item(self, value: object) -> Json | None:
        if not dataclasses.is_dataclass(value) or getattr(value, "kind", None) not in _KINDS:
            return None
        from turnkeep._transcripts.common.saved_content import as_saved

        saved: Json = as_saved(value)
        return saved

    def read_item(self, reader: Reader, item: Json) -> None:
        from turnkeep._transcripts.pydantic_ai import read

        read.read_item(reader, item)

    def as_sent(self, message: Message) -> Message | None:
        """Instructions that later ones have replaced are for the record alone."""
        is_replaced = message.parts and all(type(one) is TextPart and one.ignored for one in message.parts)
        return None if is_replaced else message


TRANSCRIPT = PydanticAi()
