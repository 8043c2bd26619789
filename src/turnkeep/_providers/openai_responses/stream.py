"""Responses stream events, into the response that they add up to."""

from turnkeep._wire.accumulator import Accumulator, Pieces
from turnkeep._wire.fields import Json, id_at, object_at, text_at

_DELTAS = {
    "response.output_text.delta": "message",
    "response.refusal.delta": "message",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.function_call_arguments.delta": "function_call",
    "response.custom_tool_call_input.delta": "custom_tool_call",
}


class ResponsesStream(Accumulator):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[Pieces] = []
        self._done: dict[int, Json] = {}
        self._positions: dict[object, int] = {}
        self._response: Json = {}

    def feed(self, event: Json) -> None:
        kind = text_at(event, "type")
        if kind in _DELTAS:
            position, text = self._position(event, {"type": _DELTAS[kind]}), text_at(event, "delta")
            self._items[position].append("delta", text)
            if _DELTAS[kind] in ("message", "reasoning"):
                self.grow(position, "text" if _DELTAS[kind] == "message" else "reasoning", text)
        elif kind == "response.output_item.added":
            self._position(event, object_at(event, "item"), added=True)
        elif kind == "response.output_item.done":
            item = object_at(event, "item")
            self._done[self._position(event, item)] = item
        elif event.get("response") is not None:
            self._response = object_at(event, "response")
            self.model = text_at(self._response, "model") or self.model
            self.finished = kind in ("response.completed", "response.incomplete")

    def _position(self, event: Json, item: Json, added: bool = False) -> int:
        """llama.cpp gives no `output_index`, and names a call by its `call_id`."""
        found = (
            id_at(event, "output_index"),
            id_at(event, "item_id"),
            id_at(item, "id"),
            id_at(item, "call_id"),
        )
        names = [name for name in found if name]
        position = None if added else next((self._positions[n] for n in names if n in self._positions), None)
        if position is None:
            if names or added or not self._items:
                self._items.append(Pieces(item))
            position = len(self._items) - 1
        self._positions.update(dict.fromkeys(names, position))
        return position

    def response(self) -> Json:
        response = self._response | {"model": self.model}
        if self.finished and response.get("output"):
            return response
        items = [self._done.get(at) or _unfinished(item.whole()) for at, item in enumerate(self._items)]
        status = {"status": "in_progress"} if not self.finished and response.get("status") != "failed" else {}
        stored = {} if self.finished else {"store": False}
        return response | status | stored | {"output": [item for item in items if item]}


def _unfinished(item: Json) -> Json | None:
    """What has arrived of an item, without the id and encrypted content that only a whole one can use."""
    text, kind = item.get("delta", ""), item.get("type")
    if kind == "message":
        phase = {"phase": item["phase"]} if item.get("phase") else {}
        return {"type": kind, "content": [{"type": "output_text", "text": text}], **phase} if text else None
    if kind == "reasoning":
        return {"type": kind, "summary": [{"type": "summary_text", "text": text}]} if text else None
    if kind in ("function_call", "custom_tool_call"):
        call = {"type": kind, "call_id": item.get("call_id"), "name": item.get("name")}
        return call | {"arguments" if kind == "function_call" else "input": text}
    return None
