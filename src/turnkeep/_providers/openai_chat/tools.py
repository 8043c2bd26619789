"""Chat's shapes for a tool's definition."""

from turnkeep._providers.openai_chat.read import FORMAT
from turnkeep._wire.families import openai
from turnkeep._wire.fields import Json, object_at
from turnkeep._wire.tools import FREE_TEXT, Tool, ToolShapes, function_tool


class ChatTools(ToolShapes):
    def parse(self, definition: Json) -> list[Tool] | None:
        if "function" in definition:
            spec = object_at(definition, "function")
            # Without its type it is not valid as it stands, so it counts as being in no format.
            typed = definition.get("type")
            return [openai.tool_of(spec, FORMAT) if typed else function_tool(spec, "", openapi=True)]
        if definition.get("type") == "custom" and (spec := object_at(definition, "custom")):
            return [openai.tool_of(spec, FORMAT)._replace(schema=FREE_TEXT)]
        return None

    def shape(self, tool: Tool) -> Json:
        function = tool.named | {"parameters": tool.schema} | ({"strict": True} if tool.strict else {})
        return {"type": "function", "function": function}
