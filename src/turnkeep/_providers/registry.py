"""Each format's reader, writer and stream accumulator."""

from collections.abc import Callable
from typing import NamedTuple

from turnkeep._model.parts import Content
from turnkeep._providers.anthropic import read as anthropic
from turnkeep._providers.anthropic.render import AnthropicWriter
from turnkeep._providers.anthropic.stream import AnthropicStream
from turnkeep._providers.bedrock import read as bedrock
from turnkeep._providers.bedrock.render import BedrockWriter
from turnkeep._providers.bedrock.stream import BedrockStream
from turnkeep._providers.gemini import read as gemini
from turnkeep._providers.gemini.render import GeminiWriter
from turnkeep._providers.gemini.stream import GeminiStream
from turnkeep._providers.openai_chat import read as chat
from turnkeep._providers.openai_chat.render import ChatWriter
from turnkeep._providers.openai_chat.stream import ChatStream
from turnkeep._providers.openai_responses import read as responses
from turnkeep._providers.openai_responses.render import ResponsesWriter
from turnkeep._providers.openai_responses.stream import ResponsesStream
from turnkeep._wire.accumulator import Accumulator, Ending
from turnkeep._wire.fields import Json
from turnkeep._wire.names import ANTHROPIC, BEDROCK, CHAT, GEMINI, RESPONSES
from turnkeep._wire.reader import Reader
from turnkeep._wire.writer import Writer


class Format(NamedTuple):
    vendor: str
    # The request's keys for the history and for the system prompt.
    history_key: str
    system_key: str
    read_item: Callable[[Reader, Json], None]
    read_content: Callable[[Json], Content]
    read_response: Callable[[Reader, Json, bool], Ending]
    writer: type[Writer]
    stream: type[Accumulator]


REGISTRY = {
    name: Format(
        vendor, history, system, read.read_item, read.read_content, read.read_response, writer, stream
    )
    for name, vendor, history, system, read, writer, stream in (
        (ANTHROPIC, "anthropic", "messages", "system", anthropic, AnthropicWriter, AnthropicStream),
        (CHAT, "openai", "messages", "system", chat, ChatWriter, ChatStream),
        (RESPONSES, "openai", "input", "instructions", responses, ResponsesWriter, ResponsesStream),
        (GEMINI, "google", "contents", "systemInstruction", gemini, GeminiWriter, GeminiStream),
        (BEDROCK, "amazon-bedrock", "messages", "system", bedrock, BedrockWriter, BedrockStream),
    )
}
