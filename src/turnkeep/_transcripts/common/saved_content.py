"""Files, data and unknown blocks as libraries save them."""

import dataclasses
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model import inline
from turnkeep._model.parts import Content, FilePart, ProviderPart, TextPart, Wire
from turnkeep._model.values import MAX_DEPTH, freeze, simplify
from turnkeep._transcripts.common.signed_parts import ANTHROPIC, RESPONSES
from turnkeep._wire import media
from turnkeep._wire.fields import Json, as_text
from turnkeep._wire.provider_parts import as_returned, provider_part


def file_from(data: str, mime: str = "", name: str = "") -> FilePart:
    """`data` is an address, a path or base64. A `mime` may be as vague as "image"."""
    if not data:
        raise InvalidInput("a file has neither content nor an address")
    mime = _media_type(mime, media.UNKNOWN)
    is_vague = mime.endswith("*") or mime == media.UNKNOWN
    if re.match(r"data:|(?!file:)[a-z][a-z0-9+]+://", data):
        file = media.file_at(data, mime, name or None)
        return file if is_vague else replace(file, mime=mime)
    # No base64 has a dot, and we open no file that a history names.
    if "." in data:
        return FilePart(media.guess_type(data, mime) if is_vague else mime, "", data)
    payload = inline.payload(media.inline_file(mime, data))
    if " " in data.strip() or (head := inline.decode(payload[:64])) is None:
        raise InvalidInput("a file's content is neither base64 nor an address")
    if is_vague:
        mime = seen[0] if (seen := media.sniff(head)) else media.PDF if head.startswith(b"%PDF") else mime
    return media.inline_file(mime, payload, name or None)


def held_file(file_id: str, mime: str = "", name: str = "") -> FilePart:
    """A file that was uploaded to a provider. The start of its id says which."""
    if "://" in file_id:
        return file_from(file_id, mime, name)
    wire = Wire(RESPONSES if file_id.startswith("file-") else "", "", freeze({"file_id": file_id}))
    if file_id.startswith("file_"):
        wire = Wire(ANTHROPIC, "", freeze({"source": {"type": "file", "file_id": file_id}}))
    return FilePart(_media_type(mime, media.PDF), "", name or None, wire)


def _media_type(mime: str, default: str) -> str:
    return f"{mime}/*" if mime and "/" not in mime else mime or default


def hosted_call(format: str, kind: str, block: Json, *said: object) -> ProviderPart:
    """A tool that the provider ran itself, or half of one. Models get what is `said` as a note."""
    return ProviderPart(kind, Wire(format, "", freeze(block)), "\n".join(filter(None, map(as_text, said))))


def unknown_block(format: str, kind: str, block: Json) -> ProviderPart:
    """It is kept whole, and models get what can be read of it."""
    part = provider_part(format, kind, block, readable=True)
    return part if part.text or type(data := as_returned(part)) is not ProviderPart else data


def as_synthetic(parts: Iterable[Content]) -> list[Content]:
    """Marks their text as a program's, which wrote it in the place of the user or the model."""
    return [replace(one, synthetic=True) if type(one) is TextPart else one for one in parts]


def frozen(item: Json) -> Json:
    """Freezes a library's dump, which may still hold values that JSON lacks, such as a timedelta."""
    try:
        whole: Json = freeze(item)
    except InvalidInput:
        whole = freeze(as_saved(item))
    return whole


def as_saved(value: Any, depth: int = 0) -> Any:
    """A library's object as JSON. An application may have put anything in it, which then goes as its text."""
    if value is None or type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value)):
        return value
    if depth > MAX_DEPTH:
        raise InvalidInput(f"a value is nested more than {MAX_DEPTH} levels deep, or contains itself")
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else str(key): as_saved(v, depth + 1) for key, v in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [as_saved(one, depth + 1) for one in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return as_saved(_fields_of(value), depth + 1)
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return as_saved(value.model_dump(warnings=False), depth + 1)
    try:
        return str(value) if type(value) is float else as_saved(simplify(value), depth + 1)
    except InvalidInput:
        return str(value)


def _fields_of(value: Any) -> Json:
    """A private field is saved under the name of its property."""
    return {field.name.lstrip("_"): getattr(value, field.name) for field in dataclasses.fields(value)}
