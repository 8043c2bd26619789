"""The rules for adding to a history, and for putting another in its place."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnkeep._conversation import State
from turnkeep._errors import Conflict
from turnkeep._formats.binding import is_sealed
from turnkeep._formats.replies import name_calls
from turnkeep._formats.requests import Sent
from turnkeep._model import calls
from turnkeep._model.history import History
from turnkeep._model.message import (
    ABORTED,
    NO_TIMES,
    Message,
    Place,
    compaction_of,
    with_info,
    with_origin,
    with_part,
)
from turnkeep._model.parts import CompactionPart, Part, ReasoningPart, Result, StepFinishPart, ToolPart
from turnkeep._model.redaction import Redactor
from turnkeep._sessions.change import Change


def _words(message: Message) -> object:
    """What an add said, whatever has happened to its calls since."""
    return message.role, [
        (part.tool, part.state.input, part.call_id)
        if type(part) is ToolPart
        else replace(part, id="", session_id="", message_id="")
        for part in message.parts
        if type(part) is not StepFinishPart
    ]


def add(change: Change, message: Message, message_id: str | None, after: int | None = None) -> Message:
    """With an id that is already taken, it is a retry: harmless if it says the same."""
    if message_id is not None and message_id in change.ledger.index.results:
        raise _taken(message_id)
    if (stored := change.find(message_id)) is None:
        return change.append(name_calls(as_new(message), message_id or change.last_number), message_id, after)
    if _words(stored) != _words(name_calls(message, stored.id)):
        raise _taken(stored.id)
    return stored


def _taken(message_id: str) -> Conflict:
    return Conflict(f"message {message_id!r} already exists with other content; choose another id")


def add_result(change: Change, call_id: str, result: Result, message_id: str | None) -> Message:
    """`message_id` names the reply that holds the call, or else this add."""
    if message_id is None:
        return change.answer(call_id, result)
    index = change.ledger.index
    if message_id in index.messages:
        number = change.ledger.number_of(message_id)
        if all(call.id != call_id for call in change.get(number).tool_calls):
            raise _taken(message_id)
        return change.answer_at(*calls.locate([(number, change.get(number))], call_id), result)
    if (number := index.results.get(message_id, 0)) != 0:
        for at, part in enumerate(change.get(number).parts):
            if type(part) is ToolPart and (part.notes.result_id, part.call_id) == (message_id, call_id):
                return change.answer_at(number, at, result)
        raise _taken(message_id)
    number, at = change.locate(call_id)
    call = calls.call_at(reply := change.answer_at(number, at, result), at)
    if call.notes.result_id is not None:
        return reply
    return change.update(
        number, with_part(reply, at, replace(call, notes=replace(call.notes, result_id=message_id)))
    )


def as_new(message: Message) -> Message:
    """A message from any session, without the ids and times that it had there."""
    if not message.info.session_id:
        return message
    parts = tuple(replace(part, id="") for part in message.parts)
    return with_origin(
        with_info(replace(message, parts=parts), time=NO_TIMES, parent_id=None), unseen=(), recorder=None
    )


def add_user(change: Change, message: Message, message_id: str | None) -> Message:
    rest, results = calls.split_results(message)
    for part in results:
        call_id = part.call_id or calls.open_call_named(change.ledger.history, part.tool)
        message = change.answer(call_id, part.result)
    return message if rest is None else add(change, rest, message_id)


def add_reply(change: Change, reply: Message, sent: Sent | None, message_id: str | None) -> Message:
    """Puts a reply after what it answered, and notes the messages that have arrived since."""
    ledger = change.ledger
    if sent is None or (message_id is not None and change.find(message_id)):
        return add(change, reply, message_id)
    last = sent.last
    if last is not None and not (
        sent.length <= len(ledger.history) and ledger.history[sent.length - 1].id == last.id
    ):
        numbers = ledger.index.messages.get(last.id) if last.info.session_id == ledger.id else None
        if numbers and ledger.position(number := ledger.number_of(last.id)) is None:
            # Its question has been undone meanwhile, so it belongs on that branch.
            return add(change, reply, message_id, after=number)
        return add(change, reply, message_id)
    unseen = tuple(message.id for message in ledger.history[sent.length :] if message.role != "assistant")
    return add(change, with_origin(reply, unseen=unseen) if unseen else reply, message_id)


def replace_all(change: Change, messages: Sequence[Message]) -> None:
    """Whatever the two histories begin with alike stays in place. The rest starts a new branch."""
    ledger = change.ledger
    known = _reasoning_origins(ledger.history)
    messages = [_informed(change, message, known) for message in messages]
    shared = 0
    for ours, theirs in zip(ledger.history, messages, strict=False):
        if ours != theirs:
            break
        shared += 1
    change.kept = shared
    append_all(change, messages[shared:], {message.id for message in messages[:shared]})
    change.allow_redo()


def append_all(change: Change, messages: Sequence[Message], taken: set[str]) -> None:
    """A message keeps its id where that cannot be mistaken for another's."""
    ledger = change.ledger
    renamed: dict[str, str] = {}
    for message in messages:
        info = message.info
        stored = change.find(info.id) if info.session_id == ledger.id else None
        keeps_id = info.id not in taken and (
            stored == message or bool(info.session_id and not ledger.records)
        )
        if info.session_id not in ("", ledger.id):
            message = calls.with_open_calls(message, "running")
        if message.info.origin.recorder is not None:
            message = with_origin(with_info(message, error=ABORTED), recorder=None)
        if not keeps_id:
            parts = [
                part if _is_known_call(part, ledger.id) else replace(part, id="") for part in message.parts
            ]
            message = replace(message, parts=tuple(parts))
        added = change.append(_renaming(message, renamed), info.id if keeps_id else None)
        taken.add(added.id)
        if not keeps_id:
            renamed[info.id] = added.id


