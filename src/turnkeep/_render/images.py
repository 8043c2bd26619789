"""Checking and converting images, with Pillow if it is installed."""

import importlib.util
import io
from typing import Any, NamedTuple

from turnkeep._wire import media

# Pillow knows many more, and hands some of them to other programs.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "ICO", "AVIF", "PPM")
_ENDS = {"image/png": b"IEND", "image/jpeg": b"\xff\xd9"}
_SMALLEST_SIDE = 16


class Picture(NamedTuple):
    mime: str
    side: int


def can_convert() -> bool:
    return importlib.util.find_spec("PIL") is not None


def _open(data: bytes) -> Any:
    from PIL import Image

    Image.init()
    return Image.open(io.BytesIO(data), formats=[name for name in _FORMATS if name in Image.OPEN])


def examine(data: bytes) -> Picture | None:
    """An image's type and longer side, or None if it is damaged or of an unknown type."""
    seen = media.sniff(data)
    if not can_convert():
        return Picture(*seen) if seen and _ENDS.get(seen[0], b"") in data else None
    # Pillow raises all kinds of errors for a broken file.
    try:
        with _open(data) as image:
            picture = Picture(seen[0] if seen else f"image/{image.format.lower()}", max(image.size))
        # Its checksums vouch for a PNG at a tenth of the cost of decoding it.
        if picture.mime != "image/png" or not _has_right_checksums(data):
            with _open(data) as image:
                image.draft(None, (1, 1))
                image.load()
    except Exception:
        return None
    return picture


def _has_right_checksums(data: bytes) -> bool:
    try:
        with _open(data) as image:
            image.verify()
    except Exception:
        return False
    return True


def convert(data: bytes, side: int, size: int) -> tuple[Picture, bytes] | None:
    """An image's first frame as a PNG or a JPEG, within `side` pixels and `size` bytes."""
    if not can_convert():
        return None
    try:
        return _convert(data, side, size)
    except Exception:
        return None


def _convert(data: bytes, side: int, size: int) -> tuple[Picture, bytes] | None:
    from PIL import Image, ImageOps

    with _open(data) as source:
        is_photo = source.format in ("JPEG", "MPO")
        image = ImageOps.exif_transpose(source)
    if image.mode.startswith("I"):
        # Converting 16 bits to 8 would clip them, and not scale them.
        image = image.convert("I").point(lambda value: value / 256)
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    side = min(side, max(image.size))
    while True:
        image.thumbnail((side, side), Image.Resampling.LANCZOS)
        # A screenshot's text is sharper in a PNG, so that gets one try.
        for format in ("JPEG",) if is_photo else ("PNG", "JPEG"):
            if len(saved := _saved(image, format)) <= size:
                return Picture(f"image/{format.lower()}", max(image.size)), saved
        is_photo, side = True, side * 3 // 4
        if side < _SMALLEST_SIDE:
            return None


def _saved(image: Any, format: str) -> bytes:
    from PIL import Image

    if format == "JPEG" and image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    image.save(out := io.BytesIO(), format, quality=85)
    return out.getvalue()
