"""The layout of a request to the Interactions API."""

from collections.abc import Iterable

from turnkeep._wire.body import Body, with_setting
from turnkeep._wire.fields import Json, text_at
from turnkeep._wire.output_schemas import closed

FORMAT = "gemini-interactions"

_CONTINUES = "continues "


class InteractionsBody(Body):
    history_key = "input"
    system_key = "system_instruction"
    other_keys = ("previous_interaction_id",)
    choice_paths = (("generation_config", "tool_choice"),)
    shaping_keys = (
        *other_keys,
        "response_format",
        "response_mime_type",
        "response_modalities",
        "stop_sequences",
    )
    limit_keys = ("max_output_tokens",)
    holder_keys = ("generation_config",)

    def with_output(self, params: Json, name: str, schema: Json) -> Json:
        format = {"type": "text", "mime_type": "application/json", "schema": closed(schema) or schema}
        return with_setting(params, ("response_format",), format)

    def modes(self, params: Json) -> frozenset[str]:
        previous = text_at(params, "previous_interaction_id")
        return frozenset([_CONTINUES + previous] if previous else [])


def continued(modes: Iterable[str]) -> str:
    """The id of the interaction that the server holds and that the request goes on from, if there is one."""
    return next((mode.removeprefix(_CONTINUES) for mode in modes if mode.startswith(_CONTINUES)), "")
