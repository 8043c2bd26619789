"""Checking what `configure` and `Store.session` are given."""

import enum
import re
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._errors import InvalidInput
from turnkeep._model.setup import system_messages
from turnkeep._model.values import describe, expect_count, expect_text, freeze
from turnkeep._providers.tool_definitions import take_tools


class Unset(enum.Enum):
    """Tells a setting that is left alone from one that is cleared with None."""

    UNSET = enum.auto()


UNSET = Unset.UNSET


def expect_owner(owner: object) -> str:
    if not re.fullmatch(r"[^\x00\ud800-\udfff]{1,500}", name := expect_text(owner, "owner")):
        raise InvalidInput("owner must be 1 to 500 characters of well-formed text")
    return name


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
    """Checks the settings now, and returns the change that makes them."""
    header, setup = (
        {name: check(given[name]) for name, check in checks.items() if given.get(name, UNSET) is not UNSET}
        for checks in (_HEADER, _SETUP)
    )
    if "system_prompt" in setup:
        setup["system"] = setup.pop("system_prompt")

    def configure(change: Change) -> None:
        change.configure(**header, setup=replace(change.header.setup, **setup))

    return configure
