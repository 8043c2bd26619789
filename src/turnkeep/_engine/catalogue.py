"""A store's sessions: an engine for each, and what can be asked of them all without opening any."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from turnkeep._engine.engine import Engine
from turnkeep._engine.lifetime import Lifetime
from turnkeep._engine.run_state import decode_run
from turnkeep._engine.stored_form import STRICT, Tolerance
from turnkeep._errors import InvalidInput, StoreUnavailable
from turnkeep._model import codec, header
from turnkeep._model.arguments import expect_timeout
from turnkeep._model.header import Header
from turnkeep._model.ids import expect_owner, expect_session_id
from turnkeep._model.messages import Message
from turnkeep._stores.contract import Backend, Entry, Options
from turnkeep._stores.targets import folder_path, open_backend
from turnkeep._stores.without_index import page


class Listed(NamedTuple):
    id: str
    header: Header
    # When it last changed, in microseconds.
    at: int
    length: int
    problem: str | None = None


class Found(NamedTuple):
    session_id: str
    # Its large files are only references.
    message: Message
    current: bool


class Catalogue:
    """`scope` is the one owner whose sessions these are, if there is such a limit."""

    def __init__(self, backend: Backend, lifetime: Lifetime, scope: str | None = None) -> None:
        self._backend, self._lifetime, self.scope = backend, lifetime, scope

    def scoped(self, owner: str) -> "Catalogue":
        return Catalogue(self._backend, self._lifetime, self.owner(expect_owner(owner)))

    def unscoped(self) -> "Catalogue":
        return Catalogue(self._backend, self._lifetime)

    def owner(self, named: str | None) -> str | None:
        """The owner to filter by: the one that a caller named, or else the scope."""
        if self.scope is not None and named not in (None, self.scope):
            raise InvalidInput("this store is scoped to one owner, and cannot name another")
        return self.scope if named is None else expect_owner(named)

    def engine(self, session_id: str, tolerance: Tolerance = STRICT) -> Engine:
        log = self._backend.log(expect_session_id(session_id))
        return Engine(log, session_id, self._lifetime, self.scope, tolerance)

    def folder_of(self, session_id: str) -> str | None:
        return self._backend.folder_of(session_id)

    def listed(
        self, owner: str | None, after: tuple[int, str] | None, limit: int | None, parent: str | None = None
    ) -> list[Listed]:
        """Newest first, from just past the time and id in `after`."""
        return [_listed(entry) for entry in self._backend.entries(owner, after, limit, parent)]

    def interrupted(
        self, owner: str | None, after: tuple[int, str] | None, limit: int | None, parent: str | None = None
    ) -> list[Listed]:
        """As `listed`, of those whose run has died."""
        held = (one for one in self._backend.held(owner) if parent in (None, one.parent))
        dead = {(one.id, one.run) for one in held if decode_run(one.run).has_died}
        # A run may have ended, and its holder gone, just after the first look.
        died = (one for one in self._backend.held(owner) if (one.id, one.run) in dead) if dead else ()
        return list(map(_listed, page(died, owner, after, limit)))

    def owner_of(self, session_id: str) -> str | None:
        """The SQL stores have it in a column of its own, where it outlives a damaged header."""
        entry = self._backend.entry(session_id)
        return entry and entry.owner

    def parent_of(self, session_id: str) -> str | None:
        entry = self._backend.entry(session_id)
        return entry and entry.parent

    def descendants(self, session_id: str, owner: str | None) -> list[str]:
        """Each before its own children. One with another owner is of an earlier session with that id."""
        return self._descendants(session_id, lambda child: child.owner == owner)

    def dependants(self, session_id: str, owner: str | None) -> list[str]:
        """The descendants that are deleted with it."""
        return self._descendants(session_id, functools.partial(_may_belong_to, owner))

    def _descendants(self, session_id: str, wanted: Callable[[Entry], bool]) -> list[str]:
        found = [session_id]
        seen = {session_id}
        for parent in found:
            entries = self._backend.entries(None, None, None, parent)
            children = [one.id for one in entries if wanted(one) and one.id not in seen]
            found += children
            seen.update(children)
        return found[1:]

    def find(self, words: list[str], owner: str | None, limit: int) -> Iterator[Found]:
        for session_id, (_, current, data) in self._backend.find(words, owner, limit):
            yield Found(session_id, codec.decode(data)[0], bool(current))

    def delete(self, session_id: str) -> bool:
        """With its descendants. False if there is no such session. `erase` finishes the work."""
        self._lifetime.expect_open()
        entry = self._backend.entry(expect_session_id(session_id))
        if entry is not None and self.scope in (None, entry.owner):
            # The children go first, so that a call that was cut short can be repeated.
            self._delete_descendants(entry)
        return bool(self._delete_family(session_id, lambda entry: True))

    def delete_older(self, cutoff: int) -> list[str]:
        self._lifetime.expect_open()
        # A session that cannot be read may well be in use, so its age is not guessed.
        old = [one.id for one in self._backend.entries(self.scope, (cutoff, ""), None) if not one.problem]
        return [gone for one in old for gone in self._delete_family(one, lambda entry: entry.at < cutoff)]

    def _delete_family(self, session_id: str, wanted: Callable[[Entry], bool]) -> list[str]:
        seen: list[Entry] = []

        def is_wanted(entry: Entry) -> bool:
            seen.append(entry)
            return self.scope in (None, entry.owner) and wanted(entry)

        if not self._delete(session_id, is_wanted):
            return []
        return [session_id, *self._delete_descendants(seen[-1])]

    def _delete_descendants(self, parent: Entry) -> list[str]:
        youngest_first = reversed(self.dependants(parent.id, parent.owner))
        return [
            one
            for one in youngest_first
            if self._delete(one, functools.partial(_may_belong_to, parent.owner))
        ]

    def _delete(self, session_id: str, wanted: Callable[[Entry], bool]) -> bool:
        self._lifetime.recall(session_id)
        return self._backend.delete(session_id, wanted)

    def erase(self) -> None:
        """Removes from the store's files whatever any delete or redaction has left there."""
        self._lifetime.expect_open()
        self._backend.erase()

    def close(self) -> None:
        with contextlib.suppress(StoreUnavailable):
            self._lifetime.recall()
        self._lifetime.closed = True
        self._backend.close()


def open_catalogue(
    target: str | os.PathLike[str], sync: bool, timeout: float = Options().timeout
) -> Catalogue:
    backend = open_backend(target, Options(sync, expect_timeout(timeout)))
    return Catalogue(backend, Lifetime(timeout, backend))


def open_folder(folder: str | os.PathLike[str], session_id: str) -> tuple[Engine, str]:
    """A session in a folder of its own, which need be in no store, and that folder's whole path."""
    from turnkeep._stores.files.log import FileLog

    path, options = folder_path(folder), Options()
    return Engine(FileLog(path, options), expect_session_id(session_id), Lifetime(options.timeout)), path


def _may_belong_to(owner: str | None, child: Entry) -> bool:
    """In a folder, a damaged header takes the owner with it, be it the parent's or the child's."""
    return owner in (None, child.owner) or (child.owner is None and _listed(child).problem is not None)


def _listed(entry: Entry) -> Listed:
    """One damaged header must not hide the other sessions."""
    try:
        stored = header.decode(entry.header, "its header").header
        return Listed(entry.id, stored, entry.at, entry.length, entry.problem)
    except (ValueError, StoreUnavailable) as error:
        problem = str(error) if isinstance(error, StoreUnavailable) else f"its header is damaged ({error})"
        return Listed(entry.id, Header(owner=entry.owner), entry.at, entry.length, problem)
