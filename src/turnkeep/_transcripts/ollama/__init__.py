"""The messages, requests and replies of Ollama's own API, where they differ from Chat's."""

from turnkeep._transcripts.transcript import Document, Transcript
from turnkeep._wire.fields import Json
from turnkeep._wire.reader import Reader

_REPLY = frozenset({"model", "created_at", "message", "done_reason", "prompt_eval_count", "eval_count"})


class Ollama(Transcript):
    name, title, is_listed = "ollama", "Ollama", True
    marks = frozenset({"images", "Images", "tool_name", "message", "done"})

    def is_document(self, document: Document) -> bool:
        """A request with only what Chat has too is left to Chat."""
        if not isinstance(document, dict) or document.keys().isdisjoint(("options", "keep_alive", "think")):
            return super().is_document(document)
        messages = document.get("messages")
        return isinstance(messages, list) and any(type(one) is dict and self.is_item(one) for one in messages)

    def is_item(self, item: Json) -> bool:
        if "role" not in item:
            has_message = isinstance(item.get("message"), dict) and (
                "done" in item or _REPLY.issuperset(item)
            )
            return has_message or ("done" in item and isinstance(item.get("response"), str))
        images = item.get("images") or item.get("Images")
        if "parts" in item or (item.get("tool_call_id") and not images):
            return False
        has_images = isinstance(images, list | tuple) and any(not isinstance(one, dict) for one in images)
        return has_images or bool(item.get("tool_name") and str(item["role"]).lower() == "tool")

    def read_item(self, reader: Reader, item: Json) -> None:
        from turnkeep._transcripts.ollama import read

        read.read_item(reader, item)

    def is_piece(self, item: Json) -> bool:
        return item.get("done") is False

    def joined(self, piece: Json, following: Json) -> Json | None:
        from turnkeep._transcripts.common.stream_pieces import added_up

        return added_up(piece, following) if "done" in following else None


TRANSCRIPT = Ollama()
