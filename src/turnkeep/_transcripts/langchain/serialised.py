"""A message's own fields, out of whichever wrapping LangChain has saved them in."""

from typing import Any

from turnkeep._transcripts.common.stream_pieces import added_up
from turnkeep._wire.fields import Json, as_list, object_at, respell, text_at
from turnkeep._wire.unread_keys import beside

_WRAPPER = frozenset({"type", "data"})
_CONSTRUCTOR = frozenset({"lc", "type", "id", "kwargs"})
_FIELDS = frozenset({"type", "role", "content", "tool_calls", "tool_call_id", "additional_kwargs", "status"})
# `dumpd` puts this around an application's data that could be taken for an object of its own.
_ESCAPED = "__lc_escaped__"


def fields_of(item: Json) -> Json:
    """Its "type" is that of the message, or the name of its class."""
    if "lc" in item:
        fields = respell(_unescaped(object_at(item, "kwargs")), _FIELDS)
        name = str(["", *as_list(item.get("id"), '"id"')][-1])
        return {"type": name, **beside(item, _CONSTRUCTOR, "kwargs"), **fields}
    item = respell(item, _WRAPPER)
    if isinstance(item.get("data"), dict) and "content" not in item:
        return {**beside(item, _WRAPPER, "data"), **respell(item["data"], _FIELDS), "type": item.get("type")}
    return respell(item, _FIELDS)


def _unescaped(value: Any) -> Any:
    if isinstance(value, dict):
        if value.keys() == {_ESCAPED} and isinstance(value[_ESCAPED], dict):
            return value[_ESCAPED]
        return {key: _unescaped(item) for key, item in value.items()}
    return list(map(_unescaped, value)) if isinstance(value, list) else value


def joined(piece: Json, following: Json) -> Json | None:
    earlier, later = fields_of(piece), fields_of(following)
    if later.get("type") != "AIMessageChunk" or earlier.get("chunk_position") == "last":
        return None
    first, second = _shared_id(earlier), _shared_id(later)
    if first and second and first != second:
        return None
    return added_up(earlier, later) | {"id": second or first}


def _shared_id(chunk: Json) -> str:
    """A chunk that was given no id gets one that is its alone."""
    name = text_at(chunk, "id")
    return "" if name.startswith("lc_") and not name.startswith("lc_run") else name
