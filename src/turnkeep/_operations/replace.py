"""The rules for taking in a whole history: in place of the current one, or as what it has grown into."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnkeep._api.conversation import State
from turnkeep._engine.change import Change
from turnkeep._errors import Conflict
from turnkeep._model import calls
from turnkeep._model.history import History
from turnkeep._model.messages import (
    ABORTED,
    Message,
    Place,
    compaction_of,
    with_info,
    with_origin,
)
from turnkeep._model.parts import CompactionPart, Part, ReasoningPart, ToolPart
from turnkeep._wire.families.claude_thinking import is_sealed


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
    for index, part in sorted(answered, key=lambda pair: calls.arrival(pair[1])):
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
