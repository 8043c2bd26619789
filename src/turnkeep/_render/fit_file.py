"""One inline file, brought within a target's limits."""

import base64
import threading
from collections import OrderedDict
from typing import NamedTuple

from turnkeep._model import inline
from turnkeep._model.parts import FilePart
from turnkeep._render import images, pdfs
from turnkeep._wire import fixes, media
from turnkeep._wire.families.file_limits import MIB, UNLIMITED, FileLimits, before_base64
from turnkeep._wire.rules import Fix

# Types that Pillow cannot open, and so cannot vouch for.
_UNCHECKED = ("image/heic", "image/heif")


class Fitted(NamedTuple):
    """`mime` is "" if the file cannot be sent, and `data` is "" if its content goes as it is."""

    fix: Fix | None
    mime: str = ""
    data: str = ""
    side: int = 0
    pages: int = 0
    # What the model is told of the change.
    note: str = ""


class _Memory:
    """A cache of fitted files. It is for the whole process, as a server opens a session for each request."""

    def __init__(self, room: int) -> None:
        self._known: OrderedDict[object, Fitted] = OrderedDict()
        self._room, self._lock = room, threading.Lock()

    def get(self, key: object) -> Fitted | None:
        with self._lock:
            if key in self._known:
                self._known.move_to_end(key)
            return self._known.get(key)

    def put(self, key: object, fitted: Fitted) -> Fitted:
        with self._lock:
            if key not in self._known:
                self._known[key], self._room = fitted, self._room - _cost(fitted)
            while self._room < 0:
                self._room += _cost(self._known.popitem(last=False)[1])
        return fitted


def _cost(fitted: Fitted) -> int:
    return 4096 + len(fitted.data)


_MEMORY = _Memory(64 * MIB)


def fit(part: FilePart, limits: FileLimits) -> Fitted:
    kind = media.kind_of(part)
    size = min(limits.sizes.get(kind, UNLIMITED), before_base64(limits.total))
    if kind != "image" and part.mime != media.PDF:
        return Fitted(None, part.mime) if media.byte_size(part) <= size else Fitted(fixes.MEDIA_LIMIT)
    key = media.digest(part), part.mime, size, limits.side, limits.image_types, limits.pages
    if (known := _MEMORY.get(key)) is not None:
        return known
    if not (data := inline.decode(inline.payload(part))):
        return Fitted(fixes.MEDIA_BROKEN)
    return _MEMORY.put(key, (_image if kind == "image" else _pdf)(data, part.mime, limits, size))


def _image(data: bytes, mime: str, limits: FileLimits, size: int) -> Fitted:
    if (picture := images.examine(data)) is None:
        if mime in _UNCHECKED and mime in limits.image_types:
            return Fitted(None, mime) if len(data) <= size else Fitted(fixes.MEDIA_LIMIT)
        return Fitted(fixes.MEDIA_BROKEN if mime in media.IMAGE_TYPES else fixes.MEDIA)
    is_known = picture.mime in limits.image_types
    if is_known and picture.side <= limits.side and len(data) <= size:
        return Fitted(None if picture.mime == mime else fixes.MEDIA_TYPE, picture.mime, side=picture.side)
    if (converted := images.convert(data, limits.side, size)) is None:
        return Fitted(fixes.MEDIA_LIMIT if is_known else fixes.MEDIA)
    picture, data = converted
    fix = fixes.MEDIA_SHRUNK if is_known else fixes.MEDIA_CONVERTED
    return Fitted(fix, picture.mime, base64.b64encode(data).decode(), picture.side)


def _pdf(data: bytes, mime: str, limits: FileLimits, size: int) -> Fitted:
    if b"%PDF" not in data[:1024]:
        return Fitted(fixes.MEDIA_BROKEN)
    pages, unreadable = pdfs.examine(data)
    if unreadable:
        return Fitted(fixes.MEDIA_BROKEN)
    if pages <= limits.pages:
        return Fitted(None, mime, pages=pages) if len(data) <= size else Fitted(fixes.MEDIA_LIMIT)
    # As many pages as the limit allows would fill the model's whole window.
    if (start := pdfs.first_pages(data, kept := limits.pages // 2)) is None or len(start) > size:
        return Fitted(fixes.MEDIA_LIMIT)
    note = f"[The document before this has {pages:,} pages. Only the first {kept} could be sent.]"
    return Fitted(fixes.MEDIA_PAGES, mime, base64.b64encode(start).decode(), pages=kept, note=note)
