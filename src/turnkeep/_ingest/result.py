"""What a tool returned, as a result: text stays text, blocks stay blocks, and other data becomes JSON."""

from typing import Any, get_args

from turnkeep._errors import InvalidInput
from turnkeep._model.codec import checked_part
from turnkeep._model.parts import Content, Result, TextPart
from turnkeep._model.values import freeze, to_text
from turnkeep._providers.registry import PROVIDERS
from turnkeep._wire import media
from turnkeep._wire.fields import Json
from turnkeep._wire.signs import has_shape

_CONTENT = get_args(Content)


def tool_result(output: object, is_error: bool) -> Result:
    if type(output) is str:
        return Result(output, bool(is_error))
    if isinstance(output, BaseException):
        return Result(f"{type(output).__name__}: {output}", True)
    items = list(output) if isinstance(output, list | tuple) else [output]
    plain = [item if isinstance(item, (bytes, *_CONTENT)) else freeze(item) for item in items]
    if not all(isinstance(item, str) for item in plain) and (blocks := _blocks(plain)) is not None:
        return Result(blocks, bool(is_error))
    value = freeze(output)
    for provider in PROVIDERS.values() if isinstance(value, dict) else ():
        if (result := provider.read.output(value)) is not None:
            return result
    return Result(
        value if isinstance(value, str) else "" if value is None else to_text(value), bool(is_error)
    )


def _blocks(items: list[Any]) -> tuple[Content, ...] | None:
    """None unless every one is content."""
    read: list[Any] = []
    for item in items:
        block = _block(item) if isinstance(item, dict) else item
        if not isinstance(block, (str, bytes, *_CONTENT)):
            return None
        read.append(block)
    return tuple(map(content_of_value, read))


def _block(data: Json) -> Content | None:
    # An image as the Model Context Protocol has it.
    notes: dict[str, type] = dict.fromkeys(("annotations", "meta", "_meta"), dict)
    if data.get("type") == "image" and has_shape(data, {"type": str, "mimeType": str, "data": str}, notes):
        return media.inline_file(data["mimeType"], data["data"])
    return next(
        (one.read.content(data) for one in PROVIDERS.values() if one.signs.is_result_block(data)), None
    )


def content_of_value(value: Any) -> Content:
    """Of a string, the bytes of an image or a PDF, or one of our own parts."""
    if isinstance(value, str):
        return TextPart(freeze(value))
    if not isinstance(value, bytes):
        part: Content = checked_part(value)
        return part
    seen = media.sniff(value)
    if seen is None and not value.startswith(b"%PDF"):
        raise InvalidInput("these bytes are not a PNG, JPEG, GIF, WebP or PDF file; decode text first")
    return media.inline_file(seen[0] if seen else media.PDF, freeze(value))
