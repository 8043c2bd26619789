"""Blocks that only their provider understands: kept whole, with the text that others can read."""

from msgspec.structs import replace

from turnkeep._model.parts import Content, ProviderPart, Wire
from turnkeep._model.values import freeze, to_text
from turnkeep._wire.fields import Json
from turnkeep._wire.unread_keys import REPLY_KEYS, is_prose, refuse_key, strings_in

UNSPOKEN = "unspoken"
# A longer string that is not prose is taken for encoded data.
_LONGEST_WORD = 1000
_READABLE = frozenset(
    {"text", "content", "title", "url", "source", "query", "queries", "code", "command", "commands"}
    | {"arguments", "output", "stdout", "stderr", "logs", "error"}
)


def provider_part(format: str, kind: str, block: Json, readable: bool = False) -> ProviderPart:
    """Keeps a block whole. Other providers get its `text`, or all its plain words if it is `readable`."""
    keys = freeze(block)
    text = "\n".join(_words(keys)) if readable else keys.get("text")
    if not (text and isinstance(text, str)):
        text = "\n".join(filter(is_prose, strings_in(keys))) if not readable else ""
    return ProviderPart(kind, Wire(format, "", keys), text)


def untyped_part(format: str, kind: str, block: Json, readable: bool) -> ProviderPart:
    """As `provider_part`, for a format in which a block's key says its kind.

    Only a text block holds a plain string there, so prose under any other key is refused.
    """
    for key, value in block.items():
        if isinstance(value, str) and (key in REPLY_KEYS or is_prose(value)):
            refuse_key(key, "text")
    return provider_part(format, kind, block, readable)


def as_returned(part: Content) -> Content:
    """A tool's data may have a "type", and so pass for a block. Other providers then get it as JSON."""
    if type(part) is not ProviderPart or part.kind.endswith("_reference") or "text" in part.wire.keys:
        return part
    texts = list(strings_in(part.wire.keys))
    is_opaque = any(len(text) > _LONGEST_WORD and not is_prose(text) for text in texts)
    is_own = part.text and part.text == "\n".join(_words(part.wire.keys))
    return part if is_opaque or is_own else replace(part, text=to_text(part.wire.keys))


def unspoken_part(format: str, kind: str, block: Json) -> ProviderPart:
    """Keeps a block that is no part of what was said, so that no note need stand in for it."""
    return ProviderPart(kind, Wire(format, UNSPOKEN, freeze(block)))


def _words(value: object, key: str = "") -> list[str]:
    if isinstance(value, dict):
        return [word for name, item in value.items() for word in _words(item, name)]
    if isinstance(value, list):
        return [word for item in value for word in _words(item, key)]
    return [value] if isinstance(value, str) and value and key in _READABLE else []
