"""Files in messages: data URLs, and what an image's first bytes say of it."""

import hashlib
import struct

from turnkeep._model.inline import decode, is_inline, payload
from turnkeep._model.parts import FilePart, Wire
from turnkeep._model.values import dumps

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
PDF = "application/pdf"
UNKNOWN = "application/octet-stream"

_OFFICE = "application/vnd.openxmlformats-officedocument"
# Not `mimetypes`, which reads each machine's own table: a history must render the same everywhere.
FILE_TYPES = {
    "image": {name: f"image/{name}" for name in ("png", "jpeg", "gif", "webp")},
    "document": {
        "pdf": PDF,
        "csv": "text/csv",
        "doc": "application/msword",
        "docx": f"{_OFFICE}.wordprocessingml.document",
        "xls": "application/vnd.ms-excel",
        "xlsx": f"{_OFFICE}.spreadsheetml.sheet",
        "html": "text/html",
        "txt": "text/plain",
        "md": "text/markdown",
    },
    "video": {"mp4": "video/mp4", "webm": "video/webm", "mpeg": "video/mpeg", "mov": "video/quicktime"},
    "audio": {"mp3": "audio/mpeg"}
    | {name: f"audio/{name}" for name in ("wav", "ogg", "flac", "aac", "opus")},
}
_BY_SUFFIX = {name: mime for kinds in FILE_TYPES.values() for name, mime in kinds.items()}
_BY_SUFFIX |= {"jpg": "image/jpeg", "json": "application/json"}

# A JPEG's size follows its metadata, which is seldom longer than this.
_HEAD = 256 * 1024


def inline_file(mime: str, data: str, filename: str | None = None, wire: Wire | None = None) -> FilePart:
    return FilePart(mime, f"data:{mime};base64,{data}", filename, wire)


def file_at(url: str, fallback: str, filename: str | None = None, wire: Wire | None = None) -> FilePart:
    if url.startswith("data:"):
        mime = url[5:200].partition(",")[0].partition(";")[0].lower()
        mime = "" if mime == UNKNOWN and fallback.startswith("image/") else mime
    else:
        mime = guess_type(filename or url.partition("?")[0], "")
        mime = mime if mime.startswith("image/") == fallback.startswith("image/") else ""
    return FilePart(mime or fallback, url, filename, wire)


def guess_type(name: str | None, fallback: str) -> str:
    return _BY_SUFFIX.get((name or "").rpartition(".")[2].lower(), fallback)


def kind_of(part: FilePart) -> str:
    kind = part.mime.partition("/")[0]
    return kind if kind in ("image", "audio", "video") else "document"


def is_on_web(part: FilePart) -> bool:
    # Gemini's uploads have web addresses, but only Gemini can open them.
    return part.url.startswith(("https://", "http://")) and "generativelanguage.googleapis" not in part.url


def byte_size(part: FilePart) -> int:
    encoded = len(part.url) - part.url.find(",") - 1
    return encoded * 3 // 4 - part.url[-2:].count("=") if is_inline(part) else 0


def digest(part: FilePart) -> str:
    """A digest that identifies a file. For one that a provider holds, it is that of its keys."""
    said = part.url.encode("utf-8", "replace") or dumps(part.wire.keys if part.wire else None)
    return hashlib.sha256(said).hexdigest()[:20]


def label(part: FilePart) -> str:
    name = part.filename or ("" if is_inline(part) else part.url[:200])
    return f"{kind_of(part)} ({part.mime}{', ' + name if name else ''})"


def sniff(data: bytes) -> tuple[str, int] | None:
    """An image's real type and its longer side in pixels, or 0 if that cannot be found."""
    if data.startswith(b"\x89PNG\r\n\x1a\n"):
        return "image/png", _longer(">II", data[16:24])
    if data.startswith((b"GIF87a", b"GIF89a")):
        return "image/gif", _longer("<HH", data[6:10])
    if data.startswith(b"\xff\xd8\xff"):
        return "image/jpeg", _jpeg_side(data)
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "image/webp", _webp_side(data)
    return None


def inspect(part: FilePart) -> tuple[str, int] | None:
    head = decode(payload(part)[: _HEAD * 4]) if is_inline(part) and kind_of(part) == "image" else None
    return sniff(head) if head else None


def _longer(layout: str, data: bytes) -> int:
    return max(struct.unpack(layout, data)) if len(data) == struct.calcsize(layout) else 0


def _jpeg_side(data: bytes) -> int:
    at = 2
    while at + 9 <= len(data) and data[at] == 0xFF:
        marker = data[at + 1]
        if 0xC0 <= marker <= 0xCF and marker not in (0xC4, 0xC8, 0xCC):
            return _longer(">HH", data[at + 5 : at + 9])
        at += 1 if marker == 0xFF else 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    return 0


def _webp_side(data: bytes) -> int:
    if data[12:16] == b"VP8X":
        return 1 + max(int.from_bytes(data[24:27], "little"), int.from_bytes(data[27:30], "little"))
    if data[12:16] == b"VP8L":
        bits = int.from_bytes(data[21:25], "little")
        return 1 + max(bits & 0x3FFF, bits >> 14 & 0x3FFF)
    return max(int.from_bytes(data[26:28], "little") & 0x3FFF, int.from_bytes(data[28:30], "little") & 0x3FFF)
