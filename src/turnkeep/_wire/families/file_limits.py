"""What each maker and host allows of the files in one request. See docs/topics/providers.md."""

from collections.abc import Mapping
from typing import NamedTuple

from turnkeep._model.values import EMPTY
from turnkeep._wire.families.by_name import maker_of
from turnkeep._wire.media import IMAGE_TYPES
from turnkeep._wire.quirks import Quirks

MB, MIB = 10**6, 2**20
UNLIMITED = 2**53


class FileLimits(NamedTuple):
    image_types: tuple[str, ...] = IMAGE_TYPES
    # By the kind of file: the bytes of one, before base64, and how many there may be.
    sizes: Mapping[str, int] = EMPTY
    counts: Mapping[str, int] = EMPTY
    # An image's longer side, in pixels. With more than `many` images, `side_of_many` holds for all of them.
    side: int = UNLIMITED
    many: int = UNLIMITED
    side_of_many: int = UNLIMITED
    # The pages of one PDF, and those of all together, with each image as one.
    pages: int = UNLIMITED
    all_pages: int = UNLIMITED
    # The base64 of all the files. It is less than the limit on a request, to leave room for the text.
    total: int = UNLIMITED


def before_base64(size: int) -> int:
    return size // 4 * 3


def of_claude(pages: int) -> FileLimits:
    sizes = {"image": before_base64(5 * MIB)}
    return FileLimits(IMAGE_TYPES, sizes, {"image": 100}, 8000, 20, 2000, pages, pages, 28 * MB)


# For a session that is handed to a coding agent: limits that suit any model that the agent may use.
CODING_AGENTS = FileLimits(sizes=of_claude(0).sizes, side=2000)

_PLAIN = ("image/png", "image/jpeg")
GEMINI = FileLimits(
    (*_PLAIN, "image/webp", "image/heic", "image/heif"),
    {"document": 50 * MB},
    {"image": 3000},
    pages=1000,
    total=95 * MB,
)
_OPENAI = FileLimits(sizes={"image": 20 * MB, "document": 50 * MB}, counts={"image": 500}, total=66 * MB)

_BY_MAKER = {
    "openai": _OPENAI,
    "google": GEMINI,
    "xai": FileLimits(_PLAIN, {"image": 20 * MIB}),
    "mistral": FileLimits(sizes={"image": 10 * MB}, counts={"image": 8}, side=10_000),
    "zai": FileLimits(_PLAIN, {"image": 5 * MB}, {"image": 50}, side=6000),
    "moonshot": FileLimits(total=95 * MB),
}
_BY_HOST = {
    "azure": _OPENAI._replace(counts={"image": 50}),
    # Its limit of 33 million pixels is this side squared.
    "groq": FileLimits(
        sizes={"image": before_base64(3_600_000)}, counts={"image": 5}, side=5760, total=3_600_000
    ),
    "cerebras": FileLimits(_PLAIN),
}


def of(profile: Quirks, vendor: str = "") -> FileLimits:
    """`vendor` is the maker to assume if no model was named."""
    maker = maker_of(profile) or vendor
    if profile.host in _BY_HOST:
        return _BY_HOST[profile.host]
    if maker == "anthropic":
        # Only the models with a window of a million tokens take more.
        return of_claude(100 if profile.family == "claude-4.5" else 600)
    return _BY_MAKER.get(maker, FileLimits())
