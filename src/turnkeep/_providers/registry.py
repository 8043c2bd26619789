"""The providers. All that reads, renders, checks or lists a format finds it here."""

from typing import Literal, TypeAlias

from turnkeep._model.values import expect_name
from turnkeep._providers import anthropic, bedrock, gemini, gemini_interactions, openai_chat, openai_responses
from turnkeep._wire.provider import Provider

# Where two could claim the same JSON, the earlier one gets it. A test keeps `Format` in step.
PROVIDERS: dict[str, Provider] = {
    package.PROVIDER.name: package.PROVIDER
    for package in (anthropic, openai_chat, gemini_interactions, openai_responses, gemini, bedrock)
}

Format: TypeAlias = Literal[
    "anthropic", "openai-chat", "gemini-interactions", "openai-responses", "gemini", "bedrock"
]
"""The name of a provider's wire format."""

# Who reads what has no sign of any format: a message, and a block with an unknown type.
FOR_PLAIN_MESSAGES = openai_chat.PROVIDER
FOR_PLAIN_BLOCKS = anthropic.PROVIDER


def meaning_of_stop(provider: Provider, stop: str) -> str | None:
    """A gateway may pass on the word of the provider behind it, so the others' words count too."""
    return next(filter(None, (one.stops.meaning(stop) for one in (provider, *PROVIDERS.values()))), None)


def provider_named(name: object) -> Provider:
    return PROVIDERS[expect_name(name, PROVIDERS)]
