"""The blocks in a message's content: LangChain's standard ones, and the providers' own."""

from msgspec.structs import replace

from turnkeep._model.parts import Content, FilePart, ReasoningPart, TextPart
from turnkeep._model.values import freeze
from turnkeep._providers.registry import PROVIDERS
from turnkeep._transcripts.common.saved_content import file_from, held_file, hosted_call, unknown_block
from turnkeep._transcripts.common.signed_parts import ANTHROPIC, BEDROCK, GEMINI, RESPONSES, thought
from turnkeep._wire import media
from turnkeep._wire.fields import (
    Json,
    as_blocks,
    object_at,
    parsed_or,
    respell,
    rest,
    text_at,
    wire,
)
from turnkeep._wire.unread_keys import beside, expect_all_read, strings_in

FORMAT = "langchain"
THOUGHTS = ("reasoning", "thinking", "redacted_thinking", "reasoning_content")

_TEXT = frozenset({"type", "text"})
_FILES = ("image", "audio", "video", "file", "text-plain", "media")
_FILE_CONTENT = ("base64", "data", "url", "file_uri", "file_id", "text")


def blocks_of(content: object) -> list[Json]:
    """Without the `index` that streaming leaves, and with what is not standard out of its wrapping."""
    blocks = []
    for block in as_blocks(content):
        if block.get("type") == "non_standard":
            expect_all_read(block, {"type"}, "value")
            block = object_at(block, "value")
        block = {key: value for key, value in respell(block, _TEXT).items() if key != "index"}
        if isinstance(streamed := block.get("partial_json"), str) and not block.get("input"):
            block["input"] = parsed_or(block.pop("partial_json"), streamed or {})
        if block != {"type": "text", "text": ""}:
            blocks.append(block)
    return blocks


def with_extras(block: Json) -> Json:
    """A standard block has a provider's own keys under "extras"."""
    return object_at(block, "extras") | block


def read_content(block: Json, format: str = "") -> Content:
    """`format` is that of the provider which wrote it, if that is known."""
    kind = text_at(block, "type")
    if kind in ("text", "refusal"):
        return TextPart(text_at(block, kind), wire(FORMAT, beside(block, {"type", kind}, kind)))
    if kind in _FILES and block.keys().isdisjoint(("source", kind)):
        return _read_file(block, kind)
    if kind.startswith("server_tool_") and kind != "server_tool_use":
        return hosted_call(FORMAT, kind, block, *map(block.get, ("name", "args", "output")))
    if kind == "json":
        return hosted_call(FORMAT, kind, block, block.get(kind))
    # LangChain gives Bedrock's blocks a type, which Bedrock's own lack.
    own = {kind: block[kind]} if kind in block and _is_bedrocks_file(block[kind]) else block
    for provider in PROVIDERS.values():
        if provider.signs.is_block(own):
            return provider.read.content(freeze(own))
    if not kind:
        return unknown_block(FORMAT, next(iter(block), "block"), block)
    return unknown_block(RESPONSES if format == RESPONSES and kind.endswith("_call") else FORMAT, kind, block)


def _is_bedrocks_file(value: object) -> bool:
    return isinstance(value, dict) and value.keys() >= {"format", "source"}


def _read_file(block: Json, kind: str) -> FilePart:
    expect_all_read(block, {"title", "context", "extras"}, *_FILE_CONTENT)
    notes = object_at(block, "metadata") | with_extras(block)
    name = text_at(notes, "filename") or text_at(notes, "title")
    mime = text_at(block, "mime_type") or (kind if kind in _FILES[:3] else "")
    if text := text_at(block, "text"):
        file = media.inline_file("text/plain", freeze(text.encode("utf-8", "replace")), name or None)
    elif held := text_at(block, "id" if block.get("source_type") == "id" else "file_id"):
        return held_file(held, mime, name)
    else:
        file = file_from(next(filter(None, (text_at(block, key) for key in _FILE_CONTENT)), ""), mime, name)
    return replace(file, wire=wire(FORMAT, rest(block, {"type", "mime_type", *_FILE_CONTENT})))


def read_thoughts(block: Json, format: str) -> list[ReasoningPart]:
    kind, known = text_at(block, "type"), with_extras(block)
    if kind == "redacted_thinking":
        return [thought("", ANTHROPIC, redacted=text_at(block, "data"))]
    if kind == "reasoning_content":
        expect_all_read(block, set(), kind)
        known, format = object_at(block, kind), BEDROCK
    elif kind == "thinking" and format != GEMINI:
        format = ANTHROPIC
    elif "summary" in known or "encrypted_content" in known or text_at(known, "id").startswith("rs_"):
        format = RESPONSES
    keys = ("reasoning", "thinking", "text", "summary", "content")
    expect_all_read(known, {"extras", "encrypted_content", "redacted_content"}, *keys)
    texts = [text for key in keys for text in strings_in(known.get(key)) if text]
    signature = text_at(known, "signature") or text_at(known, "encrypted_content")
    redacted, item = text_at(known, "redacted_content"), text_at(known, "id")
    if format == RESPONSES and item:
        return [thought(text, format, signature, item=item) for text in texts or [""]]
    return [thought("\n\n".join(texts), format, signature, redacted)]
