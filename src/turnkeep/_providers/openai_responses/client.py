"""The Responses API through OpenAI's official SDK."""

import re

from turnkeep._wire.client import Client, Sdk, host_of
from turnkeep._wire.families import openai


def _serves(model: str, base_url: str | None) -> bool:
    return bool(re.match(r"(ft:)?(gpt-(?!oss)|o\d|chatgpt|codex)", model)) and not openai.own_server(base_url)


def _connect(base_url: str | None) -> Client:
    client = openai.sdk_client(base_url)
    return Client(host_of(client.base_url), client.responses.create, {"stream": True})


SDK = Sdk(_serves, _connect)
