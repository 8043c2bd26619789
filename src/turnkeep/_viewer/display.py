"""Text and figures, made fit to show."""

import re
import unicodedata
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from turnkeep._model.arguments import counted
from turnkeep._model.values import well_formed

# Control characters, and those that make text read in another order than it is written.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOUR = re.compile("\x1b\\[[0-9;:]*[mK]")
_WEB = re.compile(r"(https?://|mailto:)\S+", re.IGNORECASE)
_EPOCH = datetime.fromtimestamp(0, UTC)


def harmless(text: str) -> str:
    """Text that UTF-8 can carry and no terminal acts on. A control character becomes its picture."""
    return _UNSEEN.sub(_picture, well_formed(text).replace("\r\n", "\n"))


def _picture(match: re.Match[str]) -> str:
    if match[0] == "\r":
        return "\n"
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else f"\u27e8U+{code:04X}\u27e9"


def uncoloured(output: str) -> str:
    return _COLOUR.sub("", output)


def is_web_address(url: str) -> bool:
    return _WEB.fullmatch(url) is not None


def one_line(text: str, most: int = 120) -> str:
    text = text.strip()
    line = " ".join(harmless(text[: most * 8]).split())
    return line if len(line) <= most and len(text) <= most * 8 else line[: most - 1].rstrip() + "\u2026"


def self_contained(value: str) -> str:
    """In a line that runs the other way, a mark keeps a right-to-left value's punctuation with it."""
    directions = (
        way for letter in value[:200] if (way := unicodedata.bidirectional(letter)) in ("L", "R", "AL")
    )
    return value if next(directions, "L") == "L" else f"{value}\u200f"


def first_text(given: Mapping[str, object], keys: tuple[str, ...]) -> str:
    return next((value for key in keys if isinstance(value := given.get(key), str)), "")


def short_count(count: float) -> str:
    if count >= 1e15:
        return "countless"
    for unit, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= unit * 0.9995:
            return f"{count / unit:.{int(count < unit * 100)}f}".removesuffix(".0") + letter
    return f"{count:.0f}"


def file_size(size: int) -> str:
    if size < 1000:
        return counted(size, "byte")
    return f"{size / 1e3:.0f} kB" if size < 999_500 else f"{size / 1e6:.1f} MB"


def dollars(cost: float) -> str:
    if 0 < cost < 0.0001:
        return "< $0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def moment(milliseconds: float | None) -> datetime | None:
    """None for a time that is missing or beyond the calendar."""
    try:
        return _EPOCH + timedelta(milliseconds=milliseconds) if milliseconds else None
    except (OverflowError, ValueError):
        return None


def duration(start: float | None, end: float | None) -> str:
    """Empty unless both ends are known and time passed between them."""
    began, ended = moment(start), moment(end)
    if began is None or ended is None or ended <= began:
        return ""
    seconds = (ended - began).total_seconds()
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s"
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours < 48 else f"{hours // 24} d {hours % 24} h"
