"""A session as items: the SDK's own exactly as they came, and any other in the Responses format."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from turnkeep._model.calls import arrival, call_at, is_pruned, result_of
from turnkeep._model.history import Timeline
from turnkeep._model.messages import Message
from turnkeep._model.parts import Part, ToolPart
from turnkeep._model.setup import Setup
from turnkeep._model.values import thaw
from turnkeep._model.view import model_view, newest_first
from turnkeep._providers.openai_responses.read import FORMAT
from turnkeep._providers.profiles import Profile
from turnkeep._render.repair_pass import Pass
from turnkeep._wire.fields import Json, id_at
from turnkeep._wire.writer import Target
from turnkeep.integrations._openai_agents.item_notes import item_of, notes_of

# A message's position in the view, and that of a part or a note in the message.
Spot: TypeAlias = tuple[int, int]


class Listed(NamedTuple):
    """An item and its message. A result also has its `call`, and its `note` if the SDK added it."""

    item: Json
    position: int
    call: int | None = None
    note: Spot | None = None


def list_items(view: Sequence[Message]) -> list[Listed]:
    return list(_Lister(view))


def open_calls(view: Sequence[Message]) -> dict[tuple[str, int], str]:
    """The id under which each open call is listed, by its message's id and its index there."""
    lister = _Lister(view)
    list(lister)
    return lister.open_calls


def last_items(history: Timeline, limit: int | None) -> list[Json]:
    """Reads back through the view until it has enough items, and none depends on an earlier message."""
    if limit is None:
        return [one.item for one in list_items(model_view(history))]
    older, count = newest_first(history), 1 + min(max(limit, 0), len(history))
    view: list[Message] = []
    while True:
        view[:0] = reversed(list(itertools.islice(older, count - len(view))))
        if (is_whole := len(view) < count) or _stands_alone(view):
            listed = list_items(view)
            if is_whole or len(listed) >= limit:
                return [one.item for one in listed[max(len(listed) - limit, 0) :]]
        count *= 2


def _stands_alone(view: Sequence[Message]) -> bool:
    """Whether these messages give the same items without those before them.

    A result may belong to an earlier call, and the id of a call that the SDK did not add depends on the ids
    before it.
    """
    if any(message.tool_calls and not notes_of(message).items for message in view):
        return False
    answered = sum(type(part) is ToolPart and part.answered for message in view for part in message.parts)
    return answered == len(_result_notes(view)) == sum(len(notes_of(message).results) for message in view)


class _Lister:
    def __init__(self, view: Sequence[Message]) -> None:
        self._view = view
        self._pass = Pass(Target(FORMAT, Profile.of(FORMAT), Setup()))
        # For a result of the SDK's own call, whose rendering must not change the ids of later calls.
        self._aside = self._pass.fork()
        self._notes = _result_notes(view)
        # Results that came after a later message than their call's, by that message.
        self._late: dict[int, list[Listed]] = {}
        self.open_calls: dict[tuple[str, int], str] = {}

    def __iter__(self) -> Iterator[Listed]:
        for position, message in enumerate(self._view):
            items, outputs = self._said(message)
            yield from (Listed(item, position) for item in items)
            for index in _by_arrival(message.parts):
                if not (call := call_at(message, index)).answered:
                    if index in outputs or notes_of(message).items:
                        self.open_calls[message.id, index] = outputs.get(index, {}).get(
                            "call_id", call.call_id
                        )
                elif result := self._result(position, index, outputs):
                    after = result.note[0] if result.note else position
                    self._late.setdefault(after, []).append(result)
            # Those without a note come first, so that the one which was added last is the last.
            yield from sorted(self._late.pop(position, []), key=lambda one: one.note or (-1, 0))

    def _said(self, message: Message) -> tuple[list[Json], dict[int, Json]]:
        """The message's items other than results, and any rendered results by their call's index."""
        items, used = [], 0
        for note in notes_of(message).items:
            parts = message.parts[used : used + note["parts"]]
            if len(parts) < note["parts"] or (item := item_of(note["shape"], parts)) is None:
                return _rendered(self._pass, message, 0)
            items.append(item)
            used += len(parts)
        if used == len(message.parts):
            return items, {}
        more, outputs = _rendered(self._pass, message, used)
        return items + more, outputs

    def _result(self, position: int, index: int, outputs: dict[int, Json]) -> Listed | None:
        message = self._view[position]
        part, spot = call_at(message, index), self._notes.get((position, index))
        item = outputs.get(index)
        if spot is not None and not is_pruned(part.state):
            shape = notes_of(self._view[spot[0]]).results[spot[1]]["shape"]
            if (exact := item_of(shape, [result_of(part.state)])) is not None:
                # A call that is rendered may have taken another id since, or have its own back.
                call_id = (item or {}).get("call_id", part.call_id)
                is_same = call_id == (id_at(exact, "call_id") or id_at(exact, "id"))
                item = exact if is_same or not call_id else exact | {"call_id": call_id}
        if item is None and notes_of(message).items:
            item = _rendered(self._aside, message, index, index + 1)[1][index] | {"call_id": part.call_id}
        return None if item is None else Listed(item, position, index, spot)


def _rendered(
    repair: Pass, message: Message, start: int, end: int | None = None
) -> tuple[list[Json], dict[int, Json]]:
    parts, turns = message.parts[start:end], repair.writer.turns
    turns.clear()
    # After a user's turn anything may follow, so the pass adds no filler.
    repair.last = "user"
    repair.add([replace(message, parts=parts)])
    items = [repair.mended(item) for item in thaw(turns)]
    order = _by_arrival(parts) if items else []
    said = len(items) - len(order)
    return items[:said], {start + index: item for index, item in zip(order, items[said:], strict=True)}


def _by_arrival(parts: Sequence[Part]) -> list[int]:
    """The calls' indexes, in the order of their results. The unanswered come last."""
    found = [(arrival(part), index) for index, part in enumerate(parts) if type(part) is ToolPart]
    return [index for _, index in sorted(found)]


def _result_notes(view: Sequence[Message]) -> dict[Spot, Spot]:
    """For each call that the SDK answered, where the note of its result is."""
    by_id: dict[str, list[Spot]] = {}
    found = {}
    for position, message in enumerate(view):
        for index, part in enumerate(message.parts):
            if type(part) is ToolPart:
                by_id.setdefault(part.call_id, []).append((position, index))
        for index, note in enumerate(notes_of(message).results):
            # The call may be in a summary by now.
            if note["back"] < len(spots := by_id.get(note["call"], [])):
                found[spots[-1 - note["back"]]] = position, index
    return found
