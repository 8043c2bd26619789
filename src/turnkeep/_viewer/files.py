"""Attached files as blocks. None of them is ever fetched."""

from turnkeep._model import inline
from turnkeep._model.parts import FilePart
from turnkeep._viewer.blocks import Attachment, Block, Code, Fold
from turnkeep._viewer.display import file_size, is_web_address, one_line
from turnkeep._wire import media

_TEXTUAL = ("json", "xml", "yaml", "javascript")


def file_block(part: FilePart) -> Block:
    name = one_line(part.filename or media.kind_of(part).capitalize())
    mime = one_line(part.mime)
    if is_web_address(part.url):
        return Attachment(part.filename or part.url, f"{mime}, not loaded", "link", part.url)
    if not part.url.startswith("data:"):
        return Attachment(name, f"{mime}, {one_line(part.url, 300) or 'held by the provider'}")
    if (data := _content(part.url)) is None:
        return Attachment(name, f"{mime}, with data that is not valid base64")
    # The bytes decide what is an image, as the stated type may be wrong or a trick.
    if found := media.sniff(data):
        return Attachment(
            name, f"{found[0]}, {file_size(len(data))}", "image", inline.data_url(found[0], data)
        )
    detail = f"{mime}, {file_size(len(data))}"
    if part.mime.startswith("text/") or part.mime.endswith(_TEXTUAL):
        return Fold("other", name, detail, [Code(data.decode("utf-8", "replace"), suffix_of(name))])
    return Attachment(name, detail, "download", inline.data_url(media.UNKNOWN, data))


def image_url(url: str) -> str | None:
    """A clean copy of a data URL, if it holds a PNG, JPEG, GIF or WebP image."""
    data = _content(url) if url.startswith("data:") else None
    found = media.sniff(data) if data else None
    return inline.data_url(found[0], data) if found and data else None


def suffix_of(path: str) -> str:
    """Pygments knows most languages by their files' suffix too."""
    _, dot, suffix = path.rpartition(".")
    return suffix.lower() if dot and suffix.isalnum() else ""


def _content(url: str) -> bytes | None:
    return inline.decode(inline.payload(FilePart(media.UNKNOWN, url)))
