"""What a provider's error says was wrong with a request."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from turnkeep._providers.registry import PROVIDERS
from turnkeep._wire.error_wordings import ErrorWordings

_LONGEST_TEXT = 20_000
_NO_CREDIT, _TOO_LARGE, _RATE_LIMITED = 402, 413, 429

_MEDIA = {
    "image": r"image|vision|图片",
    "document": r"document|pdf|\btext/|\bapplication/(?!octet)|(variant |type:? ')file\b",
    "audio": r"audio",
    "video": r"video",
}
# Each gateway on the way adds its own backslashes.
_ESCAPE = re.compile(r"\\+(u[0-9a-fA-F]{4}|.?)")
_QUOTES = str.maketrans({"`": None, '"': "'", "\u2018": "'", "\u2019": "'"})
_URL = re.compile(r"\b(https?|gs|s3)://[^\s']+")
# A number is a status only where it is called one. That of a host that media was fetched from is left out.
_STATUS = re.compile(
    r"(?:^|(?<!upstream )\bstatus(?:.?code)?|\berror code|'code|\bhttp(?:/[\d.]{1,3})?|error)"
    r"[ :=(\[']{0,4}([45]\d\d)\b(?![,.]\d| tokens)",
    re.MULTILINE,
)
_PATH = re.compile(r"\b(?:messages|input|contents)(?:\[\d{1,9}\]|[./]\d{1,9}\b)(?:\[\d{1,9}\]|[./]\w{1,40})*")


class Refusal(NamedTuple):
    """A refusal that a change to the request can mend."""

    # "bytes" is a body that is too large, whatever its count of tokens.
    kind: Literal["opaque", "overflow", "media", "bytes"]
    # Which of "image", "document", "audio" and "video" the words are about, if they say.
    media: frozenset[str] = frozenset()
    # A URL could not be fetched, or an uploaded file was not found.
    by_address: bool = False
    # The model takes no media of that kind at all.
    unsupported: bool = False
    # The place in the request, counted from 0, if the error names one.
    path: tuple[str | int, ...] = ()
    # The error's own words, with their escapes undone.
    text: str = ""
    # No one file is at fault, as there are more than the model takes.
    too_many: bool = False


def classify(error: object) -> Refusal | None:
    """`error` is an SDK's exception, a response body, or the text of either."""
    # A gateway passes on the words of the provider behind it, so all providers' wordings are tried.
    by_field = zip(*(provider.errors for provider in PROVIDERS.values()), strict=True)
    known = ErrorWordings(*(sum(patterns, ()) for patterns in by_field))
    texts = [_ESCAPE.sub(_unescape, text[:_LONGEST_TEXT]) for text in dict.fromkeys(_texts(error))]
    words = "\n".join([*(_plain(text, known.echo) for text in texts), type(error).__name__.lower()])
    status = _status(error, words)
    if status in (_NO_CREDIT, _RATE_LIMITED) or _find(known.unrelated, words):
        return None

    text = "\n".join(texts)
    refusal = Refusal("media", path=_path(text), text=text)
    if _find(known.opaque, words):
        return refusal._replace(kind="opaque")
    if _find(known.overflow, words):
        no_room = any(int(one["output"]) >= int(one["window"]) for one in _find(known.figures, words))
        return None if no_room else refusal._replace(kind="overflow")
    if taken := _find(known.takes_only, words):
        return refusal._replace(media=frozenset(_MEDIA) - _media_named(taken), unsupported=True)
    unreachable, unsupported = _find(known.unreachable, words), _find(known.unsupported, words)
    if (found := _find(known.too_many, words)) and not unsupported:
        return refusal._replace(media=_media_named(found), too_many=True)
    if found := _find(known.media, words) + unreachable + unsupported:
        media = _media_named(unsupported or found)
        return refusal._replace(media=media, by_address=bool(unreachable), unsupported=bool(unsupported))
    if status == _TOO_LARGE or _find(known.too_large, words):
        return refusal._replace(kind="bytes")
    return None


def _texts(error: object) -> Iterator[str]:
    details = [getattr(error, name, None) for name in ("body", "code", "details")]
    if not any(details):
        # An HTTP client's own exception leaves the body in its response, where it may be unread.
        with suppress(Exception):
            details.append(error.response.text)  # type: ignore[attr-defined]
    for value in filter(None, [error if isinstance(error, bytes) else str(error), *details]):
        yield value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _unescape(match: re.Match[str]) -> str:
    escaped = match[1]
    if len(escaped) > 1:
        # Half of a surrogate pair could not be encoded later.
        return chr(int(escaped[1:], 16)).encode(errors="replace").decode()
    return " " if escaped in ("n", "r", "t") else escaped


def _plain(text: str, echoes: tuple[str, ...]) -> str:
    words = " ".join(_URL.sub("", text.lower().translate(_QUOTES)).split())
    return words[: min((echo.start() for echo in _find(echoes, words)), default=None)]


def _status(error: object, words: str) -> int | None:
    response = getattr(error, "response", None)
    stated = [getattr(one, name, None) for one in (error, response) for name in ("status_code", "status")]
    if isinstance(response, dict) and isinstance(metadata := response.get("ResponseMetadata"), dict):
        stated.append(metadata.get("HTTPStatusCode"))
    if written := _STATUS.search(words):
        stated.append(int(written[1]))
    # An error in a stream comes under a 200.
    return next((status for status in stated if isinstance(status, int) and status >= 400), None)


def _find(patterns: tuple[str, ...], words: str) -> list[re.Match[str]]:
    return [match for pattern in patterns if (match := re.search(pattern, words))]


def _media_named(matches: list[re.Match[str]]) -> frozenset[str]:
    said = "\n".join(match[0] for match in matches)
    return frozenset(kind for kind, pattern in _MEDIA.items() if re.search(pattern, said))


def _path(text: str) -> tuple[str | int, ...]:
    steps = re.findall(r"\w+", max(_PATH.findall(_URL.sub("", text)), key=len, default=""))
    # AWS's validation says "messages.1.member" of the first message.
    first = 1 if "member" in steps else 0
    return tuple(int(step) - first if step.isdecimal() else step for step in steps if step != "member")
