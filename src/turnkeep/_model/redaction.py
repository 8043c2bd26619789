"""Taking a secret out of a value, in every spelling that the record may have given it."""

import base64
import binascii
import json
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from turnkeep._model.parts import FilePart, ReasoningPart, ToolPart
from turnkeep._model.values import FrozenDict, freeze, map_strings, to_text

MARK = "[redacted]"

# The string fields that can hold what a person, a model or a tool wrote. The others are structure.
_CONTENT = frozenset(
    {"text", "output", "error", "title", "filename", "url", "arguments", "request", "content", "detail"}
    | {"call_id", "tool"}
)

T = TypeVar("T")


class Redactor:
    def __init__(self, secret: str) -> None:
        escaped = [json.dumps(secret, ensure_ascii=only_ascii)[1:-1] for only_ascii in (False, True)]
        self._spellings = sorted({secret, *escaped, escaped[1].replace("/", "\\/")}, key=len, reverse=True)
        self.count = 0

    def text(self, text: str) -> str:
        for spelling in self._spellings:
            if spelling in text:
                self.count += text.count(spelling)
                text = text.replace(spelling, MARK)
        return text

    def data(self, data: bytes) -> bytes:
        return self.text(data.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")

    def value(self, value: T) -> T:
        """The value itself if the secret is not in it."""
        before = self.count
        changed: T = self._changed(value)
        return changed if self.count > before else value

    def _changed(self, value: Any) -> Any:
        if isinstance(value, FrozenDict):
            return freeze(map_strings(value, self.text))
        if isinstance(value, tuple):
            return tuple(map(self.value, value))
        if not isinstance(value, Struct):
            return value
        if isinstance(value, FilePart) and value.url.startswith("data:"):
            value = replace(value, url=self._inside(value.url))
        fields = {name: getattr(value, name) for name in value.__struct_fields__}
        changed = replace(
            value,
            **{
                name: self.text(field) if isinstance(field, str) and name in _CONTENT else self.value(field)
                for name, field in fields.items()
            },
        )
        if isinstance(changed, ReasoningPart) and changed.text != value.text:
            # A signature no longer fits the text, and may well encrypt the secret.
            return replace(changed, metadata=None, wire=None)
        if isinstance(changed, ToolPart) and changed.state.input != value.state.input:
            return replace(changed, notes=replace(changed.notes, arguments=to_text(changed.state.input)))
        return changed

    def _inside(self, url: str) -> str:
        header, _, data = url.partition(",")
        try:
            content = base64.b64decode(data) if header.endswith(";base64") else b""
        except (binascii.Error, ValueError):
            return url
        cleaned = self.data(content)
        return url if cleaned == content else f"{header},{base64.b64encode(cleaned).decode()}"
