"""Telling the formats apart by their shapes. Each function gives None when nothing decides it."""

import re
from collections.abc import Mapping

from turnkeep._providers import tool_definitions as tools
from turnkeep._providers.bedrock.read import BLOCKS
from turnkeep._providers.gemini.read import PART, RESPONSE
from turnkeep._wire.fields import Json, as_object, respell
from turnkeep._wire.names import ANTHROPIC, BEDROCK, CHAT, GEMINI, OPENCODE, RESPONSES

_CHAT_KEYS = frozenset({"tool_calls", "tool_call_id", "function_call", "reasoning_content", "refusal"})
_ITEM_KEYS = _CHAT_KEYS | {"role", "content", "parts", "type", "info", "name"}
_BLOCK_TYPES = {
    **dict.fromkeys(("tool_use", "tool_result", "redacted_thinking", "image", "document"), ANTHROPIC),
    **dict.fromkeys(("server_tool_use", "search_result", "compaction", "container_upload"), ANTHROPIC),
    **dict.fromkeys(("image_url", "input_audio", "file"), CHAT),
    **dict.fromkeys(("input_text", "output_text", "input_image", "input_file"), RESPONSES),
}
_KNOWN_ITEM = re.compile(r"message|reasoning|compaction|item_reference|mcp_\w+|\w+_call(_output)?")
_GEMINI_ONLY = PART - {"text"}
_BEDROCK_ONLY = (BLOCKS - {"text"}) | {"guardContent", "citationsContent", "searchResult"}
_BEDROCK_EVENTS = (
    "messageStart",
    "contentBlockStart",
    "contentBlockDelta",
    "contentBlockStop",
    "messageStop",
)


def format_of_block(block: Json) -> str | None:
    kind = block.get("type")
    if isinstance(kind, str):
        if kind.endswith("_tool_result") or isinstance(block.get("thinking"), str) or "citations" in block:
            return ANTHROPIC
        return _BLOCK_TYPES.get(kind)
    if not respell(block, PART).keys().isdisjoint(_GEMINI_ONLY):
        return GEMINI
    return BEDROCK if not block.keys().isdisjoint(_BEDROCK_ONLY) or block.keys() == {"text"} else None


def format_of_item(item: Json) -> str | None:
    item = respell(item, _ITEM_KEYS)
    if not item.keys().isdisjoint(_CHAT_KEYS) or item.get("role") in ("tool", "function"):
        return GEMINI if "parts" in item else CHAT
    if "parts" in item:
        return OPENCODE if "info" in item else GEMINI
    if "type" in item and "role" not in item:
        return RESPONSES
    if isinstance(content := item.get("content"), list | tuple | dict):
        for block in [content] if isinstance(content, dict) else content:
            if not isinstance(block, str) and (
                format := format_of_block(as_object(block, "a content block"))
            ):
                return format
    return RESPONSES if "phase" in item else None


def format_of_body(body: Json) -> str | None:
    if "contents" in body:
        return GEMINI
    if "input" in body and "messages" not in body:
        return RESPONSES
    if "info" in body:
        return OPENCODE
    return BEDROCK if not body.keys().isdisjoint(("modelId", "toolConfig", "inferenceConfig")) else None


def guess_format(body: Json) -> str:
    """For a history whose messages would do in Anthropic's format and in Chat's alike."""
    if "system" in body:
        return ANTHROPIC
    declared = [tool.format for one in tools.take_tools(body.get("tools")) for tool in tools.parse(one)]
    if ANTHROPIC in declared or CHAT in declared:
        return ANTHROPIC if ANTHROPIC in declared else CHAT
    return ANTHROPIC if str(body.get("model")).startswith("claude") else CHAT


def format_of_response(response: Json) -> str | None:
    """Programs also save a model's name or its usage on a mere message, and some items have an `output`."""
    if "choices" in response:
        return CHAT
    if "output" in response and response.keys().isdisjoint(("role", "type", "call_id")):
        return BEDROCK if isinstance(response["output"], Mapping) else RESPONSES
    if str(response.get("role", "assistant")).lower() != "assistant":
        return None
    if "parts" not in response and not respell(response, RESPONSE).keys().isdisjoint(RESPONSE):
        return GEMINI
    envelope = not response.keys().isdisjoint(("stop_reason", "usage", "model"))
    if not envelope or "content" not in response or response.get("type", "message") != "message":
        return None
    return ANTHROPIC if format_of_item(response | {"role": "assistant"}) in (None, ANTHROPIC) else None


def is_known_item(item: Json) -> bool:
    """Anything with a `type` could be a new kind of Responses item, but a history also has known ones."""
    item = respell(item, _ITEM_KEYS)
    return "role" in item or "type" not in item or _KNOWN_ITEM.fullmatch(str(item["type"])) is not None


def format_of_event(event: Json) -> str | None:
    kind = str(event.get("type"))
    if kind.startswith(("message_", "content_block_")):
        return ANTHROPIC
    if kind.startswith("response."):
        return RESPONSES
    if "choices" in event or kind == "chunk":
        return CHAT
    if not event.keys().isdisjoint(_BEDROCK_EVENTS):
        return BEDROCK
    return None if respell(event, RESPONSE).keys().isdisjoint(RESPONSE) else GEMINI
