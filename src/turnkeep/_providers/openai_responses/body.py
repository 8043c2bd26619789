"""The layout of a Responses request."""

from turnkeep._wire.body import Body, with_setting
from turnkeep._wire.fields import Json
from turnkeep._wire.output_schemas import strict_if_possible

# R5: the server keeps no item, so an id alone refers to nothing.
UNSTORED = "unstored"
# The server holds the start of the history, so an output's call may be there.
HELD = "held"


class ResponsesBody(Body):
    history_key = "input"
    system_key = "instructions"
    other_keys = ("store",)
    shaping_keys = (
        *("format", "text_format", "parallel_tool_calls", "max_tool_calls"),
        *("previous_response_id", "conversation", "prompt"),
    )
    limit_keys = ("max_output_tokens",)
    holder_keys = ("text",)

    def with_output(self, params: Json, name: str, schema: Json) -> Json:
        return with_setting(
            params, ("text", "format"), {"type": "json_schema"} | strict_if_possible(name, schema)
        )

    def modes(self, params: Json) -> frozenset[str]:
        held = params.get("previous_response_id") or params.get("conversation")
        modes = {UNSTORED: params.get("store") is False, HELD: held}
        return frozenset(mode for mode, is_on in modes.items() if is_on)
