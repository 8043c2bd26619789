"""A tool in no provider's shape, and what a provider supplies to convert to and from its own."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, NamedTuple

from turnkeep._errors import InvalidInput
from turnkeep._wire import schemas
from turnkeep._wire.fields import Json, object_at, respell, text_at
from turnkeep._wire.quirks import Quirks
from turnkeep._wire.rules import Fix

PLAIN_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
# The schema for a tool that takes free text, where a provider has no such tools.
FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}

_NO_ARGUMENTS = {"type": "object", "properties": {}}
_COUNT = re.compile(r"(min|max)(Items|Length|Properties)")
SCHEMA_KEYS = ("input_schema", "inputSchema", "parametersJsonSchema", "parameters")


class Tool(NamedTuple):
    """`format` is the one that it was declared in, if any. Only a provider's built-in tools lack a schema."""

    name: str
    format: str
    description: str = ""
    schema: Json | None = None
    # Strict in OpenAI's sense. Providers differ on which schemas can be strict, so no other's flag is read.
    strict: bool = False

    @property
    def named(self) -> Json:
        return {"name": self.name} | ({"description": self.description} if self.description else {})


class Mended(NamedTuple):
    fix: Fix
    # False where the host is known to take the schema as it was.
    refused: bool = True


class ToolShapes(ABC):
    names: ClassVar[re.Pattern[str]] = PLAIN_NAME
    # The keys of a definition that may list further ones, and those that may wrap its name and schema.
    group_keys: ClassVar[tuple[str, ...]] = ()
    wrapper_keys: ClassVar[tuple[str, ...]] = ()

    def of_object(self, tool: object) -> object | None:
        """The definition in one of the SDK's own objects for a tool, if it is one that is not plain data."""
        return None

    def takes(self, tool: Tool, definition: Json, profile: Quirks) -> bool | None:
        """Whether the host takes a definition as it stands. None leaves that to whose shape it is in."""
        return None

    def mend(self, spec: Json, profile: Quirks) -> list[Mended]:
        """Repairs in place the schema of the object that has a tool's name."""
        return mend_schema(schema_in(spec), schemas.BASIC)

    @abstractmethod
    def parse(self, definition: Json) -> list[Tool] | None:
        """The tools in a definition, or None if it is not in one of this provider's shapes."""

    @abstractmethod
    def shape(self, tool: Tool) -> Json: ...

    def listed(self, tools: Sequence[Tool | Json]) -> list[Json]:
        """The request's list, from tools to convert and definitions that are in its own shape already."""
        return [self.shape(one) if isinstance(one, Tool) else one for one in tools]


def schema_in(spec: Json) -> object:
    return next((spec[key] for key in SCHEMA_KEYS if spec.get(key) is not None), None)


def mend_schema(schema: object, steps: Sequence[schemas.Step], taken: Collection[Fix] = ()) -> list[Mended]:
    """`taken` are the fixes whose absence the host would overlook."""
    made = [fix for fix, step in steps if isinstance(schema, dict) and step(schema)]
    return [Mended(fix, fix not in taken) for fix in dict.fromkeys(made)]


def function_tool(spec: Json, format: str, openapi: bool = False) -> Tool:
    """Reads an object with a name and a schema. With `openapi`, its `parameters` may be in that dialect."""
    spec = respell(spec, frozenset({"parametersJsonSchema"}))
    if not (name := text_at(spec, "name")):
        raise InvalidInput('a tool needs a "name"')
    schema = next((object_at(spec, key) for key in SCHEMA_KEYS if spec.get(key) is not None), _NO_ARGUMENTS)
    if openapi and "parameters" in spec:
        schema = from_openapi(schema)
    is_bare = schema.keys().isdisjoint(("type", "$ref"))
    return Tool(name, format, text_at(spec, "description"), _NO_ARGUMENTS | schema if is_bare else schema)


def from_openapi(schema: Any) -> Any:
    """Converts OpenAPI's dialect: upper-case types, `nullable`, counts as text, and an SDK's snake case."""
    if not isinstance(schema, dict):
        return [from_openapi(one) for one in schema] if isinstance(schema, list) else schema
    converted: Json = {}
    for key, value in schema.items():
        key = re.sub(r"(?<=[a-z])_([a-z])", lambda match: match[1].upper(), key)
        key = f"${key}" if key in ("ref", "defs") else key
        if key == "$ref" and isinstance(value, str):
            converted[key] = value.replace("#/defs/", "#/$defs/")
        elif _COUNT.fullmatch(key) and isinstance(value, str) and value.isdecimal():
            converted[key] = int(value)
        elif key in ("properties", "$defs") and isinstance(value, dict):
            converted[key] = {name: from_openapi(one) for name, one in value.items()}
        elif key == "type" and isinstance(value, str):
            converted[key] = [value.lower(), "null"] if schema.get("nullable") else value.lower()
        elif key not in ("nullable", "propertyOrdering"):
            converted[key] = from_openapi(value) if key in ("items", "anyOf", "oneOf", "allOf") else value
    return converted


def plain_name(name: str, names: re.Pattern[str]) -> str:
    """A name that the format takes (C6, B2). The digest keeps two changed names apart."""
    if names.fullmatch(name):
        return name
    stem = re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:55] or "unnamed"
    digest = hashlib.blake2b(name.encode("utf-8", "surrogatepass"), digest_size=3).hexdigest()
    return f"{stem if stem[0].isalpha() else '_' + stem}_{digest}"
