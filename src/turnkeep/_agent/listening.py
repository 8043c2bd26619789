"""A run's events for its own caller. They are a follower's, but text comes as soon as it arrives."""

import dataclasses
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from turnkeep._agent.lease import Lease
from turnkeep._operations.follow import Follower
from turnkeep._operations.record import Recording
from turnkeep.events import Event, RunFinished


class Listener:
    def __init__(self, lease: Lease) -> None:
        self._lease, self._follower = lease, Follower(lease.engine, lease.cursor)
        self._recording: Recording | None = None
        # How many pieces of that recording have been passed, and how many characters of each kind.
        self._pieces = 0
        self._lengths: Counter[str] = Counter()

    def arrived(self) -> list[Event] | None:
        """What has streamed in, without a look at the store. None if the store has to be asked."""
        recording = self._lease.recording
        if recording is None or recording is not self._recording or not self._follower.is_in_reply:
            return None
        found = []
        for _, kind, text in recording.growth[self._pieces :]:
            found += self._follower.delta(kind, self._lengths[kind], text)
            self._pieces += 1
            self._lengths[kind] += len(text)
        return found

    def news(self) -> Iterator[Event]:
        over = self._lease.over
        if not self._lease.is_taken:
            yield RunFinished(str(self._lease.cursor), over.result())
            return
        if (recording := self._lease.recording) is not self._recording:
            self._recording, self._pieces, self._lengths = recording, 0, Counter()
        for event in self._follower.news():
            if isinstance(event, RunFinished) and event.outcome.output is not None and not over.exception():
                event = replace(
                    event, outcome=dataclasses.replace(event.outcome, output=over.result().output)
                )
            yield event
        yield from self.arrived() or ()
