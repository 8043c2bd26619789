"""Counts what passes between the engine and a store, so that a test of cost needs no clock."""

import collections
import contextlib
import threading
from unittest import mock

from turnkeep._api.store import catalogue_of


def size_of(value):
    if isinstance(value, bytes):
        return len(value)
    if isinstance(value, dict):
        return size_of(list(value.values()))
    return sum(map(size_of, value)) if isinstance(value, list | tuple) else 0


class MeteredLog:
    def __init__(self, log, counts):
        self._log, self._counts = log, counts

    def __getattr__(self, name):
        return getattr(self._log, name)

    def _handed_over(self, found, **counts):
        # How often a run looks for a stop depends on the clock.
        if threading.current_thread().name != "turnkeep-lease":
            self._counts.update(counts, asked=1, bytes_read=size_of(found))
        return found

    def read(self, *arguments):
        changes = self._log.read(*arguments)
        self._handed_over(changes and changes[1:], messages=len(changes.rows) if changes else 0)
        return changes

    def fetch(self, *arguments):
        return self._handed_over(rows := self._log.fetch(*arguments), messages=len(rows or ()))

    def look_up(self, key):
        return self._handed_over(numbers := self._log.look_up(key), entries=len(numbers))

    def keys(self):
        return self._handed_over(keys := self._log.keys(), entries=len(keys))

    def spending(self):
        return self._handed_over(lines := self._log.spending(), entries=len(lines or ()))

    def attachment(self, digest):
        return self._handed_over(self._log.attachment(digest), attachments=1)

    def commit(self, since, batch):
        self._counts.update(messages_written=len(batch.puts), bytes_written=size_of(batch))
        return self._log.commit(since, batch)


@contextlib.contextmanager
def metered(store):
    """Yields the counts for the handles that are opened within it."""
    backend, counts = catalogue_of(store)._backend, collections.Counter()
    plain = backend.log
    with mock.patch.object(backend, "log", lambda session_id: MeteredLog(plain(session_id), counts)):
        yield counts
