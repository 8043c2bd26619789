"""The content of a file that a message holds in a data URL."""

import base64

from msgspec.structs import replace

from turnkeep._model.parts import FilePart


def is_inline(part: FilePart) -> bool:
    return part.url.startswith("data:")


def is_text(part: FilePart) -> bool:
    textual = part.mime.startswith("text/") or part.mime in ("application/json", "application/xml")
    return textual and is_inline(part)


def data_url(mime: str, content: bytes) -> str:
    return f"data:{mime};base64,{base64.b64encode(content).decode()}"


def payload(part: FilePart) -> str:
    """An inline file's content, in standard base64."""
    header, _, data = part.url.partition(",")
    if not header.endswith(";base64"):
        from urllib.parse import unquote_to_bytes

        return base64.b64encode(unquote_to_bytes(data.encode("utf-8", "replace"))).decode()
    data = "".join(data.split()).replace("-", "+").replace("_", "/")
    return data + "=" * (-len(data) % 4)


def recast(part: FilePart, mime: str, data: str | None = None) -> FilePart:
    """An inline file under this type, with this base64 for its content, or else its own."""
    return replace(part, mime=mime, url=f"data:{mime};base64,{data or payload(part)}")


def decode(data: str) -> bytes | None:
    try:
        return base64.b64decode(data, altchars=b"-_" if "-" in data or "_" in data else None, validate=True)
    except ValueError:
        return None


def text_of(part: FilePart) -> str | None:
    """The content of an inline text file."""
    data = decode(payload(part)) if is_text(part) else None
    return None if data is None else data.decode("utf-8", "replace")
