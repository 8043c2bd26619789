"""How many tokens a message takes, roughly. The estimate errs on the high side."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

from turnkeep._errors import InvalidInput
from turnkeep._model import inline
from turnkeep._model.arguments import describe
from turnkeep._model.calls import is_pruned, result_of
from turnkeep._model.messages import Message
from turnkeep._model.parts import (
    FilePart,
    Part,
    ProviderPart,
    ReasoningPart,
    Result,
    ResultPart,
    TextPart,
    ToolPart,
    result_files,
)
from turnkeep._model.setup import Setup
from turnkeep._model.values import to_text
from turnkeep._model.view import CLEARED

TokenCounter: TypeAlias = Callable[[str], int]
"""A function that returns the number of tokens in a text, for the `counter=` arguments."""

# Allowances for framing, and for what a repair may add: a filler turn, a label, an interruption.
_REQUEST = 32
_MESSAGE = 16
_PART = 8
_CALL = 40
_UNANSWERED = 30
_IMAGE = 1600
_BYTES_PER_FILE_TOKEN = 40
_MEDIA_KEYS = ("data", "bytes", "result", "url", "image_url", "file_data")
_ENCODED = re.compile(r"(data:[^,]{1,100},)?[A-Za-z0-9+/_-]{2000}")


def estimate(text: str) -> int:
    """3.5 characters to a token for ASCII, and about one token for each character beyond it."""
    size = len(text)
    if text.isascii():
        return (size * 2 + 6) // 7
    return (size * 2 + 6) // 7 + (len(text.encode("utf-8", "replace")) - size) * 2 // 5


def counter_or_estimate(counter: TokenCounter | None) -> TokenCounter:
    if counter is not None and not callable(counter):
        raise InvalidInput(f"counter must be a function from text to a count, not {describe(counter)}")
    return counter or estimate


def setup_size(setup: Setup, count: TokenCounter = estimate) -> int:
    tools = sum(count(to_text(tool)) + _CALL for tool in setup.tools)
    return _REQUEST + tools + sum(message_size(message, count) for message in setup.system)


def message_size(message: Message, count: TokenCounter = estimate, limit: int | None = None) -> int:
    """`limit` is the cap on each tool result, if there is one."""
    keys = message.info.origin.spelling.keys
    return _MESSAGE + _parts_size(message.parts, count, limit) + (_keys_size(keys, count) if keys else 0)


class Tally:
    """Estimates a growing view, going over each message once."""

    def __init__(self) -> None:
        # Replaced as a whole, so threads need no lock.
        self._known: tuple[Setup | None, int, list[Message], int] = None, 0, [], 0

    def size(self, view: list[Message], setup: Setup) -> tuple[int, int]:
        """The setup's size, and that of the messages."""
        known, fixed, counted, total = self._known
        if known != setup or view[: len(counted)] != counted:
            fixed, counted, total = setup_size(setup), [], 0
        sizes = [message_size(message, estimate, setup.result_limit) for message in view[len(counted) :]]
        # The last few may yet gain results, or change places with a reply.
        settled = max(len(sizes) - 4, 0)
        self._known = setup, fixed, view[: len(counted) + settled], total + sum(sizes[:settled])
        return fixed, total + sum(sizes)


def _parts_size(parts: Iterable[Part], count: TokenCounter, limit: int | None) -> int:
    total = 0
    for part in parts:
        if type(part) is TextPart or type(part) is ReasoningPart:
            total += _PART + count(part.text)
            if type(part) is TextPart and part.wire is not None and part.wire.keys:
                total += _keys_size(part.wire.keys, count)
        elif type(part) is ToolPart:
            total += _CALL + count(part.tool + (part.notes.arguments or to_text(part.state.input)))
            total += output_size(part, count, limit)
        elif type(part) is FilePart:
            total += _file_size(part, count) + (_keys_size(part.wire.keys, count) if part.wire else 0)
        elif type(part) is ResultPart:
            total += _CALL + _result_size(part.result, count, limit)
        elif type(part) is ProviderPart:
            total += _CALL + _keys_size(part.wire.keys, count)
    return total


def _file_size(part: FilePart, count: TokenCounter) -> int:
    if (text := inline.text_of(part)) is not None:
        return _CALL + count(text)
    return _IMAGE if part.mime.startswith("image/") else _media_size(part.url)


def _media_size(encoded: str) -> int:
    """Providers count pixels and pages, not base64."""
    is_image = encoded.startswith(("data:image/", "iVBOR", "/9j/", "R0lGO", "UklGR"))
    return _IMAGE if is_image else max(_IMAGE, len(encoded) // _BYTES_PER_FILE_TOKEN)


def _keys_size(value: object, count: TokenCounter, key: str = "") -> int:
    """The size of a provider's own JSON, which may have media inside."""
    if isinstance(value, dict):
        return sum(1 + count(name) + _keys_size(item, count, name) for name, item in value.items())
    if isinstance(value, list):
        return sum(1 + _keys_size(item, count, key) for item in value)
    if not isinstance(value, str):
        return 2
    return _media_size(value) if key in _MEDIA_KEYS and _ENCODED.match(value) else 1 + count(value)


def output_size(part: ToolPart, count: TokenCounter = estimate, limit: int | None = None) -> int:
    state = part.state
    if is_pruned(state):
        return count(CLEARED)
    total = _result_size(result_of(state), count, limit) if part.answered else _UNANSWERED
    if part.notes.input is not None:
        total += _UNANSWERED + count(to_text(part.notes.input))
    for interim in part.notes.interim:
        total += _result_size(interim, count, limit)
    return total


def _result_size(result: Result, count: TokenCounter, limit: int | None) -> int:
    content = capped(result, limit).content
    return count(content) if isinstance(content, str) else _parts_size(content, count, None)


def capped(result: Result, limit: int | None) -> Result:
    """A result within about `limit` tokens. Attachments go when there is no room for them."""
    if limit is None or _result_size(result, estimate, None) <= limit:
        return result
    text = head_and_tail(result.text, limit)
    if files := result_files(result):
        text += f"\n[{len(files)} attachment(s) left out]"
    return Result(text, result.is_error)


def head_and_tail(text: str, limit: int) -> str:
    cut = cut_in(text, limit)
    return text if cut is None else text[: cut.start] + cut.note + text[cut.end :]


class Cut(NamedTuple):
    """The middle of a text, and what is sent in its place."""

    start: int
    end: int
    note: str


def cut_in(text: str, limit: int) -> Cut | None:
    keep = len(text) * limit // max(estimate(text), 1) // 2
    note = f"\n[... {len(text) - 2 * keep:,} characters left out ...]\n"
    return Cut(keep, len(text) - keep, note) if 2 * keep + len(note) < len(text) else None
