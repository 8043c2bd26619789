"""The layout of a request to Anthropic."""

from turnkeep._wire.body import Body, with_setting
from turnkeep._wire.families import claude
from turnkeep._wire.fields import Json
from turnkeep._wire.output_schemas import expect_closed


class AnthropicBody(Body):
    shaping_keys = (
        "format",
        "output_format",
        "stop_sequences",
        "mcp_servers",
        "container",
        "context_management",
    )
    holder_keys = ("output_config",)

    def with_output(self, params: Json, name: str, schema: Json) -> Json:
        format = {"type": "json_schema", "schema": expect_closed(schema)}
        return with_setting(params, ("output_config", "format"), format)

    def modes(self, params: Json) -> frozenset[str]:
        return claude.modes_of(params)
