"""A session's index: lines of one width, each a key and a record's number in hexadecimal.

The first line says how many of the others are in order. Later ones are appended, and merged in now and then.
An entry is only a hint, so one that a failed commit left behind does no harm.
"""

import bisect
import contextlib
import os
from collections.abc import Iterable, Sequence
from typing import BinaryIO

from turnkeep._stores import disk
from turnkeep._stores.contract import Key
from turnkeep._stores.files.folder import Folder

_LINE = b"%016x %015x\n"
_WIDTH = len(_LINE % (0, 0))
_LEAST_UNSORTED = 1024


def count(folder: Folder) -> int:
    try:
        return max(os.path.getsize(folder.index) // _WIDTH - 1, 0)
    except FileNotFoundError:
        return 0


def keys(folder: Folder) -> list[Key]:
    """The keys that `look_up` is sure to find. If the ordered lines are out of order, it may miss those."""
    lines = _lines(disk.read_if_there(folder.index) or b"")
    end = 1 + _sorted_by(lines[:1])
    return _parsed(lines[1:] if lines[1:end] == sorted(lines[1:end]) else lines[end:])


def look_up(folder: Folder, key: int) -> list[int]:
    wanted = b"%016x " % key
    with contextlib.suppress(FileNotFoundError), open(folder.index, "rb", buffering=0) as file:

        def start_of(line: int) -> bytes:
            file.seek(line * _WIDTH)
            return file.read(len(wanted))

        in_order = range(1 + min(_sorted_in(file), count(folder)))
        first = bisect.bisect_left(in_order, wanted, 1, key=start_of)
        end = bisect.bisect_right(in_order, wanted, first, key=start_of)
        file.seek(first * _WIDTH)
        lines = _lines(file.read((end - first) * _WIDTH))
        file.seek(len(in_order) * _WIDTH)
        if wanted in (later := file.read()):
            lines += [line for line in _lines(later) if line.startswith(wanted)]
        return [number for _, number in _parsed(lines)]
    return []


def add(folder: Folder, entries: Sequence[Key]) -> None:
    if not (total := count(folder)):
        return _rewrite(folder, holding(entries))
    with open(folder.index, "r+b", buffering=0) as file:
        if total + len(entries) - _sorted_in(file) <= max(_LEAST_UNSORTED, total // 32):
            # This writes over half a line, if a crash left one.
            file.seek((total + 1) * _WIDTH)
            disk.write_all(file.fileno(), b"".join(_LINE % entry for entry in entries))
            return disk.flush(file.fileno()) if folder.sync else None
    _rewrite(folder, _merged(disk.read(folder.index), entries))


def _merged(data: bytes, entries: Sequence[Key]) -> bytes:
    """The ordered lines stay in runs, as an object for each would take far more memory."""
    ordered = range(
        _WIDTH, min((1 + _sorted_by([data[:_WIDTH]])) * _WIDTH, len(data) - len(data) % _WIDTH), _WIDTH
    )
    others = sorted([*_lines(data[ordered.stop :]), *(_LINE % entry for entry in entries)])
    runs, start = [_LINE % (0, len(ordered) + len(others))], _WIDTH
    for line in others:
        end = _WIDTH * (1 + bisect.bisect(ordered, line, key=lambda at: data[at : at + _WIDTH]))
        runs += [data[start:end], line]
        start = max(start, end)
    return b"".join([*runs, data[start : ordered.stop]])


def holding(entries: Sequence[Key]) -> bytes:
    """The whole of an index that has those entries."""
    lines = sorted(_LINE % entry for entry in entries)
    return _LINE % (0, len(lines)) + b"".join(lines)


def _rewrite(folder: Folder, data: bytes) -> None:
    folder.put(folder.index, data)
    if folder.sync:
        disk.flush_folder(folder.path)


def _sorted_in(file: BinaryIO) -> int:
    return _sorted_by(_lines(file.read(_WIDTH)))


def _sorted_by(first_line: list[bytes]) -> int:
    return next((max(number, 0) for _, number in _parsed(first_line)), 0)


def _lines(data: bytes) -> list[bytes]:
    return [data[at : at + _WIDTH] for at in range(0, len(data) - _WIDTH + 1, _WIDTH)]


def _parsed(lines: Iterable[bytes]) -> list[Key]:
    """A power cut may leave zeros in place of the lines of a commit that was never made."""
    found = []
    for line in lines:
        with contextlib.suppress(ValueError):
            found.append((int(line[:16], 16), int(line[16:], 16)))
    return found
