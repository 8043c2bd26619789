"""The programs whose saved sessions can be read. All that reads, writes or lists a format finds them here."""

from typing import Literal, TypeAlias

from turnkeep._model.messages import Message
from turnkeep._model.origin import Origin
from turnkeep._transcripts import (
    ai_sdk,
    claude_code,
    codex,
    langchain,
    ollama,
    opencode,
    pi,
    pydantic_ai,
    sharegpt,
)
from turnkeep._transcripts.transcript import Transcript

TRANSCRIPTS: dict[str, Transcript] = {
    package.TRANSCRIPT.name: package.TRANSCRIPT
    for package in (opencode, claude_code, codex, pi, ai_sdk, langchain, pydantic_ai, sharegpt, ollama)
}

TranscriptFormat: TypeAlias = Literal[
    "opencode", "claude-code", "codex", "pi", "ai-sdk", "langchain", "pydantic-ai", "sharegpt", "ollama"
]
"""The name of the format in which another program saves its sessions."""


def is_relayed(origin: Origin) -> bool:
    """Whether a message came through another program, and so may hold any provider's opaque data."""
    return not origin.format or origin.format in TRANSCRIPTS


def as_sent(message: Message) -> Message | None:
    """A message as the program that saved it would show it to a model. None if it would not."""
    transcript = TRANSCRIPTS.get(message.info.origin.format)
    return transcript.as_sent(message) if transcript else message
