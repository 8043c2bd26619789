"""What only Gemini's format has."""

from turnkeep._providers.gemini.read import BLOB, PART, RESPONSE
from turnkeep._wire.fields import Json, respell
from turnkeep._wire.signs import Signs, has_shape, is_from_model

_OWN_KEYS = PART - {"text"}


class GeminiSigns(Signs):
    typed_blocks = False

    def is_body(self, body: Json) -> bool:
        return "contents" in body

    def is_item(self, item: Json) -> bool:
        # A stored message has parts too.
        return "parts" in item and "info" not in item

    def keeps_item(self, item: Json) -> bool:
        """Other programs' messages have parts too, each of which names its type."""
        parts = item.get("parts")
        is_typed = type(parts) is list and parts and type(parts[0]) is dict and "type" in parts[0]
        return self.is_item(item) and not is_typed

    def is_block(self, block: Json) -> bool:
        return not isinstance(block.get("type"), str) and not respell(block, PART).keys().isdisjoint(
            _OWN_KEYS
        )

    def is_response(self, response: Json) -> bool:
        return "parts" not in response and is_from_model(response) and self.is_event(response)

    def is_event(self, event: Json) -> bool:
        return not respell(event, RESPONSE).keys().isdisjoint(RESPONSE)

    def is_result_block(self, data: Json) -> bool:
        blob = data.get("inlineData", data.get("inline_data")) if len(data) == 1 else None
        optional = {"mimeType": str, "displayName": str}
        return isinstance(blob, dict) and has_shape(respell(blob, BLOB), {"data": str}, optional)
