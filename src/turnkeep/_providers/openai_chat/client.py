"""A Chat server through OpenAI's official SDK."""

from turnkeep._wire.client import Client, Sdk, host_of
from turnkeep._wire.families import openai


def _connect(base_url: str | None) -> Client:
    client = openai.sdk_client(base_url)
    params = {"stream": True, "stream_options": {"include_usage": True}}
    return Client(host_of(client.base_url), client.chat.completions.create, params)


# Someone's own server most likely speaks Chat, whatever its model is called.
SDK = Sdk(lambda model, base_url: openai.own_server(base_url) is not None, _connect)
