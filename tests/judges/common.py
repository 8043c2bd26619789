"""Helpers for the judges."""

import base64
import io
import re
from dataclasses import dataclass, field

from PIL import Image


@dataclass
class Turn:
    """Neighbouring messages of one role, as a server that merges them sees them."""

    role: str
    where: str
    blocks: list = field(default_factory=list)  # (where, block) pairs


def merge(messages, blocks_of):
    turns = []
    for i, message in enumerate(messages):
        if not turns or turns[-1].role != message["role"]:
            turns.append(Turn(message["role"], f"messages[{i}]"))
        turns[-1].blocks += [(f"messages[{i}].content[{j}]", b) for j, b in enumerate(blocks_of(message))]
    return turns


def walk(value, where=""):
    """Yield (path, value) for `value` and everything inside it."""
    yield where, value
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from walk(inner, f"{where}.{key}" if where else str(key))
    elif isinstance(value, list | tuple):
        for i, inner in enumerate(value):
            yield from walk(inner, f"{where}[{i}]")


def dicts(value):
    """Whether `value` is a list of objects."""
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def blank(text):
    return not isinstance(text, str) or not text.strip()


def matches(pattern, text):
    return isinstance(text, str) and re.fullmatch(pattern, text) is not None


def stray_keys(rule, where, value, allowed):
    """Fault keys missing from `allowed`, a string of names in which `name?` may also be null."""
    names = allowed.split()
    for key, inner in value.items():
        if f"{key}?" in names:
            continue
        if key not in names:
            yield f"{rule}: {where} has the unknown key {key!r}"
        elif inner is None:
            yield f"{rule}: {where}.{key} is null"


def inspect_image(data):
    """Return the media type and longest side of an image (bytes or base64), or (None, 0)."""
    try:
        raw = base64.b64decode(data, validate=True) if isinstance(data, str) else data
        with Image.open(io.BytesIO(raw)) as image:
            return "image/jpeg" if image.format == "MPO" else Image.MIME[image.format], max(image.size)
    except (OSError, ValueError, TypeError, KeyError):
        return None, 0
