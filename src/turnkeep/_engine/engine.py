"""The one way that a session is read or changed: lock, catch up, apply, commit."""

import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._engine.liveness import is_alive
from turnkeep._engine.progress import Progress
from turnkeep._engine.tree import Tree
from turnkeep._errors import Damaged, InvalidInput, NotFound, StoreUnavailable, TurnkeepError
from turnkeep._model import codec, header
from turnkeep._model.header import FORMAT_VERSION
from turnkeep._model.messages import ABORTED, Message, with_info, with_origin
from turnkeep._model.values import dumps
from turnkeep._stores.contract import Batch, Changes, Cursor, Head, Log, Put

MAX_MESSAGE_BYTES = 128 << 20

T = TypeVar("T")


def damaged(place: str, error: Exception) -> Damaged:
    return Damaged(
        f"{place} is damaged ({error}); `turnkeep verify --repair` sets it aside and keeps the rest"
    )


def _decoded_if_sound(data: bytes) -> Message | bytes:
    """Damage is reported later, once it is known whose session this is."""
    try:
        return codec.decode(data)
    except ValueError:
        return data


class Engine:
    """`scope` is the one owner whose session this may be, if there is such a limit."""

    def __init__(self, log: Log, session_id: str, scope: str | None = None) -> None:
        self.log, self.id, self.scope = log, session_id, scope
        self.lock = threading.RLock()
        self._tree: Tree | None = None
        self._created = 0
        _engines.add(self)

    def forked(self) -> None:
        """In a forked child, a thread that was in the middle of a call is gone, and never lets go."""
        if self.lock.acquire(blocking=False):
            self.lock.release()
        else:
            self.lock, self._tree = threading.RLock(), None
            self.log.forked()

    def not_found(self) -> NotFound:
        return NotFound(
            f"there is no session {self.id!r} in this store; `turnkeep list` shows those there are"
        )

    def read(self, look: Callable[[Tree], T]) -> T:
        with self.lock:
            return look(self._caught_up())

    def exists(self) -> bool:
        with self.lock:
            return self._catch_up() is not None

    def write(self, draw_up: Callable[[Change], T]) -> T:
        """`draw_up` may run twice, and must have no effect but on the change."""
        with self.lock:
            # Usually no one else has written, and the commit's own check of the version proves it.
            if self._tree is not None and not self._tree.streaming:
                change = Change(self._tree)
                try:
                    result = draw_up(change)
                except TurnkeepError:
                    pass
                else:
                    if change and self._commit(change):
                        return result
            for _ in range(3):
                # SQL commits only when the lock is let go, so the tree must wait until then.
                with self.log.exclusive():
                    change = Change(self._caught_up())
                    result = draw_up(change)
                    if not change:
                        return result
                    self._settle_streams(change)
                    batch = self._batch(change)
                    cursor = self.log.commit(change.tree.cursor, batch)
                if cursor is not None:
                    self._apply(change, batch, cursor)
                    return result
            raise StoreUnavailable(f"{self.log.place(None)}: another program keeps changing this session")

    def create(self, draw_up: Callable[[Change], object]) -> bool:
        """Makes the session, with all that `draw_up` puts in it, in one commit. False if it exists."""
        with self.lock:
            change = Change(Tree(self.id))
            change.configure(created=time.time_ns() // 1000, owner=self.scope)
            draw_up(change)
            return self._commit(change)

    def would_change(self, draw_up: Callable[[Change], object]) -> bool:
        """Asking takes no right to write."""
        with self.lock:
            draw_up(change := Change(self._caught_up()))
            return bool(change)

    def scrub(self, clean: Callable[[bytes], bytes] = bytes) -> None:
        """Removes every trace of what has been overwritten, and cleans what a repair has set aside."""
        with self.lock:
            self.log.scrub(clean)

    def _commit(self, change: Change) -> bool:
        batch = self._batch(change)
        if (cursor := self.log.commit(change.tree.cursor, batch)) is not None:
            self._apply(change, batch, cursor)
        return cursor is not None

    def _batch(self, change: Change) -> Batch:
        tree, head = change.tree, None
        at = change.at or max(time.time_ns() // 1000, tree.at + 1)
        if change.header.version != FORMAT_VERSION:
            change.header = replace(change.header, version=FORMAT_VERSION)
        if change.header is not tree.header:
            head = Head(header.encode(change.header, self.id, at), change.header.title, change.header.owner)
        puts, records = [], tree.record_count
        for number, message in change.puts.items():
            data, new = codec.encode(message), not tree.holds(number)
            if len(data) > MAX_MESSAGE_BYTES:
                raise InvalidInput(
                    f"a message of {len(data) >> 20} MiB is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB; "
                    "keep so large a thing in a file, and send its name"
                )
            puts.append(Put(number, change.is_current(number), data, message.info.id, message.info.role, new))
            records += new
        chunks = [(number, dumps(progress)) for number, progress in change.chunks]
        settled = [number for number in tree.streaming if number in change.puts]
        length = change.kept + len(change.added)
        return Batch(at, change.last_number, records, length, head, puts, change.moves(), chunks, settled)

    def _apply(self, change: Change, batch: Batch, cursor: Cursor) -> None:
        # If an interrupt lands in here, the half-changed tree is gone and the next call reads afresh.
        tree, self._tree = change.tree, None
        changed = {put.number: put.current for put in batch.puts} | dict(batch.moves)
        tree.header, tree.at, tree.last_number = change.header, batch.at, batch.last_number
        tree.take([(number, current, change.get(number)) for number, current in sorted(changed.items())])
        if change.chunks:
            tree.grow(change.chunks)
        tree.cursor, self._created = cursor, tree.header.created
        self._tree = tree if self.scope in (None, tree.header.owner) else None

    def _caught_up(self) -> Tree:
        if (tree := self._catch_up()) is None:
            raise self.not_found()
        for number in list(tree.streaming):
            message = tree.message(number)
            if (
                message.info.error is None
                and (recorder := message.info.origin.recorder)
                and not is_alive(recorder)
            ):
                tree.show(number, with_info(message, error=ABORTED))
        return tree

    def _catch_up(self) -> Tree | None:
        tree = self._tree
        try:
            changes = self.log.read(tree and tree.cursor, _decoded_if_sound)
        except Damaged:
            if self.scope is None or self._is_in_scope(self.log.survey()[0]):
                raise
            changes = None
        if tree is not None and changes is not None and changes.cursor == tree.cursor and not changes.whole:
            return tree
        self._tree = None
        if changes is None:
            return None
        if tree is None or changes.whole:
            tree = Tree(self.id)
        if changes.header is not None:
            try:
                tree.header = header.decode(changes.header, self.log.place(None))
            except ValueError as error:
                if self.scope is not None:
                    return None
                raise damaged(self.log.place(None), error) from None
        # The id may have passed to a new session, which this handle never opened.
        if self.scope not in (None, tree.header.owner) or self._created not in (0, tree.header.created):
            return None
        self._take(tree, changes)
        self._tree, self._created = tree, tree.header.created
        return tree

    def _is_in_scope(self, found: Changes | None) -> bool:
        return found is not None and header.owner_in(found.header or b"") == self.scope

    def _take(self, tree: Tree, changes: Changes) -> None:
        number, streamed = 0, False
        rows: list[tuple[int, bool, Message]] = []
        chunks = []
        try:
            for number, current, data in changes.rows:
                rows.append((number, current, data if type(data) is Message else codec.decode(data)))
            streamed = True
            for number, data in changes.chunks:
                chunks.append((number, Progress.decode(data)))
        except ValueError as error:
            raise damaged(self.log.place(number, streamed), error) from None
        tree.take(rows)
        tree.grow(chunks)
        tree.cursor, tree.at, tree.last_number = changes.cursor, changes.at, changes.last_number

    @staticmethod
    def _settle_streams(change: Change) -> None:
        """Writes out whole a streamed reply whose recorder has died, or that is changing branch."""
        growing = {number for number, _ in change.chunks}
        for number in change.tree.streaming - growing:
            message = change.get(number)
            if message.info.error is not None:
                change.puts[number] = with_origin(message, recorder=None)
            elif change.is_current(number) != (change.tree.position(number) is not None):
                change.puts[number] = message


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()


def _after_fork() -> None:
    for engine in _engines:
        engine.forked()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
