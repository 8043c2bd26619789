"""Whether the process that is streaming a reply, or driving a run, is still there."""

import contextlib
import functools
import os
import sys
import time

from turnkeep._model.origin import Recorder

BEAT_SECONDS = 5
_GIVE_UP_SECONDS = 30


def now() -> int:
    """In milliseconds, as OpenCode counts time."""
    return time.time_ns() // 1_000_000


@functools.cache
def this_host() -> str:
    """A host's name is not enough: containers can share one and yet have separate process ids."""
    import socket

    names = [socket.gethostname()]
    with contextlib.suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot:
        names += [boot.read()[:8], os.readlink("/proc/self/ns/pid")]
    return " ".join(names)


def this_recorder() -> Recorder:
    return Recorder(this_host(), os.getpid(), now())


def is_alive(recorder: Recorder) -> bool:
    """On the same machine a death shows at once. From another, it shows when the heartbeat stops."""
    return now() - recorder.beat <= _GIVE_UP_SECONDS * 1000 and may_exist(recorder.host, recorder.pid)


def may_exist(host: str, pid: int) -> bool:
    """False only for a process on this machine that is known to be gone."""
    if sys.platform == "win32" or host != this_host() or pid <= 0:
        return True
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    # A killed process stays in the table until its parent has waited for it.
    with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as status:
        return not status.read().rpartition(b") ")[2].startswith(b"Z")
    return True
