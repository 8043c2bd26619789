"""The checksum that ends each stored JSON object. It finds accidents, and is no defence against a forger.

Its value is the session's mark and then a CRC-32, each as eight hexadecimal digits. The CRC starts from the
record's number (0 for a header), plus 65,536 times a chunk's place among the record's chunks. It covers the
compact JSON up to the end of the mark. So what has been moved to another place or session does not pass.
"""

import os
import zlib

import msgspec

from turnkeep._model.values import dumps, loads

KEY = "turnkeepChecksum"

_OPENING = b',"' + KEY.encode() + b'":"'
# The last bytes, which the CRC does not cover: its own digits, a quote and a brace.
_UNCOVERED = 10


class Edited(ValueError):
    """A record is well formed, but is not as Turnkeep stored it."""


def new_mark() -> str:
    return os.urandom(4).hex()


def with_checksum(data: bytes, mark: str, number: int, chunk: int = 0) -> bytes:
    covered = b"%s%s%s" % (data[:-1], _OPENING, mark.encode())
    return b'%s%08x"}' % (covered, zlib.crc32(covered, number + (chunk << 16)))


def _holds(data: bytes, start: int) -> bool:
    return data[-_UNCOVERED:] == b'%08x"}' % zlib.crc32(data[:-_UNCOVERED], start)


def _unindented(data: bytes) -> bytes:
    try:
        return msgspec.json.format(data, indent=-1)
    except msgspec.DecodeError:
        return data


def mark_in(data: bytes, checksum: object, number: int, chunk: int = 0) -> str:
    """The mark of the session that stored it. Raises `Edited` if the checksum does not hold."""
    start = number + (chunk << 16)
    if type(checksum) is str and (
        _holds(data if data[-1:] == b"}" else _unindented(data), start)
        # An editor may have saved the same values in another encoding, or with other escapes.
        or _holds(dumps(loads(data)), start)
    ):
        return checksum[:8]
    raise Edited("it does not match its checksum")
