"""OpenAI Chat Completions, and the servers that speak it."""

from turnkeep._providers.openai_chat import client, errors, read, read_response
from turnkeep._providers.openai_chat.body import ChatBody
from turnkeep._providers.openai_chat.detect import ChatSigns
from turnkeep._providers.openai_chat.render import ChatWriter
from turnkeep._providers.openai_chat.stream import ChatStream
from turnkeep._providers.openai_chat.tools import ChatTools
from turnkeep._wire.families import by_name
from turnkeep._wire.provider import Models, Provider, Reading

PROVIDER = Provider(
    name=read.FORMAT,
    title="OpenAI Chat Completions",
    models=Models(
        "openai",
        by_name.OPENAI,
        adjusted={"claude-4.5": {"short_cache": False}, "nova": {"cache_points": False}},
    ),
    signs=ChatSigns(),
    body=ChatBody(),
    read=Reading(read.read_item, read.read_content, read_response.read_response, call=read.read_lone_call),
    writer=ChatWriter,
    stream=ChatStream,
    tools=ChatTools(),
    stops=errors.STOPS,
    errors=errors.WORDINGS,
    sdk=client.SDK,
)
