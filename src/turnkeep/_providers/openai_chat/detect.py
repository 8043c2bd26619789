"""What only Chat's format has."""

from turnkeep._wire.fields import Json, respell
from turnkeep._wire.signs import Signs, has_shape

_KEYS = frozenset({"tool_calls", "tool_call_id", "function_call", "reasoning_content", "refusal"})
_SPELLED = _KEYS | {"role", "content", "name"}


class ChatSigns(Signs):
    plain_messages_for = ""

    def is_item(self, item: Json) -> bool:
        item = respell(item, _SPELLED)
        own = not item.keys().isdisjoint(_KEYS) or item.get("role") in ("tool", "function")
        return own and "parts" not in item

    def keeps_item(self, item: Json) -> bool:
        if type(item.get("content")) is str and "role" in item:
            return "parts" not in item
        return self.is_item(item) and (item.get("role") != "tool" or "tool_call_id" in item)

    def is_block(self, block: Json) -> bool:
        return block.get("type") in ("image_url", "input_audio", "file")

    def is_response(self, response: Json) -> bool:
        return "choices" in response or response.get("object") == "chat.completion"

    def is_event(self, event: Json) -> bool:
        return "choices" in event or event.get("type") == "chunk"

    def is_result_block(self, data: Json) -> bool:
        kind = data.get("type")
        if kind not in ("image_url", "input_audio"):
            return False
        marks = {"type": str, "cache_control": dict, "prompt_cache_breakpoint": dict}
        if not has_shape(data, {kind: dict | str}, marks):
            return False
        if kind == "input_audio":
            return has_shape(data[kind], {"data": str, "format": str})
        return isinstance(data[kind], str) or has_shape(data[kind], {"url": str}, {"detail": str})
