"""Setting a session's system prompt, tools, title and the like, as it is opened or later."""

import contextlib
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from turnkeep._engine.catalogue import Catalogue
from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._errors import Conflict, InvalidInput, NotFound
from turnkeep._model.ids import expect_owner, expect_session_id, new_session_id
from turnkeep._model.setup import system_messages
from turnkeep._model.values import expect_count, expect_text
from turnkeep._operations.annotate import expect_metadata
from turnkeep._providers.tool_definitions import take_tools

_HEADER: dict[str, Callable[[Any], Any]] = {
    "title": lambda title: None if title is None else expect_text(title, "title"),
    "owner": lambda owner: None if owner is None else expect_owner(owner),
    "metadata": expect_metadata,
}
_SETUP: dict[str, Callable[[Any], Any]] = {
    "system_prompt": system_messages,
    "tools": take_tools,
    "max_rounds": lambda rounds: expect_count(rounds, "max_rounds"),
    "result_limit": lambda limit: None if limit is None else expect_count(limit, "result_limit", 1),
}


def configuring(**given: object) -> Callable[[Change], None]:
    """Checks the settings now, and returns the change that makes them. `...` leaves one alone."""
    header, setup = (
        {name: check(given[name]) for name, check in checks.items() if given.get(name, ...) is not ...}
        for checks in (_HEADER, _SETUP)
    )
    if "system_prompt" in setup:
        setup["system"] = setup.pop("system_prompt")

    def make_settings(change: Change) -> None:
        change.configure(**header, setup=replace(change.header.setup, **setup))

    return make_settings


def configure(catalogue: Catalogue, engine: Engine, **given: object) -> None:
    if engine.scope is not None and given.get("owner", ...) not in (..., engine.scope):
        raise InvalidInput("a store that is scoped to one owner cannot give a session to another")
    make_settings = configuring(**given)
    if isinstance(owner := given.get("owner", ...), str | None):
        _expect_free_to_pass(catalogue, engine, owner)
        # The children go first, so that a call that was cut short can be repeated.
        _hand_over_children(catalogue, engine.id, engine.read(lambda tree: tree.header.owner), owner)
    _reconfigure(catalogue, engine, make_settings)


def _reconfigure(catalogue: Catalogue, engine: Engine, make_settings: Callable[[Change], None]) -> None:
    def draw_up(change: Change) -> tuple[str | None, str | None]:
        make_settings(change)
        return change.tree.header.owner, change.header.owner

    _hand_over_children(catalogue, engine.id, *engine.write(draw_up))


def _expect_free_to_pass(catalogue: Catalogue, engine: Engine, owner: str | None) -> None:
    """A child changes owner only with its parent, unless it was copied here without that."""
    before, parent = engine.read(lambda tree: (tree.header.owner, tree.header.parent))
    if owner == before or parent is None:
        return
    if catalogue.owner_of(parent) == before and catalogue.engine(parent).exists():
        raise InvalidInput(f"session {engine.id!r} has the owner of its parent; hand over {parent!r}")


def _hand_over_children(catalogue: Catalogue, parent: str, before: str | None, owner: str | None) -> None:
    for child in reversed(catalogue.descendants(parent, before)) if owner != before else ():
        with contextlib.suppress(NotFound):
            catalogue.unscoped().engine(child).write(configuring(owner=owner))


def open_session(
    catalogue: Catalogue,
    session_id: str | None,
    create: bool,
    owner: str | None,
    parent: str | None = None,
    **given: object,
) -> Engine:
    """Here None leaves a setting alone."""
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
            _expect_free_to_pass(catalogue, engine, owner)
        _reconfigure(catalogue, engine, reconfigure)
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
