"""What a tool returned, as a result: text stays text, blocks stay blocks, and other data becomes JSON."""

from typing import Any, get_args

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._ingest import detect, mcp_result
from turnkeep._model import inline
from turnkeep._model.codec import checked_part
from turnkeep._model.parts import Content, FilePart, Result, TextPart
from turnkeep._model.values import freeze, map_strings, to_text
from turnkeep._providers.registry import PROVIDERS
from turnkeep._wire import media
from turnkeep._wire.fields import Json, as_text
from turnkeep._wire.signs import has_shape

_CONTENT = get_args(Content)
_PDF_IN_BASE64 = "JVBERi"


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
    if isinstance(value, dict) and (result := mcp_result.read_result(value, bool(is_error))) is not None:
        return result
    for provider in PROVIDERS.values() if isinstance(value, dict) else ():
        if (result := provider.read.output(value)) is not None:
            return result
    return Result(as_text(value), bool(is_error))


def _blocks(items: list[Any]) -> tuple[Content, ...] | None:
    """The items as content, or None if any of them is plain data."""
    read: list[Any] = []
    for item in items:
        blocks = _read(item) if isinstance(item, dict) else [item]
        if not blocks or not isinstance(blocks[0], (str, bytes, *_CONTENT)):
            return None
        read += blocks
    return tuple(map(content_of_value, read))


def _read(data: Json) -> list[Content]:
    """The content of a block, or of data that holds a real image or PDF. It is empty for other data."""
    # An image as the Model Context Protocol has it.
    notes: dict[str, type] = dict.fromkeys(("annotations", "meta", "_meta"), dict)
    if data.get("type") == "image" and has_shape(data, {"type": str, "mimeType": str, "data": str}, notes):
        return [mcp_result.read_media(data)]
    for provider in PROVIDERS.values():
        if provider.signs.is_result_block(data):
            return [provider.read.content(data)]
    if (file := _file_in(data)) is None:
        return []
    # The model sees the file, and reads whatever else the data says.
    content = file.url.partition(",")[2]
    return [file, TextPart(to_text(map_strings(data, lambda text: text.replace(content, "[attached]"))))]


def _file_in(data: Json) -> FilePart | None:
    try:
        provider = detect.of_block(data)
        part = mcp_result.read_media(data) if "mimeType" in data else provider and provider.read.content(data)
    except InvalidInput:
        return None
    if provider is None or not isinstance(part, FilePart) or not inline.is_inline(part):
        return None
    is_real = media.inspect(part) or inline.payload(part).startswith(_PDF_IN_BASE64)
    return replace(part, wire=None) if is_real else None


def content_of_value(value: Any) -> Content:
    """The part for a string, for the bytes of an image or a PDF, or for one of our own parts."""
    if isinstance(value, str):
        return TextPart(freeze(value))
    if not isinstance(value, bytes):
        part: Content = checked_part(value)
        return part
    seen = media.sniff(value)
    if seen is None and not value.startswith(b"%PDF"):
        raise InvalidInput("these bytes are not a PNG, JPEG, GIF, WebP or PDF file; decode text first")
    return media.inline_file(seen[0] if seen else media.PDF, freeze(value))
