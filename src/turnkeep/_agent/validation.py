"""Schemas and validation. This module imports pydantic, so it is itself imported only on first use."""

import inspect
import weakref
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Annotated, Any, get_args, get_origin

import docstring_parser
import msgspec
import pydantic
from pydantic.json_schema import GenerateJsonSchema

from turnkeep._agent.parameters import Arguments, BadArguments, Function, Parameters, innermost
from turnkeep._errors import InvalidInput
from turnkeep._model.values import dumps, to_text
from turnkeep._wire.fields import Json

_MOST_FAULTS, _LONGEST_QUOTE = 10, 80

# Building a model takes a millisecond, and a web server lists its tools anew for each request.
_built: weakref.WeakKeyDictionary[Function, dict[object, tuple[type[pydantic.BaseModel], Json]]]
_built = weakref.WeakKeyDictionary()


class PlainSchema(GenerateJsonSchema):
    """Leaves out each field's title, which costs tokens and only repeats its name."""

    ignored_warning_kinds = GenerateJsonSchema.ignored_warning_kinds | {"non-serializable-default"}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def in_words(error: pydantic.ValidationError) -> str:
    faults = []
    for one in error.errors(include_url=False)[:_MOST_FAULTS]:
        place, given = ".".join(map(str, one["loc"])), one["input"]
        if one["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            faults.append(f"{place}: there is no such argument; leave it out")
        else:
            is_plain = place and one["type"] != "missing" and isinstance(given, str | int | float | None)
            quote = f" (it was {to_text(given)[:_LONGEST_QUOTE]})" if is_plain else ""
            faults.append(f"{place}: " * bool(place) + one["msg"] + quote)
    return "\n".join(faults)


def documentation_of(function: Function) -> docstring_parser.Docstring:
    return docstring_parser.parse(inspect.getdoc(innermost(function)) or "")


class TypedParameters(Parameters):
    """The parameters of a function whose signature is its schema, by which its arguments are validated."""

    def __init__(self, function: Function, name: str) -> None:
        super().__init__(function)
        self._own = [
            one
            for one in self.all
            if one.name not in self.contexts and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
        ]
        inner = getattr(innermost(function), "__func__", innermost(function))
        known = _built.setdefault(inner, {}) if inspect.isfunction(inner) else {}
        if (names := tuple(one.name for one in self.all)) not in known:
            known[names] = self._build(name)
        self._model, self.schema = known[names]

    def _build(self, name: str) -> tuple[type[pydantic.BaseModel], Json]:
        about = {one.arg_name: one.description for one in documentation_of(self._function).params}
        takes_others = any(one.kind is one.VAR_KEYWORD for one in self.all)
        # "NaN" would pass for a number, and is neither over nor under any limit.
        config = pydantic.ConfigDict(extra="allow" if takes_others else "forbid", allow_inf_nan=False)
        try:
            # The fields get names of our own, as pydantic allows none called "schema" or "_id".
            fields: dict[str, Any] = {
                f"field_{at}": self._field(one, about.get(one.name)) for at, one in enumerate(self._own)
            }
            model = pydantic.create_model("Arguments", __config__=config, **fields)
            schema = model.model_json_schema(schema_generator=PlainSchema)
        except (NameError, AttributeError, TypeError, pydantic.PydanticUserError) as error:
            raise InvalidInput(
                f"the parameters of the tool {name!r} have no JSON schema ({str(error).splitlines()[0]}). "
                "Pass what is not the model's to set through a ToolContext, or bind it with functools.partial"
            ) from error
        del schema["title"]
        return model, schema

    def _field(self, parameter: inspect.Parameter, about: str | None) -> tuple[Any, Any]:
        hint = self.type_of(parameter)
        remarks = (
            [one for one in get_args(hint) if isinstance(one, str)] if get_origin(hint) is Annotated else []
        )
        described: dict[str, Any] = {"description": words} if (words := about or " ".join(remarks)) else {}
        default = ... if parameter.default is parameter.empty else parameter.default
        return Annotated[hint, pydantic.Field(alias=parameter.name, **described)], default

    def check(self, arguments: Json, declared: Callable[[], Collection[str]]) -> Arguments:
        # A signature's schema never lists a bound argument, so the model may set none of them.
        super().check(arguments, lambda: ())
        try:
            found = self._model.model_validate_json(dumps(arguments))
        except pydantic.ValidationError as error:
            raise BadArguments(in_words(error)) from None
        values = {one.name: getattr(found, f"field_{at}") for at, one in enumerate(self._own)}
        dumped = found.model_dump(by_alias=True, warnings=False)
        # As a string, a Decimal could not be compared with a limit.
        shown = msgspec.to_builtins(dumped, builtin_types=(Decimal,), enc_hook=str)
        return Arguments((found.model_extra or {}) | values, shown)
