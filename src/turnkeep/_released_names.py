"""A pickle names each class by its module. This keeps the pickles of version 0.1.0 loading."""

import importlib
import sys
from types import ModuleType
from typing import Any

from turnkeep._model.codec import origin_from
from turnkeep._model.origin import Origin
from turnkeep._model.values import thaw

# Each module that is gone, and those that now hold what it held.
_MOVED: dict[str, tuple[str, ...]] = {
    "_conversation": ("_api.conversation", "_model.state"),
    "_model.message": ("_model.messages", "_model.origin"),
    "_formats": (),
    "_formats.profiles": ("_providers.profiles",),
    "_formats.repairs": ("_wire.rules",),
    "_formats.requests": ("_render.request",),
    "_sessions": (),
    "_sessions.branching": ("_operations.branch",),
    "_sessions.catalogue": ("_operations.list_sessions", "_operations.search"),
    "_sessions.aio": ("_api.async_twins",),
    "_sessions.message_store": ("_api.message_store",),
    "_sessions.session": ("_api.session",),
    "_sessions.store": ("_api.store",),
    "_read": ("_api.read",),
    "_loop": ("_model.outcome", "_agent.api"),
}


def _flat_origin(extra: object = None, **fields: Any) -> Origin:
    """In 0.1.0 an `Origin` had all its fields side by side, as the stored format still has them."""
    return origin_from(thaw(fields))


class _MovedModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        old = self.__name__.removeprefix("turnkeep.")
        if (old, name) == ("_model.message", "Origin"):
            return _flat_origin
        for new in () if name.startswith("_") else _MOVED[old]:
            if hasattr(module := importlib.import_module(f"turnkeep.{new}"), name):
                return getattr(module, name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")


def install() -> None:
    for old in _MOVED:
        sys.modules.setdefault(f"turnkeep.{old}", _MovedModule(f"turnkeep.{old}"))
