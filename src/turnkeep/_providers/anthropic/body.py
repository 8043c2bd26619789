"""The layout of a request to Anthropic."""

from turnkeep._wire.body import Body
from turnkeep._wire.families import claude
from turnkeep._wire.fields import Json


class AnthropicBody(Body):
    def modes(self, params: Json) -> frozenset[str]:
        return claude.modes_of(params)
