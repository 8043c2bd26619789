"""The session that an import goes into: its id, its parent, and the error if the id is taken."""

import contextlib
import hashlib
from collections.abc import Callable

from turnkeep._engine.catalogue import Catalogue
from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._engine.tree import Tree
from turnkeep._errors import Conflict, InvalidInput, NotFound
from turnkeep._model.ids import expect_session_id
from turnkeep._model.values import dumps


def digest_of(value: object) -> str:
    return hashlib.blake2b(dumps(value), digest_size=10).hexdigest()


def session_id_for(name: str) -> str:
    """The program's own id, where that can be one of ours."""
    with contextlib.suppress(InvalidInput):
        return expect_session_id(name)
    return f"ses_{digest_of(name)}"


def holds(engine: Engine, test: Callable[[Tree], bool]) -> bool:
    return engine.exists() and engine.read(test)


def taken(session_id: str, why: str = "exists with other content") -> Conflict:
    return Conflict(f"session {session_id!r} {why}; import under another id")


def link_to_parent(catalogue: Catalogue, change: Change, parent: str | None) -> None:
    """A session becomes a child only if the parent is in this store and has the same owner."""
    if parent is None or parent in (change.tree.id, *catalogue.descendants(change.tree.id, None)):
        return
    with contextlib.suppress(NotFound):
        owner = catalogue.engine(parent).read(lambda tree: tree.header.owner)
        if owner == change.header.owner or (change.header.owner is None and not change.tree.exists):
            change.configure(parent=parent, owner=owner)
