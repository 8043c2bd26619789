"""Anthropic's stream events, into the response that they add up to."""

from turnkeep._wire.accumulator import Accumulator, Announced, Pieces, arguments_of
from turnkeep._wire.fields import Json, as_list, as_object, id_at, object_at, parsed_or, text_at

# How the type of a block ends, by the type of its deltas.
_OWNERS = {
    "input_json_delta": "tool_use",
    "thinking_delta": "thinking",
    "signature_delta": "thinking",
    "text_delta": "text",
}


class _Block(Pieces):
    closed = False


class AnthropicStream(Accumulator):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[_Block] = []
        # A gateway may use an index again, or give none. It then means the latest block that had it.
        self._positions: dict[str, int] = {}
        self._last_call: tuple[Announced, int] | None = None
        self._usage: Json = {}
        self._ending: Json = {}

    def feed(self, event: Json) -> None:
        index = id_at(event, "index")
        match event.get("type"):
            case "message_start":
                message = object_at(event, "message")
                self.model = text_at(message, "model")
                self._note(message, message)
                # A reply that is ready at once may come whole in its first event.
                for at, block in enumerate(as_list(message.get("content"), '"content"')):
                    self._begin(str(at), as_object(block, "a content block"))
            case "content_block_start":
                self._begin(index, object_at(event, "content_block"))
            case "content_block_delta":
                self._delta(index, object_at(event, "delta"))
            case "content_block_stop" if self._blocks:
                self._blocks[self._positions.get(index, -1)].closed = True
            case "message_delta":
                self._note(object_at(event, "delta"), event)
                self.finished = bool(self._ending)
            case "message_stop":
                self._note({}, event)
                self.finished = bool(self._ending) or all(block.closed for block in self._blocks)

    def _note(self, ending: Json, counted: Json) -> None:
        if ending.get("stop_reason"):
            self._ending = {key: ending.get(key) for key in ("stop_reason", "stop_details")}
        # Counts only grow, so a later zero is a placeholder.
        self._usage |= {key: value for key, value in object_at(counted, "usage").items() if value}

    def _begin(self, index: str, block: Json) -> None:
        if block.get("type") == "tool_use":
            start = Announced(index, id_at(block, "id"), text_at(block, "name"))
            if self._goes_on(start, block):
                return
            self._last_call = start, len(self._blocks)
        self._positions[index] = position = len(self._blocks)
        self._blocks.append(_Block(block))
        self.grow(position, "text", text_at(block, "text"))
        self.grow(position, "reasoning", text_at(block, "thinking"))

    def _goes_on(self, start: Announced, block: Json) -> bool:
        if self._last_call is None:
            return False
        earlier, position = self._last_call
        call = self._blocks[position]
        if call.fields.get("input") or not earlier.goes_on_with(start, call.closed, call.of("partial_json")):
            return False
        call.fields["input"], self._positions[start.place] = block.get("input"), position
        return True

    def _delta(self, index: str, delta: Json) -> None:
        position = self._position(index, delta)
        block = self._blocks[position]
        if delta.get("type") == "citations_delta":
            block.fields["citations"] = [*(block.fields.get("citations") or ()), delta.get("citation")]
            return
        for key, value in delta.items():
            if key != "type" and isinstance(value, str):
                block.append(key, value)
        self.grow(position, "text", text_at(delta, "text"))
        self.grow(position, "reasoning", text_at(delta, "thinking"))

    def _position(self, index: str, delta: Json) -> int:
        """The position of the block at this index, unless the delta's type cannot belong to that block."""
        kind = _OWNERS.get(text_at(delta, "type"), "")
        for position in (self._positions.get(index), len(self._blocks) - 1 if self._blocks else None):
            if position is not None and str(self._blocks[position].fields.get("type")).endswith(kind):
                return position
        if kind == "tool_use" and self._last_call:
            return self._last_call[1]
        self._begin(index, {"type": kind or "text"})
        return len(self._blocks) - 1

    def response(self) -> Json:
        content = []
        for pieces in self._blocks:
            block, closed = pieces.whole(), pieces.closed or self.finished
            arguments = arguments_of(pieces.of("partial_json"))
            block.pop("partial_json", None)
            if block.get("type") == "tool_use":
                if not (arguments or block.get("name")):
                    continue
                block["input"] = parsed_or(arguments, arguments) if arguments else block.get("input")
            elif block.get("type") == "thinking" and not closed:
                block.pop("signature", None)
            elif block.get("type") not in ("text", "thinking") and not closed:
                continue
            elif arguments:
                block["input"] = parsed_or(arguments, {})
            content.append(block)
        return {"model": self.model, "content": content, "usage": self._usage, **self._ending}
