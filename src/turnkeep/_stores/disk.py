"""Private files and flushes, on each operating system."""

import contextlib
import errno
import os
import sys
from collections.abc import Iterable

from turnkeep._errors import StoreUnavailable

if sys.platform != "win32":
    import fcntl

BINARY = getattr(os, "O_BINARY", 0)
# A larger buffer, once shrunk to fit, leaves gaps in the heap.
_FIRST_READ = 4096
_MANY = 1000
# Windows cannot open a folder, so it can neither flush one nor lock it.
OPENS_FOLDERS = sys.platform != "win32"


def unavailable(error: OSError, place: str) -> StoreUnavailable:
    name = error.filename if isinstance(error.filename, str) and ".staged" not in error.filename else place
    return StoreUnavailable(f"{name}: {error.strerror or error}; check its permissions and the free space")


def make_folder(path: str, sync: bool) -> None:
    """Unlike `os.makedirs`, it makes the parents private too."""
    if not os.path.isdir(path):
        parent = os.path.dirname(path)
        if parent != path and not os.path.lexists(parent):
            make_folder(parent, sync)
        try:
            os.mkdir(path, 0o700)
        except FileExistsError:
            if not os.path.isdir(path):
                raise
        if sync:
            flush_folder(parent)


def flush(descriptor: int) -> None:
    if sys.platform == "darwin":
        # There, fsync stops at the drive's cache. But some file systems, such as SMB, can do no better.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY):
                raise
    os.fsync(descriptor)


def flush_folder(path: str) -> None:
    if OPENS_FOLDERS:
        flush_file(path)


def flush_file(path: str) -> None:
    # Windows flushes only what is open for writing.
    descriptor = os.open(path, os.O_RDONLY if OPENS_FOLDERS else os.O_RDWR)
    try:
        flush(descriptor)
    finally:
        os.close(descriptor)


def write_all(descriptor: int, data: bytes) -> None:
    written = os.write(descriptor, data)
    while written < len(data):
        written += os.write(descriptor, data[written:])


def write(path: str, data: bytes, sync: bool, mode: int = os.O_TRUNC) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | BINARY | mode, 0o600)
    try:
        write_all(descriptor, data)
        if sync:
            flush(descriptor)
    finally:
        os.close(descriptor)


def write_each(folder: str, files: Iterable[tuple[str, bytes]], count: int, sync: bool) -> None:
    """`count` is how many there are. Linux can flush a great many in one go, in a tenth of the time."""
    if count < _MANY or not sync or sys.platform != "linux":
        for path, data in files:
            write(path, data, sync)
        return
    # syncfs reports only the errors since its descriptor was opened, so that comes first.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        write_each(folder, files, count, False)
        flush_file_system(descriptor)
    finally:
        os.close(descriptor)


def flush_file_system(descriptor: int) -> None:
    import ctypes

    if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
        raise OSError(number := ctypes.get_errno(), os.strerror(number))


def read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY | BINARY)
    try:
        # Only at its end does a regular file give less than was asked for.
        if len(first := os.read(descriptor, _FIRST_READ)) < _FIRST_READ:
            return first
        pieces = [first]
        while pieces[-1]:
            pieces.append(os.read(descriptor, _FIRST_READ << min(2 * len(pieces), 12)))
        return b"".join(pieces)
    finally:
        os.close(descriptor)


def read_if_there(path: str) -> bytes | None:
    try:
        return read(path)
    except FileNotFoundError:
        return None


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
