"""The Interactions API through Google's official SDK."""

from typing import Any

from turnkeep._wire.client import Client, Sdk, host_of
from turnkeep._wire.families import gemini


def _connect(base_url: str | None) -> Client:
    client = gemini.sdk_client(base_url)

    def call(**request: Any) -> Any:
        # A bound method would not keep the client alive, and it closes when it is collected.
        return client.interactions.create(**request)

    # The session has the history, so Google need not keep a copy.
    return Client(host_of(base_url) if base_url else "Google", call, {"stream": True, "store": False})


# A model's name leads to generateContent, so this format has to be asked for.
SDK = Sdk(lambda model, base_url: False, _connect)
