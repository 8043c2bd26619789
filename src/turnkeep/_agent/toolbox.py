"""A run's tools by their names, and which of their calls need approval."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from turnkeep._agent.parameters import Function, Parameters, layers_of
from turnkeep._agent.tool import Predicate, Tool, awaits, expect_function, parameters_of
from turnkeep._errors import InvalidInput
from turnkeep._log import logger
from turnkeep._model.arguments import describe
from turnkeep._model.parts import ToolCall
from turnkeep._model.values import FrozenDict, freeze

# The `stacklevel` at which a warning points at the caller of `run`.
_CALLER = 5


class Callee(NamedTuple):
    """What the loop needs of a tool, be that a `Tool` or a plain function."""

    parameters: Parameters
    is_async: bool
    needs_approval: bool | Predicate = False
    safe_to_repeat: bool = False
    timeout: float | None = None


class Toolbox:
    def __init__(self, tools: object, needs_approval: Any, safe_to_repeat: object) -> None:
        self.callees: dict[str, Callee] = {}
        self.definitions: tuple[FrozenDict, ...] = ()
        for name, function in _named(tools):
            self._add(name, function)
        self._predicate: Predicate | None = None
        if callable(needs_approval):
            expect_function(
                needs_approval, "needs_approval", "call", otherwise="a list of names of tools, or "
            )
            self._predicate, needs_approval = needs_approval, None
        self._guarded = _names("needs_approval", needs_approval)
        self._safe = _names("safe_to_repeat", safe_to_repeat)
        self._expect_no_typo()
        self._warn_of_unknown_names()

    def _add(self, name: str, function: Function) -> None:
        if name in self.callees:
            raise InvalidInput(f"two tools are called {name!r}; give one another name with turnkeep.tool")
        if not any(isinstance(layer, Tool) for layer in layers_of(function)):
            self.callees[name] = Callee(Parameters(function), awaits(function))
            return
        typed = function if isinstance(function, Tool) else Tool(function, name=name)
        settings = typed.needs_approval, typed.safe_to_repeat, typed.timeout
        self.callees[name] = Callee(parameters_of(typed), awaits(typed), *settings)
        self.definitions += (freeze(typed.definition | {"name": name}),)

    def _expect_no_typo(self) -> None:
        for unknown in sorted(self._guarded - self.callees.keys()):
            for name, callee in self.callees.items():
                if (
                    name not in self._guarded
                    and callee.needs_approval is not True
                    and _is_slip(unknown, name)
                ):
                    raise InvalidInput(
                        f"needs_approval names {unknown!r}, which is no tool, and {name!r} would run "
                        "unapproved; correct the name"
                    )

    def _warn_of_unknown_names(self) -> None:
        for option, names in (("needs_approval", self._guarded), ("safe_to_repeat", self._safe)):
            for name in sorted(names - self.callees.keys()):
                warnings.warn(f"{option} names {name!r}, which is not one of the tools", stacklevel=_CALLER)

    def is_safe_to_repeat(self, name: str) -> bool:
        return name in self._safe or (name in self.callees and self.callees[name].safe_to_repeat)

    def is_guarded(self, name: str) -> bool:
        """Whether every call of this name is held. It need not be a tool, as the application may answer."""
        return name in self._guarded

    def needs_approval(self, call: ToolCall) -> bool:
        try:
            rules = self.is_guarded(call.name), self.callees[call.name].needs_approval, self._predicate
            return any(rule(call) if callable(rule) else rule for rule in rules)
        except Exception:
            logger().exception("needs_approval failed on a call of the tool %r, which is held", call.name)
            return True


def _named(tools: Any) -> list[tuple[str, Function]]:
    if isinstance(tools, Mapping):
        if wrong := [name for name, function in tools.items() if not callable(function)]:
            raise InvalidInput(f"the tool {wrong[0]!r} is {describe(tools[wrong[0]])}, not a function")
        return list(tools.items())
    listed: list[Any] = list(tools) if isinstance(tools, Iterable) else [] if tools is None else [None]
    if not all(map(callable, listed)):
        raise InvalidInput(
            "the tools are a list of typed functions, or a dict of names to functions; "
            "definitions go to the session, or to tools="
        )
    return [(one.name, one) for one in (one if isinstance(one, Tool) else Tool(one) for one in listed)]


def _names(option: str, value: Any) -> frozenset[str]:
    is_list = isinstance(value, Collection) and not isinstance(value, str)
    if value is not None and not (is_list and all(isinstance(one, str) for one in value)):
        raise InvalidInput(f"{option} takes a list of names of tools")
    return frozenset(value or ())


def _is_slip(typed: str, meant: str) -> bool:
    """Whether one character has been added, dropped or changed, or two neighbours have changed places."""
    same = next((at for at, pair in enumerate(zip(typed, meant, strict=False)) if pair[0] != pair[1]), None)
    if same is None:
        return abs(len(typed) - len(meant)) == 1
    typed, meant = typed[same:], meant[same:]
    return meant in (typed[1:], meant[0] + typed, meant[0] + typed[1:], typed[1::-1] + typed[2:])
