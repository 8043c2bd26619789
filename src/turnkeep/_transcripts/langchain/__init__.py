"""LangChain's messages: its objects, and all the ways in which it saves them."""

from turnkeep._transcripts.transcript import Document, Transcript
from turnkeep._wire.fields import Json, respell
from turnkeep._wire.reader import Reader
from turnkeep._wire.signs import SPEAKERS

# Where a LangGraph checkpoint, a snapshot and a dumped prompt have their state.
_HOLDERS = ("channel_values", "values", "kwargs")
_SPELLED = frozenset({"type", "data", "content", "role"})
# The last three are claimed only to be refused. A provider's reader would take them for a new kind of item.
_OWN_KEYS = ("content", "additional_kwargs", "tool_calls", "text", "value", "message")
_MEDIA = ("image", "audio", "video", "file")
_OWN_BLOCKS = ("text-plain", "non_standard", "server_tool_call", "server_tool_result")


class LangChain(Transcript):
    name, title, is_listed = "langchain", "LangChain", True
    is_in_state = True
    marks = frozenset({"type", "lc", "data", "additional_kwargs"})
    block_types = frozenset({*_MEDIA, *_OWN_BLOCKS, "reasoning", "tool_call"})

    def is_document(self, document: Document) -> bool:
        if not isinstance(document, dict):
            return super().is_document(document)
        return "messages" not in document and self.as_request(document) is not document

    def as_request(self, document: Json) -> Json:
        states = (document.get(key) for key in _HOLDERS if "messages" not in document)
        return next((one for one in states if isinstance(one, dict) and "messages" in one), document)

    def is_item(self, item: Json) -> bool:
        if "lc" in item:
            return item.get("type") == "constructor" and "Message" in str(item.get("id"))
        if (
            len(item) == 2
            and "type" in item
            and isinstance(data := item.get("data"), dict)
            and "content" in data
        ):
            return True
        kind = item.get("type")
        if isinstance(kind, str) and (kind.lower() in SPEAKERS or kind.endswith("Chunk") or kind == "remove"):
            item = respell(item, _SPELLED)
            if "role" not in item:
                return isinstance(item.get("data"), dict) or not item.keys().isdisjoint(_OWN_KEYS)
            if "additional_kwargs" in item:
                return True
        if "role" not in item or "parts" in item:
            return False
        blocks = item["content"] if isinstance(item.get("content"), list) else ()
        return bool(item.get("additional_kwargs")) or any(map(_is_standard_block, blocks))

    def as_item(self, value: object) -> Json | None:
        if isinstance(value, list | tuple):
            # It takes a pair of a role and content for a message.
            is_pair = len(value) == 2 and isinstance(value[0], str) and value[0] in SPEAKERS
            return {"type": value[0], "content": value[1]} if is_pair else None
        if not (hasattr(value, "additional_kwargs") and hasattr(value, "response_metadata")):
            return None
        from turnkeep._transcripts.common.saved_content import as_saved

        saved: Json = as_saved(value)
        return saved

    def read_item(self, reader: Reader, item: Json) -> None:
        from turnkeep._transcripts.langchain import read

        read.read_item(reader, item)

    def is_piece(self, item: Json) -> bool:
        return "AIMessageChunk" in str(item.get("id" if "lc" in item else "type"))

    def joined(self, piece: Json, following: Json) -> Json | None:
        from turnkeep._transcripts.langchain import serialised

        return serialised.joined(piece, following)


def _is_standard_block(block: object) -> bool:
    if not isinstance(block, dict):
        return False
    if (kind := block.get("type")) in _MEDIA:
        is_linked = kind == "image" and not block.keys().isdisjoint(("url", "file_id"))
        return "source" not in block and (is_linked or "base64" in block or "source_type" in block)
    if kind == "reasoning":
        return kind in block
    return kind in _OWN_BLOCKS or (kind == "tool_call" and "args" in block)


TRANSCRIPT = LangChain()
