"""The providers. All that reads, renders, checks or lists a format finds it here."""

from typing import Literal, TypeAlias

from turnkeep._model.arguments import expect_name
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
"""The name of a provider's request format. Each goes to one method of that provider's official SDK.

- "anthropic" is for `messages.create` and `messages.stream`.
- "openai-chat" is for `chat.completions.create`, at OpenAI or any compatible server.
- "openai-responses" is for `responses.create`.
- "gemini" is for google-genai's `models.generate_content`.
- "gemini-interactions" is for google-genai's `interactions.create`.
- "bedrock" is for boto3's `converse` and `converse_stream`.
"""

# The providers that read what has no sign of any format: a plain message, and a block of unknown type.
FOR_PLAIN_MESSAGES = openai_chat.PROVIDER
FOR_PLAIN_BLOCKS = anthropic.PROVIDER


def meaning_of_stop(provider: Provider, stop: str) -> str | None:
    """A gateway may pass on the word of the provider behind it, so the others' words count too."""
    return next(filter(None, (one.stops.meaning(stop) for one in (provider, *PROVIDERS.values()))), None)


def format_serving(model: str, base_url: str | None = None) -> str | None:
    """The format in which a model is most likely reached. None if nothing says who serves it."""
    # The commonest format may be anyone's, so it comes last.
    for provider in sorted(PROVIDERS.values(), key=lambda one: one is FOR_PLAIN_MESSAGES):
        if provider.sdk is not None and provider.sdk.serves(model.lower(), base_url):
            return provider.name
    return None


def provider_named(name: object) -> Provider:
    return PROVIDERS[expect_name(name, PROVIDERS)]
