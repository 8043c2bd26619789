"""A run's events for its own caller. They are a follower's, but text comes as soon as it arrives."""

import dataclasses
from collections.abc import Iterator

from msgspec.structs import replace

from turnkeep._agent.lease import Lease
from turnkeep._operations.follow import Follower
from turnkeep._operations.live_text import LiveText
from turnkeep._operations.record import Recording
from turnkeep.events import Event, RunFinished


class Listener:
    def __init__(self, lease: Lease) -> None:
        self._lease, self._follower = lease, Follower(lease.engine, lease.cursor)
        self._recording: Recording | None = None
        self._text = LiveText(self._follower)

    def arrived(self) -> list[Event] | None:
        """What has streamed in, without a look at the store. None if the store has to be asked."""
        recording = self._lease.recording
        if recording is None or recording is not self._recording or not self._follower.is_in_reply:
            return None
        return self._text.events(self._text.new_in(recording))

    def news(self) -> Iterator[Event]:
        over = self._lease.over
        if not self._lease.is_taken:
            yield RunFinished(str(self._lease.cursor), over.result())
            return
        if (recording := self._lease.recording) is not self._recording:
            self._recording, self._text = recording, LiveText(self._follower)
        for event in self._follower.news():
            if isinstance(event, RunFinished) and event.outcome.output is not None and not over.exception():
                event = replace(
                    event, outcome=dataclasses.replace(event.outcome, output=over.result().output)
                )
            yield event
        yield from self.arrived() or ()
