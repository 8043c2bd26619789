"""A store's sessions: an engine for each, and what can be asked of them all without opening any."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from turnkeep._engine.engine import Engine
from turnkeep._errors import InvalidInput, StoreUnavailable
from turnkeep._model import codec, header
from turnkeep._model.header import Header
from turnkeep._model.ids import expect_owner, expect_session_id
from turnkeep._model.messages import Message
from turnkeep._stores.contract import Backend, Entry
from turnkeep._stores.targets import folder_path, open_backend


class Listed(NamedTuple):
    id: str
    header: Header
    # When it last changed, in microseconds.
    at: int
    length: int
    problem: str | None = None


class Found(NamedTuple):
    session_id: str
    message: Message
    current: bool


class Catalogue:
    """`scope` is the one owner whose sessions these are, if there is such a limit."""

    def __init__(self, backend: Backend, scope: str | None = None) -> None:
        self._backend, self.scope = backend, scope

    def scoped(self, owner: str) -> "Catalogue":
        return Catalogue(self._backend, self.owner(expect_owner(owner)))

    def unscoped(self) -> "Catalogue":
        return Catalogue(self._backend)

    def owner(self, named: str | None) -> str | None:
        """Whom a caller means, who may have named an owner."""
        if self.scope is not None and named not in (None, self.scope):
            raise InvalidInput("this store is scoped to one owner, and cannot name another")
        return self.scope if named is None else expect_owner(named)

    def engine(self, session_id: str) -> Engine:
        return Engine(self._backend.log(expect_session_id(session_id)), session_id, self.scope)

    def folder_of(self, session_id: str) -> str | None:
        return self._backend.folder_of(session_id)

    def listed(self, owner: str | None, after: tuple[int, str] | None, limit: int | None) -> list[Listed]:
        """Newest first, from just past the time and id in `after`."""
        return [_listed(entry) for entry in self._backend.entries(owner, after, limit)]

    def owner_of(self, session_id: str) -> str | None:
        """The SQL stores have it in a column of its own, where it outlives a damaged header."""
        entries = self._backend.entries(self.scope, None, None)
        return next((entry.owner for entry in entries if entry.id == session_id), None)

    def find(self, words: list[str], owner: str | None, limit: int) -> Iterator[Found]:
        for session_id, (_, current, data) in self._backend.find(words, owner, limit):
            yield Found(session_id, codec.decode(data), bool(current))

    def delete(self, session_id: str) -> None:
        engine = self.engine(session_id)
        if not self._delete([session_id], lambda entry: True):
            raise engine.not_found()

    def delete_older(self, cutoff: int) -> list[str]:
        # A session that cannot be read may well be in use, so its age is not guessed.
        old = [one.id for one in self._backend.entries(self.scope, (cutoff, ""), None) if not one.problem]
        return self._delete(old, lambda entry: entry.at < cutoff)

    def _delete(self, session_ids: Sequence[str], wanted: Callable[[Entry], bool]) -> list[str]:
        return self._backend.delete(session_ids, lambda one: self.scope in (None, one.owner) and wanted(one))

    def close(self) -> None:
        self._backend.close()


def open_catalogue(target: str | os.PathLike[str], sync: bool) -> Catalogue:
    return Catalogue(open_backend(target, sync))


def open_folder(folder: str | os.PathLike[str], session_id: str) -> tuple[Engine, str]:
    """A session in a folder of its own, which need be in no store, and that folder's whole path."""
    from turnkeep._stores.files.log import FileLog

    path = folder_path(folder)
    return Engine(FileLog(path, True), expect_session_id(session_id)), path


def _listed(entry: Entry) -> Listed:
    """One damaged header must not hide the other sessions."""
    try:
        return Listed(
            entry.id, header.decode(entry.header, "its header"), entry.at, entry.length, entry.problem
        )
    except (ValueError, StoreUnavailable) as error:
        problem = str(error) if isinstance(error, StoreUnavailable) else f"its header is damaged ({error})"
        return Listed(entry.id, Header(owner=entry.owner), entry.at, entry.length, problem)
