"""The result of a tool call, as the Model Context Protocol has it."""

from turnkeep._model.parts import Content, FilePart, Result, TextPart
from turnkeep._model.values import to_text
from turnkeep._wire import media
from turnkeep._wire.fields import Json, object_at, respell, text_at

_OWN_KEYS = frozenset({"isError", "structuredContent", "resultType"})
_KEYS = _OWN_KEYS | {"content", "meta", "_meta"}
_OF_BLOCKS = frozenset({"mimeType"})
_BLOCKS = ("text", "image", "audio", "resource", "resource_link")


def read_result(data: Json, is_error: bool) -> Result | None:
    """None if the data is not such a result. A list of texts under "content" may be a tool's own data."""
    data = respell(data, _OWN_KEYS)
    blocks = data.get("content")
    if not data.keys() <= _KEYS or not isinstance(blocks, list):
        return None
    if not all(isinstance(block, dict) and block.get("type") in _BLOCKS for block in blocks):
        return None
    if _OWN_KEYS.isdisjoint(data) and all(block["type"] == "text" for block in blocks):
        return None
    parts = [_read_block(respell(block, _OF_BLOCKS)) for block in blocks]
    # A server should repeat its structured content as text, but need not.
    if data.get("structuredContent") is not None and not any(block["type"] == "text" for block in blocks):
        parts.append(TextPart(to_text(data["structuredContent"])))
    texts = [part.text for part in parts if type(part) is TextPart]
    content = "\n".join(texts) if len(texts) == len(parts) else tuple(parts)
    return Result(content, is_error or data.get("isError") is True)


def read_media(block: Json) -> FilePart:
    return media.inline_file(text_at(block, "mimeType"), text_at(block, "data"))


def _read_block(block: Json) -> Content:
    if block["type"] == "text":
        return TextPart(text_at(block, "text"))
    if block["type"] in ("image", "audio"):
        return read_media(block)
    resource = respell(object_at(block, "resource"), _OF_BLOCKS)
    if resource.get("blob"):
        return media.inline_file(text_at(resource, "mimeType") or media.UNKNOWN, text_at(resource, "blob"))
    if resource.get("text") is not None:
        return TextPart(f"[{text_at(resource, 'uri')}]\n{text_at(resource, 'text')}")
    return TextPart(to_text(block))
