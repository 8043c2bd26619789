"""A typed function as a tool."""

import copy
import functools
import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any, Generic, ParamSpec, TypeVar, overload

from turnkeep._agent.parameters import Function, Parameters, innermost, is_async, layers_of
from turnkeep._errors import InvalidInput
from turnkeep._model.arguments import describe, expect_text, expect_timeout
from turnkeep._model.parts import ToolCall

P = ParamSpec("P")
R = TypeVar("R")
Predicate = Callable[[ToolCall], object]


class Tool(Generic[P, R]):
    """A function together with the options that say how a run treats it.

    `tool` makes one, and the constructor takes the same arguments as `tool`. Calling it calls the function.
    """

    name: str
    """The name by which the model calls the tool."""
    needs_approval: bool | Predicate
    """Whether its calls are held for approval, or a function that decides that for each `ToolCall`."""
    safe_to_repeat: bool
    """Whether a run calls it again if a crash left a call running."""
    timeout: float | None
    """How many seconds a run waits for it, or None for no limit."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        name: str | None = None,
        description: str | None = None,
        needs_approval: bool | Predicate = False,
        safe_to_repeat: bool = False,
        timeout: float | None = None,
    ) -> None:
        if not callable(function):
            raise InvalidInput(f"a tool is a function, not {describe(function)}; a name goes in name=")
        if not isinstance(needs_approval, bool):
            expect_function(needs_approval, "needs_approval", "call", otherwise="True, False or ")
        if not isinstance(safe_to_repeat, bool):
            raise InvalidInput("a tool's safe_to_repeat is True or False")
        inner = next((one for one in layers_of(function) if isinstance(one, Tool)), None)
        own_name = inner.name if inner else getattr(innermost(function), "__name__", "")
        self.name = own_name if name is None else expect_text(name, "name")
        if not self.name or self.name == "<lambda>":
            raise InvalidInput("this tool has no name; write turnkeep.tool(function, name=...)")
        self._function = function
        self._description = None if description is None else expect_text(description, "description")
        self.needs_approval, self.safe_to_repeat = needs_approval, safe_to_repeat
        self.timeout = None if timeout is None else expect_timeout(timeout)
        self._schema: dict[str, Any] | None = None
        if inner is not None:
            self._take_after(inner)
        functools.update_wrapper(self, function, updated=())

    def _take_after(self, inner: "Tool[Any, Any]") -> None:
        """Binding an argument of a tool, or decorating it, must not take its guard away."""
        self.needs_approval = self.needs_approval or inner.needs_approval
        self.safe_to_repeat = self.safe_to_repeat or inner.safe_to_repeat
        self.timeout, self._schema = self.timeout or inner.timeout, inner._schema
        self._description = self._description or inner._description

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def __get__(self, instance: object, owner: object = None) -> "Tool[..., R]":
        """A method that is a tool stays one when it is bound."""
        if instance is None or not inspect.isfunction(self._function):
            return self
        bound = copy.copy(self)
        bound._function = MethodType(self._function, instance)
        vars(bound).pop("_declared", None)
        functools.update_wrapper(bound, bound._function, updated=())
        return bound

    def __repr__(self) -> str:
        return f"<Tool {self.name!r}>"

    @property
    def definition(self) -> dict[str, Any]:
        """The tool's name, description and schema, as a dict for the `tools=` of a session or a request."""
        _, description, schema = self._declared
        described = {"description": description} if description else {}
        return {"name": self.name, **described, "input_schema": copy.deepcopy(schema)}

    @functools.cached_property
    def _declared(self) -> tuple[Parameters, str | None, dict[str, Any]]:
        """Built on first use, as the function's annotations may name a class that is defined after it."""
        if self._schema is not None:
            given = Parameters(self._function)
            return given, self._description, _without(self._schema, given.bound)
        from turnkeep._agent.validation import TypedParameters, documentation_of

        typed, description = TypedParameters(self._function, self.name), self._description
        if description is None:
            description = (documentation_of(self._function).description or "").strip()
        return typed, description, typed.schema


def _without(schema: dict[str, Any], names: set[str]) -> dict[str, Any]:
    if not names:
        return schema
    properties = {name: one for name, one in schema.get("properties", {}).items() if name not in names}
    required = [name for name in schema.get("required", ()) if name not in names]
    return schema | {"properties": properties, "required": required}


@overload
def tool(
    function: Callable[P, R],
    *,
    name: str | None = None,
    description: str | None = None,
    needs_approval: bool | Predicate = False,
    safe_to_repeat: bool = False,
    timeout: float | None = None,
) -> Tool[P, R]: ...
@overload
def tool(
    function: None = None,
    *,
    name: str | None = None,
    description: str | None = None,
    needs_approval: bool | Predicate = False,
    safe_to_repeat: bool = False,
    timeout: float | None = None,
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(
    function: Function | None = None,
    *,
    name: str | None = None,
    description: str | None = None,
    needs_approval: bool | Predicate = False,
    safe_to_repeat: bool = False,
    timeout: float | None = None,
) -> object:
    """Makes a `Tool` from a typed function, to give it options.

    Use it as a decorator, with or without arguments. The schema comes from the function's signature, and the
    descriptions come from its docstring. A parameter may have any type that pydantic knows. A run validates
    and converts each call's arguments first; if they do not fit, the function is not called and the model is
    told what to correct.

    Args:
        function: A function or a method, sync or async. Leave it out to get a decorator.
        name: The name that the model sees. The default is the function's.
        description: The description that the model sees. The default is the function's docstring.
        needs_approval: True to hold every call until `Session.approve` or `Session.deny`, or a function that
            takes a `ToolCall` and returns whether to hold it. That function sees the arguments after
            validation, with their defaults.
        safe_to_repeat: Whether to call the function again if a crash left a call running.
        timeout: How many seconds a run waits for the function. After that, the model is told that the call
            may have run. The function is left to finish, and its late result is stored.

    Examples:
        >>> @turnkeep.tool(needs_approval=lambda call: call.input["euros"] > 50)
        ... def refund(order: int, euros: float) -> str:
        ...     '''Refund part of an order.'''
        ...     return "Refunded."
        >>> refund.definition["input_schema"]["required"]
        ['order', 'euros']
    """
    make = functools.partial(
        Tool,
        name=name,
        description=description,
        needs_approval=needs_approval,
        safe_to_repeat=safe_to_repeat,
        timeout=timeout,
    )
    return make if function is None else make(function)


def with_schema(made: Tool[P, R], schema: dict[str, Any]) -> Tool[P, R]:
    """Gives a tool a ready-made schema. Its arguments are then left to another program to validate."""
    made._schema = schema
    return made


def parameters_of(made: Tool[Any, Any]) -> Parameters:
    return made._declared[0]


def awaits(function: Function) -> bool:
    """Whether calling it gives a coroutine."""
    while isinstance(function, Tool | functools.partial):
        function = function._function if isinstance(function, Tool) else function.func
    return is_async(function)


def expect_function(function: Any, option: str, *parameters: str, otherwise: str = "") -> None:
    """Checks now that the loop will be able to call this function, with these arguments and no await."""
    try:
        fits = (
            callable(function)
            and not is_async(function)
            and bool(inspect.signature(function).bind(*parameters))
        )
    except TypeError:
        fits = False
    except ValueError:
        # A built-in may have no signature.
        fits = True
    if not fits:
        raise InvalidInput(
            f"{option} takes {otherwise}a function of ({', '.join(parameters)}) that is not async"
        )
