"""The Responses API's shapes for a tool's definition."""

from collections.abc import Sequence

from turnkeep._providers.openai_responses.read import FORMAT
from turnkeep._wire.families import openai
from turnkeep._wire.fields import Json, text_at
from turnkeep._wire.tools import FREE_TEXT, Tool, ToolShapes


class ResponsesTools(ToolShapes):
    def parse(self, definition: Json) -> list[Tool] | None:
        match kind := text_at(definition, "type"):
            case "":
                return None
            case "function" if "name" not in definition:
                # Gateways put this type around other providers' shapes too.
                return None
            case "function":
                return [openai.tool_of(definition, FORMAT)]
            case "custom":
                return [openai.tool_of(definition, FORMAT)._replace(schema=FREE_TEXT)]
        return [Tool(text_at(definition, "name") or kind, FORMAT)]

    def shape(self, tool: Tool) -> Json:
        return {"type": "function", **tool.named, "parameters": tool.schema, "strict": tool.strict}

    def listed(self, tools: Sequence[Tool | Json]) -> list[Json]:
        # The SDK's type for a function requires these two, even as nulls.
        needed = {"parameters": None, "strict": None}
        return super().listed(
            [
                needed | one if isinstance(one, dict) and one.get("type") == "function" else one
                for one in tools
            ]
        )
