"""Setting a session's system prompt, tools, title and the like."""

import contextlib
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from turnkeep._engine.catalogue import Catalogue
from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._errors import InvalidInput, NotFound
from turnkeep._model.arguments import expect_count, expect_text
from turnkeep._model.ids import expect_owner
from turnkeep._model.setup import system_messages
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
        expect_may_change_owner(catalogue, engine, owner)
        # The children go first, so that a call that was cut short can be repeated.
        _hand_over_children(catalogue, engine.id, engine.read(lambda tree: tree.header.owner), owner)
    write_settings(catalogue, engine, make_settings)


def write_settings(catalogue: Catalogue, engine: Engine, make_settings: Callable[[Change], None]) -> None:
    """If they give the session a new owner, its children get that owner too."""

    def draw_up(change: Change) -> tuple[str | None, str | None]:
        make_settings(change)
        return change.tree.header.owner, change.header.owner

    _hand_over_children(catalogue, engine.id, *engine.write(draw_up))


def expect_may_change_owner(catalogue: Catalogue, engine: Engine, owner: str | None) -> None:
    """A child changes owner only with its parent, unless it was copied here without its parent."""
    before, parent = engine.read(lambda tree: (tree.header.owner, tree.header.parent))
    if owner == before or parent is None:
        return
    if catalogue.owner_of(parent) == before and catalogue.engine(parent).exists():
        raise InvalidInput(f"session {engine.id!r} has the owner of its parent; hand over {parent!r}")


def _hand_over_children(catalogue: Catalogue, parent: str, before: str | None, owner: str | None) -> None:
    for child in reversed(catalogue.descendants(parent, before)) if owner != before else ():
        with contextlib.suppress(NotFound):
            catalogue.unscoped().engine(child).write(configuring(owner=owner))
