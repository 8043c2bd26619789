"""From bytes or text, as people save them, to JSON."""

import json
import re
from typing import Any

from turnkeep._errors import InvalidInput
from turnkeep._model.values import loads

MAX_SOURCE_BYTES = 1 << 30

_FENCE = re.compile(r"(\s*)```\w*(?=[ \t\r]*\n)")
# A key in single quotes, or a class's name and its first argument.
_PRINTED = re.compile(r"[\s\[(]*(\{\s*'[^'\n]*'\s*:|[A-Z]\w*\(\s*\w+=|\(\s*'\w+',)")
_BETWEEN = re.compile(r"[ \t\r\n\ufeff]*")


def expect_size(size: int) -> None:
    if size > MAX_SOURCE_BYTES:
        raise InvalidInput(f"it is over the limit of {MAX_SOURCE_BYTES >> 30} GiB for one history; split it")


def parse(source: bytes | str, expected: str = "a history") -> Any:
    """One JSON document, or a list of them if the source is JSON Lines."""
    expect_size(len(source))
    text = (source if isinstance(source, str) else decode(source)).lstrip("\ufeff").rstrip("\x1a \t\r\n")
    if text.endswith("```") and (fence := _FENCE.match(text)):
        # The line breaks stay, so that an error names the right line.
        text = (fence[1] + text[fence.end() : -3]).rstrip()
    if not text:
        raise InvalidInput(f"it is empty; expected {expected} in JSON")
    try:
        try:
            return loads(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            return _documents(text)
    except json.JSONDecodeError as error:
        if _PRINTED.match(text):
            raise InvalidInput(
                f"not JSON, but a Python value as print() or repr() shows it, at line {error.lineno}; "
                "save it with json.dump(), or pass the value itself to read()"
            ) from None
        raise InvalidInput(f"not JSON: {error.msg} at line {error.lineno}, column {error.colno}") from None
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"not usable as JSON: {error}") from None


def decode(data: bytes) -> str:
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding, "surrogatepass")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput(
            f"not {encoding.upper().removesuffix('-SIG')} text, at line {line}; save it as UTF-8"
        ) from None


def _documents(text: str) -> list[Any]:
    """Splits where each document ends, and not at line breaks, as a string may hold U+2028."""
    documents, at, decoder = [], 0, json.JSONDecoder()
    while (gap := _BETWEEN.match(text, at)) and gap.end() < len(text):
        document, at = decoder.raw_decode(text, gap.end())
        documents.append(document)
    return documents
