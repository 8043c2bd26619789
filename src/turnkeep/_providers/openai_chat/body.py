"""The layout of a Chat request."""

from turnkeep._wire.body import Body, with_setting
from turnkeep._wire.fields import Json
from turnkeep._wire.output_schemas import strict_if_possible

# D1 holds only while the model thinks.
THINKING_OFF = "thinking off"


class ChatBody(Body):
    tool_keys = ("tools", "functions")
    choice_paths = (("tool_choice",), ("function_call",))
    shaping_keys = (
        *("response_format", "stop", "function_call", "parallel_tool_calls", "web_search_options"),
        *("prediction", "modalities", "audio"),
        # Those of llama.cpp and vLLM.
        *("grammar", "json_schema", "structured_outputs", "guided_json", "guided_regex", "guided_choice"),
    )
    limit_keys = ("max_tokens", "max_completion_tokens")

    def with_output(self, params: Json, name: str, schema: Json) -> Json:
        format = {"type": "json_schema", "json_schema": strict_if_possible(name, schema)}
        return with_setting(params, ("response_format",), format)

    def modes(self, params: Json) -> frozenset[str]:
        # The SDK takes a host's own arguments under `extra_body`.
        settings = [
            one.get("thinking") for one in (params, params.get("extra_body")) if isinstance(one, dict)
        ]
        is_off = any(isinstance(one, dict) and one.get("type") == "disabled" for one in settings)
        return frozenset([THINKING_OFF] * is_off)

    def other_params(self, body: Json, taken: frozenset[str]) -> Json:
        params = super().other_params(body, taken)
        if body.get("functions") and (choice := params.pop("function_call", None)):
            # The old `functions` go out as `tools`, which have their own way to choose one.
            named = {"type": "function", "function": choice}
            params.setdefault("tool_choice", choice if isinstance(choice, str) else named)
        return params
