"""Adding a message or a result to a history."""

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._errors import Conflict, Redacted
from turnkeep._ingest.reply import name_calls
from turnkeep._model import calls
from turnkeep._model.messages import (
    NO_TIMES,
    Message,
    with_info,
    with_origin,
    with_part,
    with_request,
)
from turnkeep._model.parts import Result, StepFinishPart, ToolPart
from turnkeep._model.values import EMPTY
from turnkeep._operations.annotate import annotated
from turnkeep._operations.redact import brings_back, shown_in
from turnkeep._render.renderer import Renderer
from turnkeep._render.sent import Sent


def _words(message: Message) -> object:
    """What an add said, whatever has happened to its calls since."""
    return message.role, [
        (part.tool, part.state.input, part.call_id)
        if type(part) is ToolPart
        else replace(part, id="", session_id="", message_id="")
        for part in message.parts
        if type(part) is not StepFinishPart
    ]


def says_the_same(stored: Message, message: Message) -> bool:
    return _words(stored) == _words(name_calls(message, stored.id))


def add(change: Change, message: Message, message_id: str | None, after: int | None = None) -> Message:
    """With an id that is already taken, it is a retry: harmless if it says the same."""
    if message_id is not None and change.tree.with_result(message_id) is not None:
        raise id_taken(message_id)
    if (stored := change.find(message_id)) is None:
        return change.append(
            name_calls(_as_new(message), message_id or change.last_number), message_id, after
        )
    if not says_the_same(stored, message):
        raise id_taken(stored.id)
    # A reply to a question that has been undone was never meant for the current branch.
    if after is None:
        expect_current(change, stored.id)
    return stored


def expect_current(change: Change, message_id: str) -> None:
    """To do nothing would lose a message that was meant anew, and to restore it would undo an undo."""
    if not change.is_current(change.tree.number_of(message_id)):
        raise _taken_back(message_id)


def _taken_back(message_id: str) -> Conflict:
    return Conflict(
        f"message {message_id!r} was added before, and has been taken back; "
        "add it under another id, or return to it with redo() or switch()"
    )


def id_taken(message_id: str) -> Conflict:
    return Conflict(f"message {message_id!r} already exists with other content; choose another id")


def add_result(change: Change, call_id: str, result: Result, message_id: str | None) -> Message:
    """`message_id` names the reply that holds the call, or else this add."""
    if message_id is None:
        return change.answer(call_id, result)
    if change.tree.numbers_of(message_id):
        number = change.tree.number_of(message_id)
        if not any(type(part) is ToolPart and part.call_id == call_id for part in change.get(number).parts):
            raise id_taken(message_id)
        return change.answer_at(*calls.locate([(number, change.get(number))], call_id), result)
    if (holder := change.tree.with_result(message_id)) is not None:
        for at, part in enumerate(change.get(holder).parts):
            if type(part) is ToolPart and (part.notes.result_id, part.call_id) == (message_id, call_id):
                # Doing nothing would leave a new call with the same id waiting for this result.
                if not change.is_current(holder) and any(
                    map(change.is_current, change.tree.with_open_call(call_id))
                ):
                    raise _taken_back(message_id)
                return change.answer_at(holder, at, result)
        raise id_taken(message_id)
    number, at = change.locate(call_id)
    call = calls.call_at(reply := change.answer_at(number, at, result), at)
    if call.notes.result_id is not None:
        return reply
    named = replace(call, notes=replace(call.notes, result_id=message_id))
    return change.edit_call(number, at, lambda message, index: with_part(message, index, named))


def _as_new(message: Message) -> Message:
    """A message from any session, without the ids and times that it had there."""
    if not message.info.session_id:
        return message
    parts = tuple(replace(part, id="") for part in message.parts)
    message = with_info(replace(message, parts=parts), time=NO_TIMES, parent_id=None)
    return with_origin(with_request(message, unseen=()), recorder=None)


def add_user(change: Change, message: Message, message_id: str | None) -> Message:
    rest, results = calls.split_results(message)
    notes = message.info.origin.metadata or EMPTY
    for part in results:
        call_id = part.call_id or calls.open_call_named(change.tree.history, part.tool)
        message = change.answer(call_id, part.result)
    return annotated(change, message, notes) if rest is None else add(change, rest, message_id)


def add_reply(change: Change, reply: Message, sent: Sent | None, message_id: str | None) -> Message:
    """Puts a reply after what it answered, and notes the messages that have arrived since."""
    tree = change.tree
    if sent is None:
        return add(change, reply, message_id)
    last = sent.last
    if last is not None and not (
        sent.length <= len(tree.history) and tree.history[sent.length - 1].id == last.id
    ):
        ours = last.session_id == tree.id and tree.numbers_of(last.id)
        if ours and not tree.is_current(number := tree.number_of(last.id)):
            # Its question has been undone meanwhile, so it belongs on that branch.
            return add(change, reply, message_id, after=number)
        return add(change, reply, message_id)
    unseen = tuple(message.id for message in tree.history[sent.length :] if message.role != "assistant")
    return add(change, with_request(reply, unseen=unseen) if unseen else reply, message_id)


def add_whole_reply(
    change: Change, reply: Message, sent: Sent | None, renderer: Renderer, message_id: str | None
) -> Message:
    if brings_back(reply, shown_in(sent, change.tree), change.tree):
        raise Redacted("a secret was redacted while this reply was written, so it is not stored; ask again")
    sent = sent if sent and sent.fits(reply.info.origin.format) else None
    marked = renderer.mark(sent.mark(reply) if sent else reply, change.tree.history, change.header.setup)
    return add_reply(change, marked, sent, message_id)
