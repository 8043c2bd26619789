"""From a run's note to its event. The record has moved on since, so a call is put back as it then stood."""

import contextlib
import itertools
from collections.abc import Collection

from msgspec.structs import replace

import turnkeep.events as events
from turnkeep._engine.tree import Tree
from turnkeep._model.answer import Joining, opens_answer
from turnkeep._model.calls import call_at, result_of
from turnkeep._model.messages import Message, is_reply
from turnkeep._model.outcome import Outcome
from turnkeep._model.parts import CallNotes, ToolCall, ToolPart, ToolState, ToolStatus
from turnkeep._model.reply_text import answer_in
from turnkeep._model.usage import Usage
from turnkeep._model.values import loads
from turnkeep._operations.run_notes import CallMoved, Ended, ReplyBegan, ReplyEnded, Summarised


def event_of(
    tree: Tree, note: ReplyBegan | ReplyEnded | CallMoved | Summarised, cursor: str
) -> events.Event | None:
    """None if a repair has taken what it points at."""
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


def joining(tree: Tree, own: Collection[int], is_over: bool, is_newcomer: bool) -> Joining:
    """`own` are the numbers of the run's replies so far."""
    numbers = itertools.takewhile(lambda one: not opens_answer(tree.peek(one)), tree.history.numbers_back())
    answer = {number for number in numbers if is_reply(tree.peek(number))}
    # The events of a run that is over would show calls as held that have been decided since.
    told = set() if is_over and is_newcomer else answer.intersection(own)
    passed = frozenset(tree.peek(number).id for number in own if number not in told and tree.holds(number))
    return Joining(tuple(map(tree.message, sorted(answer - told))), passed, is_newcomer)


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
