"""Tool definitions, from any provider's shape to any other's."""

import functools
import hashlib
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from turnkeep._errors import InvalidInput
from turnkeep._model.values import FrozenDict, freeze
from turnkeep._wire.fields import Json, as_list, as_object, object_at, respell, text_at
from turnkeep._wire.names import ANTHROPIC, BEDROCK, CHAT, GEMINI, RESPONSES

_PLAIN_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_NAMES = {
    ANTHROPIC: re.compile(r"[a-zA-Z0-9_-]{1,128}"),
    GEMINI: re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}"),
}
_KEYS = frozenset({"functionDeclarations", "parametersJsonSchema"})
_GEMINI_TOOL = re.compile(r"(google|code|url|computer|file|enterprise|retrieval|mcp|parallel)", re.IGNORECASE)
_NO_ARGUMENTS = {"type": "object", "properties": {}}
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


class Tool(NamedTuple):
    """One tool. Only a provider's own tools have no schema."""

    name: str
    description: str
    schema: Json | None
    strict: bool
    format: str


def take_tools(tools: object) -> tuple[FrozenDict, ...]:
    """Checks a list of definitions, and freezes each as it is."""
    if isinstance(tools, Mapping) and isinstance(tools.get("tools"), list):
        tools = tools["tools"]
    taken = []
    for index, tool in enumerate(as_list(tools, "tools")):
        try:
            if callable(tool):
                raise InvalidInput(
                    "expected a definition (a name and a JSON schema), not the function itself"
                )
            taken.append(freeze(as_object(tool, "a tool")))
            parse(taken[-1])
        except InvalidInput as error:
            raise InvalidInput(f"tools[{index}]: {error}") from None
    return tuple(taken)


def parse(definition: Json) -> list[Tool]:
    definition = respell(definition, _KEYS)
    kind = text_at(definition, "type")
    if "functionDeclarations" in definition:
        declared = as_list(definition["functionDeclarations"], '"functionDeclarations"')
        return [_function(as_object(one, "a declaration"), GEMINI) for one in declared]
    if "toolSpec" in definition:
        return [_function(object_at(definition, "toolSpec"), BEDROCK)]
    if "function" in definition:
        return [_function(object_at(definition, "function"), CHAT if kind else "")]
    if "input_schema" in definition:
        return [_function(definition, ANTHROPIC)]
    if kind == "custom":
        spec = object_at(definition, "custom") or definition
        return [_function(spec, RESPONSES if spec is definition else CHAT)._replace(schema=_FREE_TEXT)]
    if kind == "function" or (not kind and "name" in definition):
        return [_function(definition, RESPONSES if kind else "")]
    if kind:
        format = ANTHROPIC if re.search(r"_\d{8}$|^mcp_toolset$|^tool_search_tool", kind) else RESPONSES
        return [Tool(text_at(definition, "name") or kind, "", None, False, format)]
    name = next(iter(definition), "")
    if name in ("cachePoint", "systemTool") or _GEMINI_TOOL.match(name):
        return [Tool(name, "", None, False, BEDROCK if name in ("cachePoint", "systemTool") else GEMINI)]
    raise InvalidInput('not a tool definition of any known provider; give at least a "name"')


def _function(spec: Json, format: str) -> Tool:
    spec = respell(spec, _KEYS)
    if not (name := text_at(spec, "name")):
        raise InvalidInput('a tool needs a "name"')
    keys = ("input_schema", "inputSchema", "parametersJsonSchema", "parameters")
    schema = next((object_at(spec, key) for key in keys if spec.get(key) is not None), _NO_ARGUMENTS)
    if format == BEDROCK:
        schema = object_at(schema, "json")
    elif format in (GEMINI, "") and "parameters" in spec:
        schema = _from_openapi(schema)
    schema = schema if "type" in schema else _NO_ARGUMENTS | schema
    return Tool(name, text_at(spec, "description"), schema, spec.get("strict") is True, format)


def _from_openapi(schema: Any) -> Any:
    """Gemini's own schemas have upper-case types, `nullable`, and from its SDK snake-case keywords."""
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


@functools.lru_cache(maxsize=1024)
def plain_name(name: str, format: str) -> str:
    """A name that the format takes (C6, B2). The digest keeps two changed names apart."""
    if _NAMES.get(format, _PLAIN_NAME).fullmatch(name):
        return name
    stem = re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:55] or "unnamed"
    digest = hashlib.blake2b(name.encode("utf-8", "surrogatepass"), digest_size=3).hexdigest()
    return f"{stem if stem[0].isalpha() else '_' + stem}_{digest}"


def declared_names(definitions: tuple[FrozenDict, ...], format: str) -> dict[str, str]:
    """The name under which each tool is sent, to its own name."""
    return {plain_name(tool.name, format): tool.name for one in definitions for tool in parse(one)}


def render(definitions: tuple[FrozenDict, ...], format: str) -> tuple[list[Json], list[tuple[str, str]]]:
    """The definitions in a format's shape, and the repairs that this took, as (kind, name)."""
    rendered: list[Json] = []
    repairs = []
    converted: list[Json] = []
    for definition in definitions:
        tools = parse(definition)
        if all(tool.format == format and plain_name(tool.name, format) == tool.name for tool in tools):
            needs = {"parameters": None, "strict": None} if definition.get("type") == "function" else {}
            rendered.append(needs | definition if format == RESPONSES else definition)
            continue
        for tool in tools:
            if tool.schema is not None:
                name = plain_name(tool.name, format)
                repairs += [("name", tool.name)] * (name != tool.name)
                (converted if format == GEMINI else rendered).append(_shape(tool._replace(name=name), format))
            elif tool.name != "cachePoint":
                repairs.append(("foreign-tool", tool.name))
    return ([{"functionDeclarations": converted}] if converted else []) + rendered, repairs


def _shape(tool: Tool, format: str) -> Json:
    named: Json = {"name": tool.name} | ({"description": tool.description} if tool.description else {})
    # The providers differ on which schemas can be strict, so it carries over within OpenAI alone.
    strict = tool.strict and tool.format in (CHAT, RESPONSES)
    if format == ANTHROPIC:
        return named | {"input_schema": tool.schema}
    if format == CHAT:
        function = named | {"parameters": tool.schema} | ({"strict": True} if strict else {})
        return {"type": "function", "function": function}
    if format == RESPONSES:
        return {"type": "function", **named, "parameters": tool.schema, "strict": strict}
    if format == GEMINI:
        return named | {"parametersJsonSchema": tool.schema}
    return {"toolSpec": named | {"inputSchema": {"json": tool.schema}}}
