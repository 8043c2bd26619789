"""Who drives a session. This is part of its version, so a commit that was drawn up under a lease which has
since passed to another cannot be made.
"""

import os
from collections.abc import Callable
from typing import Annotated

import msgspec
from msgspec import Struct

from turnkeep._engine.liveness import may_exist, now, this_host

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]

# The tokens of the holders in this process. With them, a run that could not end itself shows as dead at
# once, and so does one of an earlier process that had this one's number, as in a restarted container.
HELD_HERE: set[str] = set()


class Holder(Struct, frozen=True, array_like=True):
    token: str
    host: str
    pid: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
    # In milliseconds.
    until: int
    # The ids of the parts whose tools it is running.
    calls: tuple[str, ...] = ()

    def is_alive(self, exists: Callable[[str, int], bool] = may_exist) -> bool:
        if now() > self.until:
            return False
        if self.pid == os.getpid() and self.host == this_host():
            return self.token in HELD_HERE
        return exists(self.host, self.pid)


class RunState(Struct, frozen=True, omit_defaults=True):
    """The state of a session's latest run."""

    # The number of its first event, and how many events the session has.
    first: Count = 0
    events: Count = 0
    # None once it has been ended.
    holder: Holder | None = None
    stopping: bool = False
    # The number of the last reply that a run stored, and whether that is still arriving.
    reply: Count = 0
    streaming: bool = False
    # The holders of ended runs, whose tools go on.
    workers: tuple[Holder, ...] = ()

    @property
    def is_live(self) -> bool:
        return self.is_live_if(may_exist)

    def is_live_if(self, exists: Callable[[str, int], bool]) -> bool:
        return self.holder is not None and self.holder.is_alive(exists)

    @property
    def has_died(self) -> bool:
        return self.holder is not None and not self.holder.is_alive()

    def is_at_work_on(self, part_id: str) -> bool:
        return any(one and part_id in one.calls and one.is_alive() for one in (self.holder, *self.workers))


NO_RUN = RunState()
_decode = msgspec.json.Decoder(RunState).decode


def decode_run(data: bytes) -> RunState:
    """It holds nothing of the conversation, so one that cannot be read is taken for none."""
    try:
        return _decode(data) if data else NO_RUN
    except (msgspec.DecodeError, UnicodeError):
        return NO_RUN
