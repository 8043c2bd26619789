"""How a provider tells its own format from the others'. Each sign is one that no other format has."""

from collections.abc import Mapping
from types import NoneType, UnionType
from typing import ClassVar, TypeAlias

from turnkeep._model.messages import Role
from turnkeep._wire.fields import Json

Shape: TypeAlias = Mapping[str, type | UnionType]

# A program that saves messages may give each its speaker as its type. No provider's entry has such a type.
SPEAKERS = frozenset({"human", "ai", "user", "assistant", "system", "developer", "tool", "function", "chat"})


class Signs:
    # Some histories have nothing but roles and plain text. If this format takes such a history as it is,
    # this matches the start of the names of the models that it is then most likely meant for.
    plain_messages_for: ClassVar[str | None] = None
    # Formats whose blocks have no "type" all spell a text alike, so one can be taken for another.
    typed_blocks: ClassVar[bool] = True

    def is_body(self, body: Json) -> bool:
        """Whether a request is in this format by its own keys, whatever its messages are."""
        return False

    def could_be_body(self, body: Json) -> bool:
        """Whether a body that another format claims would do in this one too, if the caller says so."""
        return False

    def as_request(self, document: Json) -> Json:
        """Lays out as a request what `is_body` claimed, which may be some other record of a history."""
        return document

    def is_item(self, item: Json) -> bool:
        """Whether one entry of a history is in this format by its own keys, whatever its blocks are."""
        return False

    def is_block(self, block: Json) -> bool:
        return False

    def is_response(self, response: Json) -> bool:
        return False

    def is_event(self, event: Json) -> bool:
        return False

    def keeps_item(self, item: Json) -> bool:
        """Whether an entry can be read with no further detection, once the history's format is known."""
        return self.is_item(item)

    def is_known_item(self, item: Json) -> bool:
        """False for an entry of an unknown kind, which may not belong to a history at all."""
        return True

    def stands_alone(self, item: Json, role: Role) -> bool:
        """Whether an object that has no role is still a whole entry, and not a block of one."""
        return False

    def is_result_block(self, data: Json) -> bool:
        """Whether a tool returned one of this format's blocks, and not data that resembles one."""
        return False


def has_shape(data: object, required: Shape, optional: Shape | None = None) -> bool:
    """Whether an object has these keys, with values of these types, and nothing else to say.

    Reading it as a block would lose whatever else it said.
    """
    if not isinstance(data, dict) or not data.keys() >= required.keys():
        return False
    kinds = {**(optional or {}), **required}
    return all(
        isinstance(value, kinds.get(key, NoneType)) or (value in (None, [], {}) and key not in required)
        for key, value in data.items()
    )


def is_from_model(response: Json) -> bool:
    """Programs also save a model's name or its usage on a user's message."""
    return str(response.get("role", "assistant")).lower() == "assistant"


def is_bare_output(response: Json) -> bool:
    """Whether its `output` is that of a whole response. Some entries of a history have one too."""
    return "output" in response and response.keys().isdisjoint(
        ("role", "type", "call_id", "content", "value")
    )
