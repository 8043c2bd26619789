"""The one way that a session is read or changed: lock, catch up, apply, commit."""

import contextlib
import functools
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import TypeVar

from turnkeep._engine.change import Change
from turnkeep._engine.commit import Commit
from turnkeep._engine.lifetime import Lifetime
from turnkeep._engine.liveness import is_alive
from turnkeep._engine.records import Doubt, Moved, Record
from turnkeep._engine.run_state import decode_run
from turnkeep._engine.stored_form import STRICT, Tolerance, damaged
from turnkeep._engine.tree import Tree
from turnkeep._errors import Damaged, NotFound, StoreUnavailable, TurnkeepError
from turnkeep._model import attachments, header
from turnkeep._model.header import StoredHeader
from turnkeep._model.messages import ABORTED, with_info
from turnkeep._stores.contract import Changes, Cursor, Log
from turnkeep._stores.timed_lock import TimedLock

T = TypeVar("T")


class Engine:
    """`scope` is the one owner whose session this may be, if there is such a limit.

    A function that is given a tree or a change may run more than once, and must have no other effect.
    """

    def __init__(
        self,
        log: Log,
        session_id: str,
        lifetime: Lifetime,
        scope: str | None = None,
        tolerance: Tolerance = STRICT,
    ) -> None:
        self.log, self.id, self.lifetime, self.scope = log, session_id, lifetime, scope
        self.tolerance = tolerance
        self.lock = self._new_lock()
        self._tree: Tree | None = None
        self._created, self._is_trusted = 0, False
        _engines.add(self)

    def _new_lock(self) -> TimedLock:
        return TimedLock(threading.RLock(), self.lifetime.timeout, f"this handle on session {self.id!r}")

    def forked(self) -> None:
        """In a forked child, a thread that was in the middle of a call is gone, and never lets go."""
        if not self.lock.is_free():
            self.lock, self._tree, self._is_trusted = self._new_lock(), None, False
            self.log.forked()

    def not_found(self) -> NotFound:
        return NotFound(
            f"there is no session {self.id!r} in this store; `turnkeep list` shows those there are"
        )

    def read(self, look: Callable[[Tree], T]) -> T:
        with self.lock:
            if self._is_trusted and self._tree is not None:
                with contextlib.suppress(Doubt, Moved, Damaged):
                    return look(self._tree)
            try:
                return self._with_tree(look)
            except (Moved, Damaged):
                # A file that seems lost may just have been redacted, so damage too gets a second look.
                with self.log.steady():
                    return self._with_tree(look)

    def exists(self) -> bool:
        try:
            return self.read(lambda tree: True)
        except NotFound:
            return False

    @contextlib.contextmanager
    def as_last_read(self) -> Iterator[None]:
        """Reads in here do not ask the store for news. Use it only straight after a read that did."""
        with self.lock:
            self._is_trusted = True
            try:
                yield
            finally:
                self._is_trusted = False

    def draft(self, draw_up: Callable[[Change], T]) -> tuple[T, Commit] | None:
        """A commit on what the handle last saw, for a caller who holds the lock. None if it must look first.

        Usually no one else has written, and the commit's own check of the version proves it.
        """
        self.lifetime.expect_open()
        if (tree := self._tree) is None or not all(_is_arriving(tree, one) for one in tree.streaming):
            return None
        try:
            result, commit = _prepare(draw_up, tree)
        except TurnkeepError as error:
            if isinstance(error, StoreUnavailable) and not isinstance(error, Moved):
                raise
            return None
        return None if commit is None else (result, commit)

    def write(self, draw_up: Callable[[Change], T]) -> T:
        with self.lock:
            if draft := self.draft(draw_up):
                result, first = draft
                if self.adopt(first, self.log.commit(first.tree.cursor, first.batch)):
                    return result
            for _ in range(3):
                # SQL commits only when the lock is let go, so the tree must wait until then.
                with self.log.exclusive():
                    result, commit = self._with_tree(functools.partial(_prepare, draw_up))
                    if commit is None:
                        return result
                    cursor = self.log.commit(commit.tree.cursor, commit.batch)
                if self.adopt(commit, cursor):
                    return result
            raise Moved(self.log)

    def create(self, draw_up: Callable[[Change], object]) -> bool:
        """Makes the session, with all that `draw_up` puts in it, in one commit. False if it exists."""
        with self.lock:
            self.lifetime.expect_open()
            change = Change(Tree(self.log, self.id))
            change.configure(created=time.time_ns() // 1000, owner=self.scope)
            draw_up(change)
            commit = Commit(change)
            return self.adopt(commit, self.log.commit(None, commit.batch))

    def would_change(self, draw_up: Callable[[Change], object]) -> bool:
        """Tries a change without committing it, which needs no right to write."""

        def look(tree: Tree) -> bool:
            draw_up(change := Change(tree))
            return bool(change)

        return self.read(look)

    def scrub(self, clean: Callable[[bytes], bytes] = bytes) -> None:
        """Drops what has been overwritten, and cleans what a repair has set aside. `erase` must follow."""

        def digests(tree: Tree) -> set[str]:
            files = (file for one in tree.all_numbers() for file in attachments.files_in(tree.peek(one)))
            return {digest for file in files if (digest := attachments.digest_in(file.url))}

        with self.lock, self.log.exclusive():
            self.log.scrub(clean, self._with_tree(digests))

    def adopt(self, commit: Commit, cursor: Cursor | None) -> bool:
        """Applies a commit to the handle's copy, and returns whether the store had made it."""
        if cursor is None:
            return False
        # If an interrupt lands in here, the half-changed tree is gone and the next call reads afresh.
        tree, self._tree = commit.tree, None
        commit.apply(cursor)
        self._created = tree.header.created
        self._tree = tree if self.scope in (None, tree.header.owner) else None
        # A follower in this process has a reply's text before it is stored.
        if not commit.batch.only_appends:
            self.lifetime.watcher.committed(self.id, tree.at, tree.run)
        return True

    def _with_tree(self, look: Callable[[Tree], T]) -> T:
        try:
            return look(self._caught_up(doubting=self.tolerance is not STRICT))
        except Doubt:
            return look(self._caught_up(doubting=True))

    def _caught_up(self, doubting: bool) -> Tree:
        """If `doubting`, it reads every record and goes by those alone."""
        if (tree := self._catch_up(None if doubting else self._tree, doubting)) is None:
            raise self.not_found()
        for number in tree.streaming:
            info = tree.peek(number).info
            if info.origin.recorder and not (info.error or _is_arriving(tree, number)):
                tree.show(number, lambda message: with_info(message, error=ABORTED))
        return tree

    def _catch_up(self, tree: Tree | None, doubting: bool) -> Tree | None:
        changes = self._read_log(tree and tree.cursor, doubting)
        if tree is not None and changes is not None and changes.cursor == tree.cursor and not changes.whole:
            return tree
        self._tree = None
        if changes is None:
            return None
        if tree is None or changes.whole:
            tree = Tree(self.log, self.id, self.tolerance)
        if changes.header is not None:
            if tree.exists and not tree.indexed:
                # Another process may have indexed it.
                return self._catch_up(None, False)
            if (stored := self._header_in(changes.header)) is None:
                return None
            tree.header = stored.header
            _take_outline(tree, stored, changes, doubting)
        if not tree.indexed and not tree.exists:
            if not doubting and len(changes.rows) != changes.records:
                return self._catch_up(None, True)
            changes = changes._replace(records=len(changes.rows), length=sum(row[1] for row in changes.rows))
        arrived = {number: Record(current, data) for number, current, data in changes.rows}
        tree.run = decode_run(changes.run)
        tree.forget(arrived)
        tree.take(changes.cursor, changes, arrived)
        tree.grow(changes.chunks)
        self._tree, self._created = tree, tree.header.created
        return tree

    def _read_log(self, since: Cursor | None, everything: bool) -> Changes | None:
        try:
            return self.log.read(since, everything)
        except Damaged:
            # Damage is reported only to the session's owner.
            found = None if self.scope is None else self.log.survey()[0]
            if self.scope is None or (found and header.owner_in(found.header or b"") == self.scope):
                raise
            return None

    def _header_in(self, data: bytes) -> StoredHeader | None:
        """None if the session is another owner's, or is not the one that this handle opened."""
        try:
            stored = header.decode(data, self.log.place(None), self.tolerance.edits)
        except ValueError as error:
            if self.scope not in (None, header.owner_in(data)):
                return None
            raise damaged(self.log.place(None), error) from None
        # The id may have passed to a new session, which this handle never opened.
        ours = self.scope in (None, stored.header.owner) and self._created in (0, stored.header.created)
        return stored if ours else None


def _prepare(draw_up: Callable[[Change], T], tree: Tree) -> tuple[T, Commit | None]:
    result = draw_up(change := Change(tree))
    return result, Commit(change) if change else None


def _is_arriving(tree: Tree, number: int) -> bool:
    """Whether whoever is streaming a reply is still there."""
    info, run = tree.peek(number).info, tree.run
    if info.error is not None or info.origin.recorder is None:
        return False
    return run.is_live if run.streaming and run.reply == number else is_alive(info.origin.recorder)


def _take_outline(tree: Tree, stored: StoredHeader, changes: Changes, doubting: bool) -> None:
    outline, form = stored.outline, tree.form
    form.mark, form.renamed = stored.mark, stored.id != tree.id
    if outline is not None:
        form.unchecked = outline.unchecked
    has_keys = outline is not None and (changes.keys is None or changes.keys >= outline.keys)
    if outline is not None and has_keys and changes.indexed and not doubting:
        tree.indexed, tree.outline = True, outline
    elif tree.indexed:
        raise tree.records.doubt()


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()


def _after_fork() -> None:
    for engine in _engines:
        engine.forked()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
