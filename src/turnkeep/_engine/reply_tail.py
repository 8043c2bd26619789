"""Reading on in a reply that a run is streaming, from its chunks alone, while nothing else happens."""

from collections import deque

from turnkeep._engine.chunks import read_chunks
from turnkeep._engine.run_state import decode_run
from turnkeep._engine.tree import Tree
from turnkeep._stores.contract import Appended


class ReplyTail:
    """The text that a reply gains after a tree was read. The watcher adds it, and a follower takes it."""

    def __init__(self, tree: Tree, number: int) -> None:
        self.since, self.at, self.run = tree.cursor, tree.at, tree.run
        self._form, self._number, self._reply = tree.form, number, tree.peek(number)
        self._next_chunk = tree.next_chunk(number)
        # Each piece with its kind. None if the follower has a quicker way to them.
        self.text: deque[tuple[str, str]] | None = deque()

    def read_on(self, found: Appended) -> bool:
        """False if these are not simply more of its text, so that the session must be read."""
        run, chunks = self.run if found.run is None else decode_run(found.run), found.chunks
        if run.events != self.run.events or any(number != self._number for number, _ in chunks):
            return False
        if (text := self.text) is not None and chunks:
            try:
                appended = [data for _, data in chunks]
                steps, _ = read_chunks(self._form, self._number, self._reply, appended, self._next_chunk)
            except ValueError:
                return False
            text.extend([(kind, piece) for step in steps for _, kind, piece in step.growth])
        self.since, self.run, self._next_chunk = found.cursor, run, self._next_chunk + len(chunks)
        return True
