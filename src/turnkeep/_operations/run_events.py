"""From a run's note to its event. The record has moved on since, so a call is put back as it then stood."""

import contextlib

from msgspec.structs import replace

import turnkeep.events as events
from turnkeep._engine.tree import Tree
from turnkeep._model.calls import call_at, result_of
from turnkeep._model.messages import Message
from turnkeep._model.outcome import Outcome
from turnkeep._model.parts import CallNotes, ToolCall, ToolPart, ToolState, ToolStatus
from turnkeep._model.usage import Usage
from turnkeep._model.values import loads
from turnkeep._model.words_of_reply import answer_in
from turnkeep._operations.run_notes import Began, CallMoved, Ended, ReplyBegan, ReplyEnded, Summarised


def event_of(
    tree: Tree, note: Began | ReplyBegan | ReplyEnded | CallMoved | Summarised, cursor: str
) -> events.Event | None:
    """None if a repair has taken what it points at."""
    if isinstance(note, Began):
        return events.RunStarted(cursor)
    if not tree.holds(note.number):
        return None
    message = tree.message(note.number)
    match note:
        case ReplyBegan():
            return events.MessageStarted(cursor, message.id)
        case ReplyEnded(answered=answered):
            return events.MessageFinished(cursor, message.id, _as_it_came(message, answered))
        case Summarised():
            return events.Compacted(cursor, message.id, message)
    part = call_at(message, note.at)
    if note.to == "held":
        return events.ApprovalRequested(cursor, message.id, _call_as(part, "awaiting_approval"))
    if note.to == "started":
        return events.ToolStarted(cursor, message.id, _call_as(part, "running"))
    return events.ToolFinished(cursor, message.id, part.call, result_of(part.state).text)


def _untouched(part: ToolPart) -> ToolPart:
    notes = CallNotes(part.notes.wire, part.notes.arguments)
    return replace(part, state=ToolState("pending", part.state.input), notes=notes)


def _as_it_came(reply: Message, answered: tuple[int, ...]) -> Message:
    parts = [
        _untouched(part) if type(part) is ToolPart and at not in answered else part
        for at, part in enumerate(reply.parts)
    ]
    return replace(reply, parts=tuple(parts))


def _call_as(part: ToolPart, status: ToolStatus) -> ToolCall:
    return replace((_untouched(part) if status == "awaiting_approval" else part).call, status=status)


def outcome_of(tree: Tree, note: Ended, error: str | None, usage: Usage) -> Outcome:
    """`error` is a cause that no reply has."""
    reply = tree.peek(note.text) if tree.holds(note.text) else None
    if tree.holds(note.error):
        error = tree.peek(note.error).error
    elif note.reason == "cut":
        error = error or "The model gave no usable reply."
    pending = [
        _call_as(call_at(tree.peek(number), at), status)
        for number, at, status in note.pending
        if tree.holds(number)
    ]
    output = None
    if reply is not None and note.output is not None:
        # A redaction may have broken it.
        with contextlib.suppress(ValueError, LookupError):
            output = loads(answer_in(reply))[note.output] if note.output else loads(answer_in(reply))
    return Outcome(note.reason, reply.text if reply else None, pending, error, output, usage)
