"""The layout of a request to Bedrock."""

from collections.abc import Mapping
from typing import Any

from turnkeep._model.values import to_text
from turnkeep._wire.body import Body, own_copy, pop_keys, with_setting
from turnkeep._wire.families import claude
from turnkeep._wire.fields import Json, object_at
from turnkeep._wire.output_schemas import expect_closed

_CONFIG = "toolConfig"


class BedrockBody(Body):
    model_key = "modelId"
    other_keys = (_CONFIG,)
    choice_paths = ((_CONFIG, "toolChoice"),)
    shaping_keys = ("tool_config", "text_format", "format", "stop_sequences")
    holder_keys = ("inference_config", "output_config", "additional_model_request_fields")

    def with_output(self, params: Json, name: str, schema: Json) -> Json:
        structure = {"jsonSchema": {"name": name, "schema": to_text(expect_closed(schema))}}
        return with_setting(
            params, ("outputConfig", "textFormat"), {"type": "json_schema", "structure": structure}
        )

    def tools_in(self, body: Json) -> Any:
        return body.get("tools") or object_at(body, _CONFIG).get("tools")

    def other_params(self, body: Json, taken: frozenset[str]) -> Json:
        params = super().other_params(body, taken)
        if _CONFIG in params:
            params[_CONFIG] = {
                key: value for key, value in object_at(body, _CONFIG).items() if key != "tools"
            }
        return params

    def pop_setup(self, params: Json) -> Json:
        return super().pop_setup(params) | pop_keys(own_copy(params, _CONFIG), {"tools": "tools"})

    def modes(self, params: Json) -> frozenset[str]:
        extra = params.get("additionalModelRequestFields")
        return claude.modes_of(dict(extra) if isinstance(extra, Mapping) else params)
