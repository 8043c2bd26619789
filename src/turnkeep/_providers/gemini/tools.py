"""Gemini's shapes for a tool's definition."""

import re
from collections.abc import Sequence

from turnkeep._providers.gemini.read import FORMAT
from turnkeep._wire.fields import Json, as_list, as_object, respell
from turnkeep._wire.tools import Tool, ToolShapes, function_tool

_FUNCTIONS = "functionDeclarations"
_BUILT_IN = re.compile(r"(google|code|url|computer|file|enterprise|retrieval|mcp|parallel)", re.IGNORECASE)


class GeminiTools(ToolShapes):
    names = re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}")

    def parse(self, definition: Json) -> list[Tool] | None:
        definition = respell(definition, frozenset({_FUNCTIONS}))
        if _FUNCTIONS in definition:
            declared = as_list(definition[_FUNCTIONS], f'"{_FUNCTIONS}"')
            return [function_tool(as_object(one, "a declaration"), FORMAT, openapi=True) for one in declared]
        name = next(iter(definition), "")
        return [Tool(name, FORMAT)] if "name" not in definition and _BUILT_IN.match(name) else None

    def shape(self, tool: Tool) -> Json:
        return tool.named | {"parametersJsonSchema": tool.schema}

    def listed(self, tools: Sequence[Tool | Json]) -> list[Json]:
        converted = [self.shape(one) for one in tools if isinstance(one, Tool)]
        own = [one for one in tools if not isinstance(one, Tool)]
        return [{_FUNCTIONS: converted}, *own] if converted else own
