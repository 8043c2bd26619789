"""Opening a session with the settings that it should have, and creating it if it is not there."""

from collections.abc import Callable

from turnkeep._engine.catalogue import Catalogue
from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._errors import Conflict, NotFound
from turnkeep._model.ids import expect_session_id, new_session_id
from turnkeep._operations.configure import configuring, expect_may_change_owner, write_settings


def open_session(
    catalogue: Catalogue,
    session_id: str | None,
    create: bool,
    owner: str | None,
    parent: str | None,
    **given: object,
) -> Engine:
    """A setting that is None is left alone."""
    given["owner"] = catalogue.owner(owner)
    make_settings = configuring(**{name: value for name, value in given.items() if value is not None})
    engine = catalogue.engine(new_session_id() if session_id is None else session_id)
    parent = None if parent is None else expect_session_id(parent)

    def reconfigure(change: Change) -> None:
        if owner is not None and change.header.owner not in (None, owner):
            raise Conflict(f"session {engine.id!r} has another owner; configure(owner=...) hands it over")
        if parent not in (None, change.header.parent):
            raise Conflict(f"session {engine.id!r} exists, and is no child of {parent!r}; choose another id")
        make_settings(change)

    # Opening with the settings that it already has must not need the right to write.
    try:
        changes = engine.would_change(reconfigure)
    except NotFound:
        if not create:
            raise
        if parent is None:
            created = engine.create(make_settings)
        else:
            created = _create_child(catalogue, engine, catalogue.engine(parent), make_settings)
        changes = not created and engine.would_change(reconfigure)
    if changes:
        if owner is not None:
            expect_may_change_owner(catalogue, engine, owner)
        write_settings(catalogue, engine, reconfigure)
    return engine


def _create_child(
    catalogue: Catalogue, engine: Engine, parent: Engine, make_settings: Callable[[Change], None]
) -> bool:
    owner = parent.read(lambda tree: tree.header.owner)

    def fill(change: Change) -> None:
        make_settings(change)
        if change.header.owner not in (None, owner):
            raise Conflict(f"a child has the owner of its parent, and session {parent.id!r} has another")
        change.configure(owner=owner, parent=parent.id)

    if not engine.create(fill):
        return False
    # The parent may have been deleted or handed over meanwhile, too early to take this child with it.
    try:
        latest = parent.read(lambda tree: tree.header.owner)
    except NotFound:
        catalogue.delete(engine.id)
        raise
    if latest != owner:
        engine.write(configuring(owner=latest))
    return True
