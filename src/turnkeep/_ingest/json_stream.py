"""JSON Lines and long lists, one entry at a time."""

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from turnkeep._errors import InvalidInput
from turnkeep._ingest.json_text import expect_size
from turnkeep._model.values import MAX_DEPTH, loads

# The fault of a line that is sound but for its encoding.
NOT_UTF_8 = "not UTF-8 text; save it as UTF-8"

_BLANKS = re.compile(r"[ \t\r\n]*")
# What editors and crashes leave around a line.
_PADDING, _MARK = b" \t\r\n\x00\x1a", "\ufeff".encode()
_PIECE = 1 << 16


class Entry(NamedTuple):
    """`line` is where it begins, from 1. One that is no JSON has a `fault`, and no value."""

    line: int
    value: Any = None
    fault: str = ""
    # It is the last line, and has no end, as when its writer was stopped.
    is_torn: bool = False


def of_lines(lines: Iterable[bytes]) -> Iterator[Entry]:
    for number, line in enumerate(lines, 1):
        try:
            yield Entry(number, loads(line))
        except ValueError:
            if bare := line.removeprefix(_MARK).strip(_PADDING).removesuffix(b","):
                yield _of_odd_line(number, bare, not line.endswith(b"\n"))


def _of_odd_line(number: int, line: bytes, is_last: bool) -> Entry:
    with contextlib.suppress(ValueError):
        return Entry(number, loads(line))
    try:
        loads(line.decode("utf-8", "replace"))
    except json.JSONDecodeError as error:
        cause = f"not JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        return Entry(number, None, cause, is_last)
    except ValueError as error:
        return Entry(number, None, f"not usable as JSON: {error}", is_last)
    return Entry(number, None, NOT_UTF_8)


def of_list(read: Callable[[int], str]) -> Iterator[Entry]:
    """The entries of the list that a text begins with. It cannot go on past a fault, and so raises."""
    text = _Window(read)
    if text.next_mark() != "[":
        return
    mark = ","
    while mark == ",":
        text.at += 1
        text.next_mark()
        yield Entry(text.line(), text.value())
        mark = text.next_mark()
    text.at += mark == "]"
    if mark != "]" or text.next_mark().strip("\x1a"):
        cause = "there is more after the list" if mark == "]" else 'expected "," or "]"'
        raise InvalidInput(f"not JSON: {cause} at line {text.line()}")


class _Window:
    """As much of a text as the entry at hand needs."""

    def __init__(self, read: Callable[[int], str]) -> None:
        self._read, self._text, self.at = read, "", 0
        self._line, self._counted = 1, 0
        self._decode = json.JSONDecoder().raw_decode

    def line(self) -> int:
        self._line += self._text.count("\n", self._counted, self.at)
        self._counted = self.at
        return self._line

    def _grow(self) -> bool:
        self.line()
        expect_size(len(self._text) - self.at)
        more = self._read(max(_PIECE, len(self._text) - self.at))
        self._text, self.at, self._counted = self._text[self.at :] + more, 0, 0
        return bool(more)

    def next_mark(self) -> str:
        """The next character that is not blank, or "" at the end."""
        while True:
            blanks = _BLANKS.match(self._text, self.at)
            self.at = blanks.end() if blanks else self.at
            if self.at < len(self._text) or not self._grow():
                return self._text[self.at : self.at + 1]

    def value(self) -> Any:
        while True:
            try:
                value, self.at = self._decode(self._text, self.at)
                return value
            except json.JSONDecodeError as error:
                line = self.line() + self._text.count("\n", self.at, error.pos)
                may_be_cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 16
                if not (may_be_cut and self._grow()):
                    raise InvalidInput(f"not JSON: {error.msg.removesuffix(' at')} at line {line}") from None
            except (ValueError, RecursionError):
                cause = f"it is nested more than {MAX_DEPTH} levels deep, or has too long a number"
                raise InvalidInput(f"not usable as JSON: {cause}, at line {self.line()}") from None
