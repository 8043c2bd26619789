"""What only the Responses format has."""

import re

from turnkeep._model.messages import Role
from turnkeep._wire.fields import Json, respell
from turnkeep._wire.signs import SPEAKERS, Shape, Signs, has_shape, is_bare_output

_BLOCKS = ("input_text", "output_text", "input_image", "input_file")
_ITEMS = ("message", "reasoning", "function_call", "custom_tool_call", "function_call_output")
_KNOWN_ITEM = re.compile(r"message|reasoning|compaction|item_reference|mcp_\w+|\w+_call(_output)?")
# Gemini's Interactions API also has an `input` of things with a `type`.
_INTERACTIONS_STEPS = ("user_input", "system_input", "model_output", "thought")
_INTERACTIONS_KEYS = ("system_instruction", "generation_config", "previous_interaction_id")
_MARK: Shape = {"type": str, "cache_control": dict, "prompt_cache_breakpoint": dict}
_FILE_KEYS = {"input_image": ("image_url", "file_id"), "input_file": ("file_data", "file_id", "file_url")}


class ResponsesSigns(Signs):
    def is_body(self, body: Json) -> bool:
        # What the server holds, such as a stored prompt, may be all the input.
        held = (
            "previous_response_id" in body
            or isinstance(body.get("prompt"), dict)
            or str(body.get("conversation")).startswith("conv_")
        )
        return ("input" in body or (held and "output" not in body)) and body.keys().isdisjoint(
            ("messages", "contents")
        )

    def could_be_body(self, body: Json) -> bool:
        return isinstance(body.get("input"), str) and body.keys().isdisjoint(_INTERACTIONS_KEYS)

    def as_request(self, document: Json) -> Json:
        return document if "input" in document else document | {"input": []}

    def is_item(self, item: Json) -> bool:
        if "parts" in item:
            return False
        if "type" in item and "role" not in item:
            return True
        # Programs have a `phase` of their own too, so it decides only for plain text.
        return "phase" in item and _is_text(item.get("content"))

    def keeps_item(self, item: Json) -> bool:
        kind = str(item.get("type"))
        doubtful = kind in _INTERACTIONS_STEPS or kind.endswith("_result") or "signature" in item
        doubtful = doubtful or kind in SPEAKERS
        return self.is_item(item) and not (doubtful or (kind == "function_call" and "call_id" not in item))

    def is_block(self, block: Json) -> bool:
        return block.get("type") in _BLOCKS

    def is_response(self, response: Json) -> bool:
        return is_bare_output(response) and not isinstance(response["output"], dict)

    def is_event(self, event: Json) -> bool:
        return str(event.get("type")).startswith("response.")

    def is_known_item(self, item: Json) -> bool:
        """Anything with a `type` could be a new kind of item, but a history also has known ones."""
        item = respell(item, frozenset({"role", "type"}))
        return "role" in item or "type" not in item or _KNOWN_ITEM.fullmatch(str(item["type"])) is not None

    def stands_alone(self, item: Json, role: Role) -> bool:
        kind = item.get("type")
        return kind in _ITEMS or (role == "assistant" and str(kind).endswith("_call"))

    def is_result_block(self, data: Json) -> bool:
        if (kind := str(data.get("type"))) == "input_text":
            return has_shape(data, {"text": str}, _MARK)
        keys = _FILE_KEYS.get(kind, ())
        known = {**_MARK, **dict.fromkeys((*keys, "detail"), str)} | (
            {"filename": str} if "file" in kind else {}
        )
        return any(map(data.get, keys)) and has_shape(data, {}, known)


def _is_text(content: object) -> bool:
    blocks = content if isinstance(content, list | tuple) else [content]
    return all(not isinstance(one, dict) or one.get("type") in ("text", "refusal") for one in blocks)
