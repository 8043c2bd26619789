"""Text, files and a tool's output, as UI messages and model messages have them."""

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model.calls import denial, new_call
from turnkeep._model.parts import Content, FilePart, Result, TextPart, Wire
from turnkeep._model.values import freeze
from turnkeep._transcripts.ai_sdk.provider_metadata import FORMAT, kept_of, our_notes, text_wire_of
from turnkeep._transcripts.common.saved_content import file_from, held_file, unknown_block
from turnkeep._wire import media
from turnkeep._wire.fields import Json, as_list, as_object, as_text, text_at, wire
from turnkeep._wire.provider_parts import unspoken_part
from turnkeep._wire.unread_keys import beside, expect_all_read

# The type of the data part in which we save text that no model is sent.
IGNORED = "data-ignored-text"
# The form of a result that was data, and not text.
DATA = "data"

_PART = frozenset({"type", "state", "providerMetadata", "providerOptions", "experimental_providerMetadata"})
_FILE_CONTENT = ("url", "data", "image", "providerReference", "fileId")
_FILE = _PART | {"mediaType", "mimeType", "contentType", "filename", "name", *_FILE_CONTENT}


def read_content(part: Json) -> Content:
    if not (kind := text_at(part, "type")):
        raise InvalidInput('a part has no "type"')
    if kind == "text":
        keys = beside(part, _PART | {"text"}, "text")
        synthetic = bool(our_notes(part).get("synthetic")) or None
        spelling = text_wire_of(part) or wire(FORMAT, keys)
        return TextPart(text_at(part, "text"), spelling, synthetic, metadata=kept_of(part))
    if kind == IGNORED:
        return TextPart(as_text(part.get("data")), ignored=True)
    if kind.startswith(("data-", "source")) or kind in ("custom", "reasoning-file"):
        return unspoken_part(FORMAT, kind, part)
    if kind == "media" or kind.partition("-")[0] in ("file", "image"):
        return read_file(part, "image" if kind.startswith("image") else "")
    return unknown_block(FORMAT, kind, part)


def read_file(part: Json, vague: str = "") -> FilePart:
    keys = beside(part, _FILE - {"providerMetadata"}, *_FILE_CONTENT)
    mime = text_at(part, "mediaType") or text_at(part, "mimeType") or text_at(part, "contentType") or vague
    name = text_at(part, "filename") or text_at(part, "name")
    key = next((key for key in _FILE_CONTENT if part.get(key)), "url")
    file = _file(key, part.get(key), mime.partition(";")[0].strip(), name)
    if file.wire is None and not our_notes(part):
        reference = {"providerReference": part["providerReference"]} if "providerReference" in part else {}
        return replace(file, wire=wire(FORMAT, freeze(keys | reference)))
    return file


def _file(key: str, content: object, mime: str, name: str) -> FilePart:
    if isinstance(content, dict) and isinstance(tag := content.get("type"), str) and tag in content:
        # Version 7 tags it as "data", "url", "text" or "reference".
        key, content = tag, content[tag]
    if key == "text" and isinstance(content, str):
        return media.inline_file(
            mime or "text/plain", freeze(content.encode("utf-8", "replace")), name or None
        )
    if isinstance(content, dict) and (data := _bytes_in(content)):
        return file_from(freeze(data), mime, name)
    if isinstance(content, dict) and content:
        return held_file(text_at(content, next(iter(content))), mime, name)
    read = held_file if key == "fileId" else file_from
    return read(text_at({key: content}, key), mime, name)


def _bytes_in(content: Json) -> bytes:
    """`JSON.stringify` writes a Buffer as a list of numbers, and a Uint8Array as an object of them."""
    numbers = content.get("data") if content.get("type") == "Buffer" else list(content.values())
    is_bytes = isinstance(numbers, list) and all(type(one) is int and 0 <= one < 256 for one in numbers)
    return bytes(numbers) if isinstance(numbers, list) and is_bytes else b""


def denied(reason: str) -> Result:
    return denial(new_call("", "", None, "pending"), reason)


def ui_output(output: object) -> Result:
    return Result(as_text(output), False, None if isinstance(output, str) else Wire(FORMAT, DATA))


def model_output(output: Json) -> Result:
    kind = text_at(output, "type")
    if kind == "execution-denied":
        return denied(text_at(output, "reason"))
    if kind not in ("text", "json", "error-text", "error-json", "content"):
        return Result(as_text(output))
    expect_all_read(output, set(), "value")
    if kind == "content":
        blocks = [as_object(one, "a part") for one in as_list(output.get("value"), '"value"')]
        return Result(tuple(map(read_content, blocks)) or "")
    return replace(ui_output(output.get("value")), is_error=kind.startswith("error"))