def _is_known_call(part: Part, session_id: str) -> bool:
    return type(part) is ToolPart and part.session_id == session_id


def _renaming(message: Message, renamed: dict[str, str]) -> Message:
    """Follows the messages that this one refers to, where those have new ids."""
    origin = message.info.origin
    if renamed and (origin.unseen or origin.left_out):
        unseen, left_out = (
            tuple(renamed.get(name, name) for name in ids) for ids in (origin.unseen, origin.left_out)
        )
        message = with_origin(message, unseen=unseen, left_out=left_out)
    if message.info.parent_id in renamed:
        message = with_info(message, parent_id=renamed[message.info.parent_id])
    if renamed and (marker := compaction_of(message)) and marker.tail_start_id in renamed:
        moved = replace(marker, tail_start_id=renamed[marker.tail_start_id])
        message = replace(
            message, parts=tuple(moved if type(p) is CompactionPart else p for p in message.parts)
        )
    return message


def _seals(message: Message) -> object:
    return tuple(part.metadata for part in message.parts if type(part) is ReasoningPart)


def _reasoning_origins(history: History) -> dict[object, Message]:
    return {_seals(message): message for message in history if message.info.origin.prefix}


def _informed(change: Change, message: Message, known: dict[object, Message]) -> Message:
    """Gives a message back what the session knows of it and its wire form does not say.

    That is the state of its calls, and what its reasoning was bound to.
    """
    if is_sealed(message) and (original := known.get(_seals(message))) is not None:
        origin = original.info.origin
        if (origin.head, origin.prefix) != (message.info.origin.head, message.info.origin.prefix):
            message = with_origin(message, head=origin.head, prefix=origin.prefix, issuer=origin.issuer)
    parts = [_known_state(change, part) if type(part) is ToolPart else part for part in message.parts]
    same = all(new is old for new, old in zip(parts, message.parts, strict=True))
    return message if same else replace(message, parts=tuple(parts))


def _known_state(change: Change, part: ToolPart) -> Part:
    if part.answered and not (part.state.error or part.state.output or "").startswith(calls.INTERRUPTED):
        return part
    for number in reversed(change.ledger.index.calls.get(part.call_id, [])):
        for stored in change.get(number).parts:
            if type(stored) is ToolPart and calls.is_copy(stored, part):
                ours = part.session_id == change.ledger.id
                if stored.id == part.id if ours else change.is_current(number):
                    return stored
    return _unless_started(change, part)


def _unless_started(change: Change, part: Part) -> Part:
    """A call that comes in again may be one that was started on a branch that has been left."""
    if type(part) is not ToolPart or part.answered:
        return part
    for number in change.ledger.index.calls.get(part.call_id, []):
        for stored in change.get(number).parts:
            if (
                type(stored) is ToolPart
                and calls.is_copy(stored, part)
                and (stored.answered or stored.state.status == "running")
            ):
                return replace(part, state=replace(part.state, status="running"))
    return part


def save(change: Change, state: State) -> None:
    """Stores what a value has gained since its snapshot."""
    ledger, snapshot = change.ledger, state.snapshot
    base = snapshot.history if snapshot is not None and snapshot.session_id == ledger.id else History()
    if ledger.history is not base and ledger.history != base:
        raise Conflict(
            f"session {ledger.id!r} has changed since this conversation was taken from it; "
            "take session.conversation again, or use replace() to overwrite"
        )
    for position, (old, new) in enumerate(zip(base, state.history, strict=False)):
        if old is not new and old != new:
            _save_results(change, ledger.branch[position], new)
    added = state.history[len(base) :]
    if ledger.history is not base and len(ledger.records) > len(base):
        # The history has moved and come back, so this value may have been saved before.
        added = [
            replace(one, parts=tuple(_unless_started(change, part) for part in one.parts)) for one in added
        ]
    append_all(change, added, set())
    if snapshot is None or snapshot.session_id != ledger.id:
        ours, theirs = change.header.setup, state.setup
        change.configure(
            setup=replace(theirs, system=theirs.system or ours.system, tools=theirs.tools or ours.tools)
        )
    set_counters(change, state.rounds, state.finished)


def _save_results(change: Change, number: int, message: Message) -> None:
    answered = [
        (at, part) for at, part in enumerate(message.parts) if type(part) is ToolPart and part.answered
    ]
    for index, part in sorted(
        answered, key=lambda pair: pair[1].state.notes.order if pair[1].state.notes else 0
    ):
        # The value has its own notice of a late result.
        change.answer_at(number, index, calls.result_of(part.state), notify=False)


def set_counters(change: Change, rounds: int, finished: bool) -> None:
    if not change.head:
        change.configure(rounds=rounds, finished=finished)
    elif (place := (last := change.get(change.head)).place) and (place.rounds, place.finished) != (
        rounds,
        finished,
    ):
        change.update(change.head, replace(last, place=Place(place.previous, rounds, finished)))


def redact(change: Change, redactor: Redactor) -> int:
    for number, message in change.ledger.records.items():
        change.update(number, redactor.value(message))
    change.header = redactor.value(change.header)
    return redactor.count
