"""Taking a secret out of a value, in every spelling that the record may have given it."""

import base64
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model import inline
from turnkeep._model.parts import FilePart, ReasoningPart, ToolPart
from turnkeep._model.search_words import unescaped
from turnkeep._model.values import FrozenDict, freeze, to_text, well_formed

MARK = "[redacted]"

# The string fields that can hold what a person, a model or a tool wrote. The others are structure.
_CONTENT = frozenset(
    {"text", "output", "error", "title", "filename", "url", "arguments", "request", "content", "detail"}
    | {"call_id", "tool", "decided_by", "directory"}
)
# The objects in which a number, too, may be the secret. In the others a provider expects a number.
_FREE_FORM = ("input", "metadata")
_DATA_URL = re.compile(r"(data:[^,]{0,200};base64,)([A-Za-z0-9+/=\s]*)")
# A shorter secret turns up by chance in an image, or in its base64.
_UNLIKELY = 8
_SHORTEST = 3
_ESCAPES = {'"': '"', "/": "/", "\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}

T = TypeVar("T")


def expect_secret(secret: str) -> str:
    if len(secret.strip()) < _SHORTEST:
        raise InvalidInput(
            f"a secret must have at least {_SHORTEST} characters, or redacting would wreck the text"
        )
    return secret


class Redactor:
    def __init__(self, secret: str) -> None:
        self._secret, self._spelt = secret, re.compile("".join(map(_spellings, secret)))
        self._short = len(secret) < _UNLIKELY
        self.count = 0

    def text(self, text: str) -> str:
        text, found = self._spelt.subn(MARK, text)
        self.count += found
        return text

    def data(self, data: bytes) -> bytes:
        return self.text(data.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")

    def value(self, value: T, field: str = "") -> T:
        """The value itself if the secret is not in it."""
        before = self.count
        changed: T = self._changed(value, field)
        return value if self.count == before else changed

    def begins_at_the_end_of(self, text: str) -> bool:
        """Whether a text that is still arriving may go on to spell the secret."""
        return any(text.endswith(self._secret[:size]) for size in range(_SHORTEST, len(self._secret)))

    def _changed(self, value: Any, field: str) -> Any:
        if isinstance(value, str):
            return self._string(value) if field in _CONTENT else value
        if isinstance(value, FrozenDict):
            return freeze(self._json(value, field in _FREE_FORM))
        if isinstance(value, tuple):
            return tuple(map(self.value, value))
        if not isinstance(value, Struct):
            return value
        fields = {name: self.value(getattr(value, name), name) for name in value.__struct_fields__}
        changed = replace(value, **fields)
        if isinstance(value, ReasoningPart) and fields["text"] != value.text:
            # A signature no longer fits the text, and may well encrypt the secret.
            return replace(changed, metadata=None, wire=None)
        if isinstance(value, ToolPart) and fields["state"].input != value.state.input:
            return replace(changed, notes=replace(fields["notes"], arguments=to_text(fields["state"].input)))
        return changed

    def _json(self, value: Any, numbers: bool) -> Any:
        if isinstance(value, str):
            return self._string(value)
        if isinstance(value, dict):
            return {self.text(key): self._json(item, numbers) for key, item in value.items()}
        if isinstance(value, list):
            return [self._json(item, numbers) for item in value]
        if numbers and type(value) in (int, float) and self._spelt.search(str(value)):
            return self.text(str(value))
        return value

    def _string(self, text: str) -> str:
        """A data URL is cleaned from the inside, so that it is still one."""
        if (url := _DATA_URL.fullmatch(text)) is None:
            return self.text(text)
        try:
            content = base64.b64decode(url[2])
        except ValueError:
            return self.text(text)
        if self._short and not _is_text(content):
            return text
        cleaned = self.data(content)
        if cleaned == content and not self._short and self.text(text) != text:
            cleaned = MARK.encode()
        return text if cleaned == content else url[1] + base64.b64encode(cleaned).decode()


def taken_out(before: object, after: object) -> Iterator[str]:
    """The secrets that redaction took out of a value. Nothing keeps them, so they are found by comparing."""
    if isinstance(before, FilePart) and isinstance(after, FilePart) and before.url != after.url:
        yield from taken_out(_bytes_as_text(before), _bytes_as_text(after))
    if isinstance(before, Struct) and type(after) is type(before):
        for name in before.__struct_fields__:
            yield from taken_out(getattr(before, name), getattr(after, name))
    elif isinstance(before, dict) and isinstance(after, dict):
        yield from taken_out(list(before.items()), list(after.items()))
    elif isinstance(before, list | tuple) and isinstance(after, list | tuple):
        for pair in zip(before, after, strict=False):
            yield from taken_out(*pair)
    elif isinstance(before, str | int | float) and isinstance(after, str) and before != after:
        for spelt in _under_the_marks(str(before), after):
            yield from _readings(spelt)


def _bytes_as_text(file: FilePart) -> str:
    content = inline.decode(file.url.partition(",")[2]) if inline.is_inline(file) else None
    return inline.text_of(file) or (content or b"").decode("utf-8", "surrogateescape")


def _readings(spelt: str) -> set[str]:
    """The secrets that this spelling may stand for: in a URL, in JSON, or in JSON within JSON."""
    from urllib.parse import unquote, unquote_plus

    readings = {spelt, unescaped(spelt), unescaped(unescaped(spelt))}
    return readings | {read(one) for one in readings for read in (unquote, unquote_plus)}


def _under_the_marks(before: str, after: str) -> Iterator[str]:
    first, *others = after.split(MARK)
    at = len(first)
    for count, kept in enumerate(others if before.startswith(first) else (), 1):
        end = len(before) - len(kept) if count == len(others) else before.find(kept, at + _SHORTEST)
        if end < at + _SHORTEST:
            return
        if before[at:end] != MARK:
            yield before[at:end]
        at = end + len(kept)


def _spellings(character: str) -> str:
    """A pattern for a character as itself, in a URL, in JSON, or in JSON within JSON (a tool's arguments)."""
    if character.isascii() and character.isalnum():
        return character
    if character == "\\":
        return r"(?:\\\\\\\\|\\\\|(?i:%5c)|\\)"
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    in_url = "".join(f"%{byte:02x}" for byte in well_formed(character).encode())
    ways = [f"(?i:{in_url}|" + "".join(rf"\\{{1,2}}u{unit}" for unit in units) + ")", re.escape(character)]
    if character in _ESCAPES:
        ways.insert(0, rf"\\{{1,3}}{_ESCAPES[character]}")
    return "(?:" + "|".join([*ways, *[r"\+"] * (character == " ")]) + ")"


def _is_text(data: bytes) -> bool:
    return b"\x00" not in data and "\ufffd" not in data.decode("utf-8", "replace")
