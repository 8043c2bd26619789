"""The lock on a session's folder, which keeps other threads and processes out during a commit."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator

from turnkeep._errors import TimedOut
from turnkeep._stores import disk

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
def locked(folder: str, timeout: float) -> Iterator[None]:
    """Holds a folder against other threads and processes. The system lets go if this one dies.

    Locking the folder itself needs no file, so reading writes nothing.
    """
    if sys.platform == "win32" or not disk.OPENS_FOLDERS:
        import filelock

        if not os.path.isdir(folder):
            raise FolderGone(folder)
        try:
            with filelock.FileLock(os.path.join(folder, LOCK_FILE), timeout, mode=0o600):
                yield
        except filelock.Timeout:
            raise _timed_out(folder, timeout) from None
        return
    began = time.monotonic()
    while True:
        try:
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            break
        try:
            _locks.add(descriptor)
            while not _try_lock(descriptor):
                if (waited := time.monotonic() - began) > timeout:
                    raise _timed_out(folder, timeout)
                time.sleep(min(0.0002 + waited / 50, 0.02))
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


def _try_lock(descriptor: int) -> bool:
    """A flock that waits cannot be given a limit."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _timed_out(folder: str, timeout: float) -> TimedOut:
    return TimedOut(
        f"{folder}: another program keeps it locked, and has done for {timeout:g} seconds; "
        "see whether one is stopped, and try again"
    )


class FolderGone(Exception):
    """There is no folder to lock."""


def _is_at(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except FileNotFoundError:
        return False
