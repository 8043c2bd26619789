"""The lock on a session's folder, which keeps other threads and processes out during a commit."""

import contextlib
import os
import sys
from collections.abc import Iterator

from turnkeep._stores.files import disk

if sys.platform != "win32":
    import fcntl

LOCK_FILE = ".lock"

# The descriptors that hold or await a folder's lock.
_locks: set[int] = set()


def _drop_inherited_locks() -> None:
    """A child that kept them would hold its parent's locks after the parent had been killed."""
    while _locks:
        os.close(_locks.pop())


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_drop_inherited_locks)


@contextlib.contextmanager
def locked(folder: str) -> Iterator[None]:
    """Holds a folder against other threads and processes. The system lets go if this one dies.

    Locking the folder itself needs no file, so reading writes nothing.
    """
    if sys.platform == "win32" or not disk.OPENS_FOLDERS:
        import filelock

        if not os.path.isdir(folder):
            raise FolderGone(folder)
        with filelock.FileLock(os.path.join(folder, LOCK_FILE), mode=0o600):
            yield
        return
    while True:
        try:
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            break
        try:
            _locks.add(descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            # The folder may have been deleted, and even made again, during the wait.
            if _is_at(descriptor, folder):
                yield
                return
        finally:
            # Closing is not enough if a forked child has inherited the descriptor.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            _locks.discard(descriptor)
            os.close(descriptor)
    raise FolderGone(folder)


class FolderGone(Exception):
    """There is no folder to lock."""


def _is_at(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except FileNotFoundError:
        return False
