"""The layout of a request to Gemini. Its SDK takes in one `config` what its REST API has at the top."""

from typing import Any

from turnkeep._wire.body import Body, expect_unset, own_copy, pop_keys
from turnkeep._wire.fields import Json, object_at, respell
from turnkeep._wire.output_schemas import closed

_HOLDERS = ("generationConfig", "config")
_SETUP = {"systemInstruction": "system", "system_instruction": "system", "tools": "tools"}
_OUTPUT = ("response_mime_type", "response_schema", "response_json_schema", "response_format")


class GeminiBody(Body):
    history_key = "contents"
    system_key = "systemInstruction"
    content_key = "parts"
    other_keys = ("config",)
    choice_paths = (("tool_config",), ("toolConfig",), ("config", "tool_config"), ("config", "toolConfig"))
    shaping_keys = (*_OUTPUT, "response_modalities", "stop_sequences", "tool_config", "cached_content")
    limit_keys = ("max_output_tokens",)
    holder_keys = ("config", "generation_config")

    def with_output(self, params: Json, name: str, schema: Json) -> Json:
        expect_unset(params | own_copy(dict(params), "config"), *_OUTPUT)
        return params | {
            "response_mime_type": "application/json",
            "response_json_schema": closed(schema) or schema,
        }

    def prompt_in(self, body: Json) -> Any:
        return _setting(body, self.system_key)

    def tools_in(self, body: Json) -> Any:
        return _setting(body, "tools")

    def other_params(self, body: Json, taken: frozenset[str]) -> Json:
        params = dict(respell(body, frozenset(_HOLDERS)))
        for holder in _HOLDERS:
            params |= respell(object_at(params, holder), taken)
        return super().other_params(params, taken.union(_HOLDERS))

    def pop_setup(self, params: Json) -> Json:
        return pop_keys(params, _SETUP) | pop_keys(own_copy(params, "config"), _SETUP)


def _setting(body: Json, key: str) -> Any:
    return body.get(key) or respell(object_at(body, "config"), frozenset({key})).get(key)
