"""Taking back one item. The message that held it stays on a branch, and a copy without it takes its place."""

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._model.calls import call_at
from turnkeep._model.messages import Message, compaction_of, with_info, with_part
from turnkeep._model.parts import ToolState
from turnkeep._model.view import model_view, span_of_view
from turnkeep._operations.replace import append_all
from turnkeep._wire.fields import Json
from turnkeep.integrations._openai_agents import add_items
from turnkeep.integrations._openai_agents.get_items import Listed, list_items
from turnkeep.integrations._openai_agents.item_notes import Notes, notes_of, with_notes


def pop(change: Change) -> Json | None:
    history = change.tree.history
    view = model_view(history)
    if not (listed := list_items(view)):
        return None
    *others, last = listed
    edits, spelled_out = _without(view, last), []
    if last.note is None and not _leaves(view, edits, others):
        # Another provider's message is rendered as a whole, so what is left of it is stored as items.
        edits = dict.fromkeys(range(last.position, len(view)))
        spelled_out = [one.item for one in others if one.position == last.position]
    ids = {view[position].id for position in edits}
    first = len(history) - span_of_view(history)
    start = next(at for at, message in enumerate(history[first:], first) if message.id in ids)
    if any(message.info.summary or compaction_of(message) for message in history[start:]):
        # The compaction rests on what is being taken back, so its view is written out as plain messages.
        start = 0
        edited = [edits.get(at, _copy(one) if one.info.summary else one) for at, one in enumerate(view)]
    else:
        by_id = {view[position].id: message for position, message in edits.items()}
        edited = [by_id.get(message.id, message) for message in history[start:]]
    change.keep_first(start)
    append_all(change, [message for message in edited if message is not None], set())
    add_items.add_all(change, add_items.read_items(add_items.copy_items(spelled_out)))
    change.allow_redo()
    return last.item


def _leaves(view: list[Message], edits: dict[int, Message | None], wanted: list[Listed]) -> bool:
    edited = [edits.get(position, message) for position, message in enumerate(view)]
    left = list_items([message for message in edited if message is not None])
    return [one.item for one in left] == [one.item for one in wanted]


def _without(view: list[Message], last: Listed) -> dict[int, Message | None]:
    """What becomes of the messages that change, by their position. None takes one out."""
    message = view[last.position]
    if last.call is None:
        return {last.position: _shortened(_copy(message))}
    call = call_at(message, last.call)
    reopened = replace(
        call, state=ToolState("running", call.state.input), notes=replace(call.notes, interim=())
    )
    edits = {last.position: _copy(with_part(message, last.call, reopened))}
    if last.note is not None:
        position, index = last.note
        host = edits.get(position) or _copy(view[position])
        notes = notes_of(host)
        edits[position] = with_notes(host, notes._replace(results=notes.results[:index]))
    return dict(edits)


def _copy(message: Message) -> Message:
    """What it cost is counted once, with the original."""
    return with_info(message, tokens=None, cost=None, summary=None)


def _shortened(message: Message) -> Message | None:
    def count(message: Message) -> int:
        return sum(one.call is None for one in list_items([message]))

    before, items = count(message), list(notes_of(message).items)
    while message.role == "assistant" and (message.parts or items):
        noted = sum(note["parts"] for note in items)
        end = noted - items.pop()["parts"] if items and noted >= len(message.parts) else -1
        message = with_notes(replace(message, parts=message.parts[:end]), Notes(items))
        if (left := count(message)) < before:
            return message if left else None
    return None
