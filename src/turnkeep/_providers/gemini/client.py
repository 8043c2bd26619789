"""Gemini through its official SDK."""

from typing import Any

from turnkeep._wire.client import Client, Sdk, host_of
from turnkeep._wire.families import gemini


def _connect(base_url: str | None) -> Client:
    client = gemini.sdk_client(base_url)

    def call(**request: Any) -> Any:
        # A bound method would not keep the client alive, and it closes when it is collected.
        return client.models.generate_content_stream(**request)

    return Client(host_of(base_url) if base_url else "Google", call, {})


SDK = Sdk(lambda model, base_url: model.startswith(("gemini", "models/gemini")), _connect)
