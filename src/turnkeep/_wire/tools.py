"""A tool in no provider's shape, and what a provider supplies to convert to and from its own."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from turnkeep._errors import InvalidInput
from turnkeep._wire.fields import Json, object_at, respell, text_at

PLAIN_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
# The schema for a tool that takes free text, where a provider has no such tools.
FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}

_NO_ARGUMENTS = {"type": "object", "properties": {}}
SCHEMA_KEYS = ("input_schema", "inputSchema", "parametersJsonSchema", "parameters")


class Tool(NamedTuple):
    """`format` is the one that it was declared in, if any. Only a provider's built-in tools lack a schema."""

    name: str
    format: str
    description: str = ""
    schema: Json | None = None
    # In OpenAI's sense. The providers differ on which schemas can be strict, so no other's carries over.
    strict: bool = False

    @property
    def named(self) -> Json:
        return {"name": self.name} | ({"description": self.description} if self.description else {})


class ToolShapes(ABC):
    names: ClassVar[re.Pattern[str]] = PLAIN_NAME

    @abstractmethod
    def parse(self, definition: Json) -> list[Tool] | None:
        """None unless the definition is in one of this provider's shapes."""

    @abstractmethod
    def shape(self, tool: Tool) -> Json: ...

    def listed(self, tools: Sequence[Tool | Json]) -> list[Json]:
        """The request's list, from tools to convert and definitions that are in its own shape already."""
        return [self.shape(one) if isinstance(one, Tool) else one for one in tools]


def function_tool(spec: Json, format: str, openapi: bool = False) -> Tool:
    """From an object with a name and a schema. With `openapi`, its `parameters` may be in that dialect."""
    spec = respell(spec, frozenset({"parametersJsonSchema"}))
    if not (name := text_at(spec, "name")):
        raise InvalidInput('a tool needs a "name"')
    schema = next((object_at(spec, key) for key in SCHEMA_KEYS if spec.get(key) is not None), _NO_ARGUMENTS)
    if openapi and "parameters" in spec:
        schema = _from_openapi(schema)
    return Tool(
        name, format, text_at(spec, "description"), schema if "type" in schema else _NO_ARGUMENTS | schema
    )


def _from_openapi(schema: Any) -> Any:
    """That dialect has upper-case types, `nullable`, and from an SDK snake-case keywords."""
    if not isinstance(schema, dict):
        return [_from_openapi(one) for one in schema] if isinstance(schema, list) else schema
    converted: Json = {}
    for key, value in schema.items():
        key = re.sub(r"(?<=[a-z])_([a-z])", lambda match: match[1].upper(), key)
        if key in ("properties", "$defs") and isinstance(value, dict):
            converted[key] = {name: _from_openapi(one) for name, one in value.items()}
        elif key == "type" and isinstance(value, str):
            converted[key] = [value.lower(), "null"] if schema.get("nullable") else value.lower()
        elif key not in ("nullable", "propertyOrdering"):
            converted[key] = _from_openapi(value) if key in ("items", "anyOf") else value
    return converted


def plain_name(name: str, names: re.Pattern[str]) -> str:
    """A name that the format takes (C6, B2). The digest keeps two changed names apart."""
    if names.fullmatch(name):
        return name
    stem = re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:55] or "unnamed"
    digest = hashlib.blake2b(name.encode("utf-8", "surrogatepass"), digest_size=3).hexdigest()
    return f"{stem if stem[0].isalpha() else '_' + stem}_{digest}"
