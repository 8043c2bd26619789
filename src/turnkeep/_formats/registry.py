"""Each format's reader, writer and stream accumulator."""

from collections.abc import Callable
from typing import NamedTuple

from turnkeep._formats.anthropic import read as anthropic
from turnkeep._formats.anthropic.render import AnthropicWriter
from turnkeep._formats.anthropic.stream import AnthropicStream
from turnkeep._formats.bedrock import read as bedrock
from turnkeep._formats.bedrock.render import BedrockWriter
from turnkeep._formats.bedrock.stream import BedrockStream
from turnkeep._formats.chat import read as chat
from turnkeep._formats.chat.render import ChatWriter
from turnkeep._formats.chat.stream import ChatStream
from turnkeep._formats.fields import Json
from turnkeep._formats.gemini import read as gemini
from turnkeep._formats.gemini.render import GeminiWriter
from turnkeep._formats.gemini.stream import GeminiStream
from turnkeep._formats.names import ANTHROPIC, BEDROCK, CHAT, GEMINI, RESPONSES
from turnkeep._formats.reading import Reader
from turnkeep._formats.responses import read as responses
from turnkeep._formats.responses.render import ResponsesWriter
from turnkeep._formats.responses.stream import ResponsesStream
from turnkeep._formats.streaming import Accumulator, Ending
from turnkeep._formats.writer import Writer
from turnkeep._model.parts import Content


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
