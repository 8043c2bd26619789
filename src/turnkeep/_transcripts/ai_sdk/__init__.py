"""The Vercel AI SDK's UI messages. Its model messages can be read too."""

from msgspec.structs import replace

from turnkeep._model.messages import Message
from turnkeep._model.parts import ProviderPart, TextPart
from turnkeep._transcripts.transcript import Occasion, StoredSession, Transcript, Written
from turnkeep._wire.fields import Json
from turnkeep._wire.provider_parts import UNSPOKEN
from turnkeep._wire.reader import Reader
from turnkeep._wire.signs import SPEAKERS

_VERSION_4 = ("toolInvocations", "experimental_attachments")
_OWN_BLOCKS = (
    "tool-call",
    "tool-result",
    "tool-approval-request",
    "tool-approval-response",
    "reasoning-file",
)
# The key by which a model message's part differs from others of its type.
_TELLING = {"image": ("image",), "file": ("mediaType", "mimeType"), "reasoning": ("text",)}


class AiSdk(Transcript):
    name, title, is_listed, writes = "ai-sdk", "the AI SDK", True, True
    marks = frozenset({"parts", *_VERSION_4})
    block_types = frozenset({*_OWN_BLOCKS, *_TELLING})

    def is_item(self, item: Json) -> bool:
        if str(item.get("role")).lower() not in SPEAKERS:
            return False
        if isinstance(parts := item.get("parts"), list | tuple):
            is_typed = any(isinstance(part, dict) and _is_ui_part(part) for part in parts)
            return is_typed or (not parts and "id" in item)
        blocks = item["content"] if isinstance(item.get("content"), list | tuple) else ()
        return any(map(item.get, _VERSION_4)) or any(map(_is_model_part, blocks))

    def read_item(self, reader: Reader, item: Json) -> None:
        from turnkeep._transcripts.ai_sdk import read

        read.read_item(reader, item)

    def write(self, session: StoredSession, occasion: Occasion) -> Written:
        from turnkeep._transcripts.ai_sdk import write

        return write.write(session)

    def as_sent(self, message: Message) -> Message | None:
        """Data parts and sources are for the page alone."""
        kept = tuple(part for part in message.parts if not _is_for_the_page(part))
        if len(kept) == len(message.parts):
            return message
        return replace(message, parts=kept) if kept else None


def _is_ui_part(part: Json) -> bool:
    return isinstance(part.get("type"), str) and part.keys().isdisjoint(("functionCall", "functionResponse"))


def _is_model_part(block: object) -> bool:
    if not isinstance(block, dict) or not isinstance(kind := block.get("type"), str):
        return False
    is_told = any(key in block for key in _TELLING.get(kind, ())) and "summary" not in block
    return is_told or kind in _OWN_BLOCKS


def _is_for_the_page(part: object) -> bool:
    is_unspoken = type(part) is ProviderPart and part.wire.form == UNSPOKEN
    return is_unspoken or (type(part) is TextPart and bool(part.ignored))


TRANSCRIPT = AiSdk()
