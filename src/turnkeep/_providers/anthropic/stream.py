"""Anthropic's stream events, into the response that they add up to."""

from turnkeep._wire.accumulator import Accumulator, Pieces
from turnkeep._wire.fields import (
    Json,
    as_list,
    as_object,
    id_at,
    object_at,
    parsed_or,
    text_at,
    without_nulls,
)


class AnthropicStream(Accumulator):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[object, Pieces] = {}
        self._closed: set[object] = set()
        self._usage: Json = {}
        self._stop = ""

    def feed(self, event: Json) -> None:
        index = id_at(event, "index")
        match event.get("type"):
            case "message_start":
                message = object_at(event, "message")
                self.model = text_at(message, "model")
                self._usage |= without_nulls(object_at(message, "usage"))
                # A reply that is ready at once may come whole in its first event.
                self._stop = text_at(message, "stop_reason")
                for at, block in enumerate(
                    as_list(message.get("content"), '"content"') if self._stop else ()
                ):
                    self._blocks[str(at)] = Pieces(as_object(block, "a content block"))
            case "message_stop":
                self.finished = bool(self._stop)
            case "content_block_start":
                block = object_at(event, "content_block")
                self._blocks[index] = Pieces(block)
                self.grow(index, "text", text_at(block, "text"))
                self.grow(index, "reasoning", text_at(block, "thinking"))
            case "content_block_delta":
                self._delta(index, object_at(event, "delta"))
            case "content_block_stop":
                self._closed.add(index)
            case "message_delta":
                self._stop = text_at(object_at(event, "delta"), "stop_reason") or self._stop
                self._usage |= without_nulls(object_at(event, "usage"))
                self.finished = bool(self._stop)

    def _delta(self, index: object, delta: Json) -> None:
        if index not in self._blocks:
            self._blocks[index] = Pieces({"type": "thinking" if "thinking" in delta else "text"})
        block = self._blocks[index]
        if delta.get("type") == "citations_delta":
            block.fields["citations"] = [*(block.fields.get("citations") or ()), delta.get("citation")]
            return
        for key, value in delta.items():
            if key != "type" and isinstance(value, str):
                block.append(key, value)
        self.grow(index, "text", text_at(delta, "text"))
        self.grow(index, "reasoning", text_at(delta, "thinking"))

    def response(self) -> Json:
        content = []
        for index, pieces in self._blocks.items():
            block, closed = pieces.whole(), index in self._closed or self.finished
            arguments = block.pop("partial_json", "")
            if block.get("type") == "tool_use":
                block["input"] = parsed_or(arguments, arguments) if arguments else block.get("input")
            elif block.get("type") == "thinking" and not closed:
                block.pop("signature", None)
            elif block.get("type") not in ("text", "thinking") and not closed:
                continue
            elif arguments:
                block["input"] = parsed_or(arguments, {})
            content.append(block)
        return {"model": self.model, "content": content, "stop_reason": self._stop, "usage": self._usage}
