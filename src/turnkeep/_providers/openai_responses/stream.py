"""Responses stream events, into the response that they add up to."""

from turnkeep._wire.accumulator import Accumulator, Pieces, arguments_of, is_placeholder
from turnkeep._wire.fields import Json, as_list, as_object, id_at, object_at, text_at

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
        self._arguments: dict[int, str] = {}
        self._positions: dict[object, int] = {}
        self._passages: dict[int, tuple[str, str, str]] = {}
        self._response: Json = {}

    def feed(self, event: Json) -> None:
        kind = text_at(event, "type")
        if kind in _DELTAS:
            position, text = self._position(event, {"type": _DELTAS[kind]}), text_at(event, "delta")
            if _DELTAS[kind] == "reasoning" and text:
                # A whole item has a blank line between the passages of its reasoning.
                passage = kind, id_at(event, "summary_index"), id_at(event, "content_index")
                text = "\n\n" * (self._passages.get(position, passage) != passage) + text
                self._passages[position] = passage
            self._items[position].append("delta", text)
            if _DELTAS[kind] in ("message", "reasoning"):
                self.grow(position, "text" if _DELTAS[kind] == "message" else "reasoning", text)
        elif kind == "response.output_item.added":
            self._position(event, object_at(event, "item"), added=True)
        elif kind == "response.output_item.done":
            item = object_at(event, "item")
            self._done[self._position(event, item)] = item
        elif kind == "response.function_call_arguments.done":
            position = self._position(event, {"type": "function_call"})
            self._arguments[position] = text_at(event, "arguments")
        elif event.get("response") is not None:
            self._response = object_at(event, "response")
            self.model = text_at(self._response, "model") or self.model
            self.finished = kind in ("response.completed", "response.incomplete", "response.done")

    def _position(self, event: Json, item: Json, added: bool = False) -> int:
        """Gateways leave out, repeat or keep changing any one of an item's index and ids."""
        index = id_at(event, "output_index")
        ids = [one for one in (id_at(item, "call_id"), id_at(event, "item_id"), id_at(item, "id")) if one]
        names: list[object] = [*((index, one) for one in ids), *ids]
        if index:
            names.append((index,))
        known = (self._positions[name] for name in names if name in self._positions)
        # With nothing that names an item, it can only be the last one.
        last = [len(self._items) - 1] if self._items and not (index and ids and "id" in item) else []
        position = None if added else next((at for at in (*known, *last) if self._is_open(at, item)), None)
        if position is None:
            position = len(self._items)
            self._items.append(Pieces(item))
        self._positions.update(dict.fromkeys(names, position))
        return position

    def _is_open(self, position: int, item: Json) -> bool:
        same_kind = self._items[position].fields.get("type") == item.get("type")
        done = self._done.get(position, item)
        # A gateway may close a call before it sends the arguments.
        is_late = item == {"type": "function_call"} and is_placeholder(done.get("arguments"))
        return same_kind and (done == item or is_late)

    def response(self) -> Json:
        response = self._response | {"model": self.model}
        items = [self._item(at) for at in range(len(self._items))]
        if self.finished and response.get("output"):
            final = [as_object(item, "an output item") for item in as_list(response["output"], '"output"')]
            return response | {"output": _filled_in(final, [item for item in items if item])}
        status = {"status": "in_progress"} if not self.finished and response.get("status") != "failed" else {}
        stored = {} if self.finished else {"store": False}
        return response | status | stored | {"output": [item for item in items if item]}

    def _item(self, position: int) -> Json | None:
        pieces = self._items[position]
        item = self._done.get(position) or _unfinished(pieces.whole())
        if item is None or item.get("type") != "function_call":
            return item
        if is_placeholder(streamed := self._arguments.get(position)):
            streamed = arguments_of(pieces.of("delta")) or streamed
        if position in self._done:
            return _with_arguments(item, streamed)
        return item | {"arguments": streamed or pieces.fields.get("arguments")}


def _filled_in(final: list[Json], streamed: list[Json]) -> list[Json]:
    """Finds each call among those that were streamed: by its id, or else by its turn among its namesakes."""
    filled = list(final)
    # The surer match comes last, and so stands.
    for keys in (("name",), ("call_id",), ("name", "call_id")):
        twins = _calls_by(keys, streamed)
        for label, places in _calls_by(keys, final).items():
            if len(places) == len(twins.get(label, ())):
                for place, twin in zip(places, twins[label], strict=True):
                    filled[place] = _with_arguments(final[place], streamed[twin].get("arguments"))
    return filled


def _calls_by(keys: tuple[str, ...], items: list[Json]) -> dict[tuple[str, ...], list[int]]:
    places: dict[tuple[str, ...], list[int]] = {}
    for place, item in enumerate(items):
        if item.get("type") == "function_call":
            places.setdefault(tuple(id_at(item, key) for key in keys), []).append(place)
    return places


def _with_arguments(item: Json, streamed: object) -> Json:
    """A gateway's last word on a call may lack the arguments that it has streamed."""
    lacking = item.get("type") == "function_call" and is_placeholder(item.get("arguments"))
    return item | {"arguments": streamed} if lacking and streamed else item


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
