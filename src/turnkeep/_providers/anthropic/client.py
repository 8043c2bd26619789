"""Anthropic through its official SDK."""

import os

from turnkeep._wire.client import Client, Sdk, host_of, import_sdk, stand_in_key

_MAX_TOKENS = 8192


def _connect(base_url: str | None) -> Client:
    sdk, base_url = import_sdk("anthropic", "anthropic"), base_url or os.environ.get("ANTHROPIC_BASE_URL")
    key = stand_in_key(base_url, "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    # Unlike OpenAI's, this SDK adds the /v1 itself, and one --base-url should serve both.
    client = sdk.Anthropic(api_key=key, base_url=base_url and base_url.rstrip("/").removesuffix("/v1"))
    params = {"stream": True, "max_tokens": _MAX_TOKENS, "cache": True}
    return Client(host_of(client.base_url), client.messages.create, params)


SDK = Sdk(lambda model, base_url: model.startswith("claude"), _connect)
