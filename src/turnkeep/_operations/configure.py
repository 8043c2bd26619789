"""Setting a session's system prompt, tools, title and the like, as it is opened or later."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from turnkeep._engine.catalogue import Catalogue
from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._errors import Conflict, InvalidInput
from turnkeep._model.ids import expect_owner, new_session_id
from turnkeep._model.setup import system_messages
from turnkeep._model.values import describe, expect_count, expect_text, freeze
from turnkeep._providers.tool_definitions import take_tools


def _metadata(value: object) -> Any:
    if value is not None and not isinstance(value, Mapping):
        raise InvalidInput(f"metadata must be a dict, not {describe(value)}")
    return freeze(value or {})


_HEADER: dict[str, Callable[[Any], Any]] = {
    "title": lambda title: None if title is None else expect_text(title, "title"),
    "owner": lambda owner: None if owner is None else expect_owner(owner),
    "metadata": _metadata,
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


def configure(engine: Engine, **given: object) -> None:
    if engine.scope is not None and given.get("owner", ...) not in (..., engine.scope):
        raise InvalidInput("a store that is scoped to one owner cannot give a session to another")
    engine.write(configuring(**given))


def open_session(
    catalogue: Catalogue, session_id: str | None, create: bool, owner: str | None, **given: object
) -> Engine:
    """Here None leaves a setting alone."""
    given["owner"] = catalogue.owner(owner)
    make_settings = configuring(**{name: value for name, value in given.items() if value is not None})
    engine = catalogue.engine(new_session_id() if session_id is None else session_id)

    def reconfigure(change: Change) -> None:
        if owner is not None and change.header.owner not in (None, owner):
            raise Conflict(f"session {engine.id!r} has another owner; configure(owner=...) hands it over")
        make_settings(change)

    created = not engine.exists() and create and engine.create(make_settings)
    # Opening with the settings that it already has must not need the right to write.
    if not created and engine.would_change(reconfigure):
        engine.write(reconfigure)
    return engine
