"""What a user sends and a tool returns: text, and files of several kinds."""

from typing import Any

from turnkeep._errors import InvalidInput
from turnkeep._model.arguments import describe
from turnkeep._model.parts import Content, FilePart, TextPart
from turnkeep._transcripts.common.saved_content import file_from, held_file, unknown_block
from turnkeep._wire.fields import Json, as_text, text_at
from turnkeep._wire.unread_keys import expect_all_read

FORMAT = "pydantic-ai"

_FILE_KEYS = {"binary": "data", "uploaded-file": "file_id"}
_FILE_KEYS |= {f"{kind}-url": "url" for kind in ("image", "audio", "video", "document")}


def read_content(content: object) -> list[Content]:
    parts: list[Content] = []
    for one in content if isinstance(content, list) else [] if content is None else [content]:
        if isinstance(one, str):
            parts.append(TextPart(one))
        elif not isinstance(one, dict):
            raise InvalidInput(f'"content" must be text or files, not {describe(one)}')
        elif (kind := text_at(one, "kind")) in _FILE_KEYS:
            parts.append(read_file(one))
        elif kind in ("text-content", "structured-content"):
            expect_all_read(one, {"value", "description"}, "content")
            texts = (text_at(one, "description"), text_at(one, "content") or as_text(one.get("value")))
            parts.append(TextPart("\n".join(filter(None, texts))))
        elif kind != "cache-point":
            parts.append(unknown_block(FORMAT, kind or "content", one))
    return parts


def read_file(file: Json) -> FilePart:
    kind = text_at(file, "kind")
    expect_all_read(file, {"identifier"}, key := _FILE_KEYS.get(kind, "data"))
    vague = kind.removesuffix("-url") if kind in ("image-url", "audio-url", "video-url") else ""
    read = held_file if key == "file_id" else file_from
    return read(text_at(file, key), text_at(file, "media_type") or vague)


def read_returned(value: object) -> str | tuple[Content, ...]:
    """A tool returns data, a file, or a list with files among its data."""
    listed: list[Any] = value if isinstance(value, list) else [value]
    if not (files := [read_file(one) for one in listed if _is_file(one)]):
        return as_text(value)
    data = [one for one in listed if not _is_file(one)]
    return (TextPart(as_text(data[0] if len(data) == 1 else data)), *files) if data else tuple(files)


def _is_file(value: object) -> bool:
    if not isinstance(value, dict) or not isinstance(kind := value.get("kind"), str):
        return False
    return kind in _FILE_KEYS and "media_type" in value and isinstance(value.get(_FILE_KEYS[kind]), str)
