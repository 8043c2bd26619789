"""A function's parameters: which are the model's to set, and how a call's JSON becomes their values."""

import contextlib
import functools
import inspect
import sys
import typing
from collections.abc import Callable, Collection, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from turnkeep._agent.tool_context import ToolContext
from turnkeep._wire.fields import Json

Function = Callable[..., Any]


class BadArguments(Exception):
    """Its message is for the model."""


class Arguments(NamedTuple):
    values: dict[str, Any]
    # The same values in their JSON form, which is what a `needs_approval` predicate sees.
    shown: Json


def layers_of(function: Function) -> Iterator[Any]:
    """The function, and whatever it wraps, from the outside in."""
    layer: Any = function
    # A proxy may answer to `__wrapped__` at every depth, so the walk needs a limit.
    for _ in range(32):
        yield layer
        inner = layer.func if isinstance(layer, functools.partial) else getattr(layer, "__wrapped__", None)
        if (layer := inner) is None:
            return


def innermost(function: Function) -> Any:
    return list(layers_of(function))[-1]


def is_async(function: Function) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


class Parameters:
    """The parameters of a function that gets the model's arguments as they are, without validation."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self.bound = {
            name for one in layers_of(function) if isinstance(one, functools.partial) for name in one.keywords
        }
        try:
            found = list(inspect.signature(function).parameters.values())
        except (ValueError, TypeError):
            found = []
        self.all = [one for one in found if one.name not in self.bound]
        self.contexts = [one.name for one in self.all if self._is_context(one)]

    def type_of(self, parameter: inspect.Parameter) -> Any:
        """Resolves this annotation alone, as the others may name types that only a type checker imports."""
        if parameter.annotation is parameter.empty:
            return Any
        inner = innermost(self._function)
        module = sys.modules.get(getattr(inner, "__module__", ""))
        names = getattr(inner, "__globals__", None) or (vars(module) if module else {})
        holder = SimpleNamespace(__annotations__={"it": parameter.annotation})
        return typing.get_type_hints(holder, names, include_extras=True)["it"]

    def _is_context(self, parameter: inspect.Parameter) -> bool:
        if parameter.annotation is parameter.empty:
            return False
        with contextlib.suppress(Exception):
            return _names_context(self.type_of(parameter))
        return ToolContext.__name__ in str(parameter.annotation)

    def check(self, arguments: Json, declared: Callable[[], Collection[str]]) -> Arguments:
        """`declared` gives the names in the schema that the model was shown."""
        bound = self.bound.intersection(arguments)
        hidden = (bound and bound.difference(declared())) | set(self.contexts).intersection(arguments)
        if hidden:
            raise BadArguments(f"{', '.join(sorted(hidden))}: there is no such argument; leave it out")
        return Arguments(arguments, arguments)

    def call(self, values: dict[str, Any], context: ToolContext[Any]) -> Any:
        named = values | dict.fromkeys(self.contexts, context)
        first = [
            named.pop(one.name) for one in self.all if one.kind is one.POSITIONAL_ONLY and one.name in named
        ]
        return self._function(*first, **named)


def _names_context(hint: object) -> bool:
    origin = typing.get_origin(hint) or hint
    is_it = isinstance(origin, type) and issubclass(origin, ToolContext)
    return is_it or any(map(_names_context, typing.get_args(hint)))
