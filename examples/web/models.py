"""The models that the chat can use. A chat that began with one goes on with any other."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from . import scripted

PROVIDERS = ("scripted", "anthropic", "openai", "gemini")


class Model(NamedTuple):
    ask: Callable[..., object]
    options: dict[str, Any]


def model_for(provider: str, name: str) -> Model:
    if provider == "scripted":
        return Model(scripted.reply, {"format": "openai-chat", "model": "gpt-4.1"})
    if not os.environ.get(key := f"{provider.upper()}_API_KEY"):
        raise ValueError(f"there is no API key; set {key}")
    if provider == "anthropic":
        import anthropic

        options = {
            "format": "anthropic",
            "model": name or "claude-sonnet-4-6",
            "max_tokens": 2048,
            "cache": True,
        }
        return Model(anthropic.AsyncAnthropic().messages.stream, options)
    if provider == "openai":
        import openai

        options = {"format": "openai-responses", "model": name or "gpt-5.5", "stream": True}
        return Model(openai.AsyncOpenAI().responses.create, options)
    from google import genai

    # The client closes its connections once nothing refers to it.
    client = genai.Client()
    return Model(
        lambda **request: client.aio.models.generate_content_stream(**request),
        {"format": "gemini", "model": name or "gemini-3.1-pro"},
    )
