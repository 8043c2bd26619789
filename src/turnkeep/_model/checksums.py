"""The checksum that ends each stored JSON object. It finds accidents, and is no defence against a forger.

Its value is the session's mark and then a CRC-32, each as eight hexadecimal digits. The CRC starts from the
record's number (0 for a header), and covers the compact JSON up to the end of the mark. So a record that
has been moved to another number or session does not pass either.
"""

import os
import zlib

import msgspec

from turnkeep._model.values import dumps, loads

KEY = "turnkeepChecksum"

_OPENING = b',"' + KEY.encode() + b'":"'
# The CRC, a quote and a brace.
_UNCOVERED = 10


class Edited(ValueError):
    """A record is well formed, but is not as Turnkeep stored it."""


def new_mark() -> str:
    return os.urandom(4).hex()


def with_checksum(data: bytes, mark: str, number: int) -> bytes:
    covered = b"%s%s%s" % (data[:-1], _OPENING, mark.encode())
    return b'%s%08x"}' % (covered, zlib.crc32(covered, number))


def _holds(data: bytes, number: int) -> bool:
    return data.endswith(b'%08x"}' % zlib.crc32(data[:-_UNCOVERED], number))


def _unindented(data: bytes) -> bytes:
    try:
        return msgspec.json.format(data, indent=-1)
    except msgspec.DecodeError:
        return data


def mark_in(data: bytes, checksum: object, number: int) -> str:
    """The mark of the session that stored it. Raises `Edited` if the checksum does not hold."""
    if type(checksum) is str and (
        _holds(data if data[-1:] == b"}" else _unindented(data), number)
        # An editor may have saved the same values in another encoding, or with other escapes.
        or _holds(dumps(loads(data)), number)
    ):
        return checksum[:8]
    raise Edited("it does not match its checksum")
