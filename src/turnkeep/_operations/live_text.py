"""More of the reply that a follower is in, without a read of the session."""

from collections import Counter
from collections.abc import Iterable

from turnkeep._operations.follow import Follower
from turnkeep._operations.record import Recording
from turnkeep.events import Event


class LiveText:
    """`lengths` are how much text and reasoning there is before the first piece."""

    def __init__(self, follower: Follower, lengths: dict[str, int] | None = None) -> None:
        self._follower, self._lengths, self._taken = follower, Counter(lengths), 0

    def events(self, pieces: Iterable[tuple[str, str]]) -> list[Event]:
        found = []
        for kind, text in pieces:
            found += self._follower.delta(kind, self._lengths[kind], text)
            self._lengths[kind] += len(text)
        return found

    def new_in(self, recording: Recording) -> list[tuple[str, str]]:
        fresh = recording.growth[self._taken :]
        self._taken += len(fresh)
        return [(piece.kind, piece.text) for piece in fresh]
