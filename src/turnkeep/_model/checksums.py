"""The checksum that ends each stored JSON object. It finds accidents, and is no defence against a forger.

Its value is the session's mark and then a CRC-32, each as eight hexadecimal digits. The CRC covers the mark,
the record's number (0 for a header) and the compact JSON up to the comma before the checksum's key, so a
record that has been moved to another number or session does not pass either.
"""

import os
import zlib

import msgspec

from turnkeep._model.values import dumps, loads

KEY = "turnkeepChecksum"

_ENDING = b',"' + KEY.encode() + b'":"%s"}'
_ENDING_SIZE = len(_ENDING % bytes(16))


class Edited(ValueError):
    """A record is well formed, but is not as Turnkeep stored it."""


def new_mark() -> str:
    return os.urandom(4).hex()


def _checksum(body: bytes, mark: str, number: int) -> str:
    return f"{mark}{zlib.crc32(body, zlib.crc32(f'{mark}{number}'.encode())):08x}"


def with_checksum(data: bytes, mark: str, number: int) -> bytes:
    body = data[:-1]
    return body + _ENDING % _checksum(body, mark, number).encode()


def _unindented(data: bytes) -> bytes:
    try:
        return msgspec.json.format(data, indent=-1) if data[-1:] != b"}" else data
    except msgspec.DecodeError:
        return data


def mark_in(data: bytes, checksum: object, number: int) -> str:
    """The mark of the session that stored it. Raises `Edited` if the checksum does not hold."""
    if type(checksum) is str and checksum.isascii():
        mark = checksum[:8]
        if _checksum(_unindented(data)[:-_ENDING_SIZE], mark, number) == checksum:
            return mark
        # An editor may have saved the same values in another encoding, or with other escapes.
        if _checksum(dumps(loads(data))[:-_ENDING_SIZE], mark, number) == checksum:
            return mark
    raise Edited("it does not match its checksum")
