"""From bytes or text, as people save them, to JSON."""

import codecs
import json
import re
from typing import Any

from turnkeep._errors import InvalidInput
from turnkeep._model.values import loads

MAX_SOURCE_BYTES = 1 << 30

_FENCE = re.compile(r"```\w*(?=[ \t\r]*\n)")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def expect_size(size: int) -> None:
    if size > MAX_SOURCE_BYTES:
        raise InvalidInput(f"it is over the limit of {MAX_SOURCE_BYTES >> 30} GiB for one history; split it")


def parse(source: bytes | str) -> Any:
    """One JSON document, or a list of them if the source is JSON Lines."""
    expect_size(len(source))
    text = (source if isinstance(source, str) else _text(source)).lstrip("\ufeff").rstrip("\x1a \t\r\n")
    if text.endswith("```") and (fence := _FENCE.match(text)):
        # Its line break stays, so that an error names the right line.
        text = text[fence.end() : -3].rstrip()
    if not text:
        raise InvalidInput("it is empty; expected a history in JSON")
    try:
        try:
            return loads(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            return _documents(text)
    except json.JSONDecodeError as error:
        raise InvalidInput(f"not JSON: {error.msg} at line {error.lineno}, column {error.colno}") from None
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"not usable as JSON: {error}") from None


def _text(data: bytes) -> str:
    marked = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    encoding = marked or json.detect_encoding(data)
    try:
        return data.decode(encoding, "surrogatepass")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"not {encoding.upper()} text, at line {line}; save it as UTF-8") from None


def _documents(text: str) -> list[Any]:
    """Splits where each document ends and never on line breaks, which U+2028 would confuse (X3)."""
    documents, at, decoder = [], 0, json.JSONDecoder()
    while at < len(text):
        document, at = decoder.raw_decode(text, at)
        documents.append(document)
        while at < len(text) and text[at] in " \t\r\n\ufeff":
            at += 1
    return documents
