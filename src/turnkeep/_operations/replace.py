"""Taking in a whole history, in place of the current one."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._ingest.history import adopted
from turnkeep._model import calls
from turnkeep._model.history import Timeline
from turnkeep._model.messages import (
    Message,
    as_cut,
    compaction_of,
    with_info,
    with_origin,
    with_request,
)
from turnkeep._model.parts import CompactionPart, Part, ReasoningPart, ToolPart
from turnkeep._model.setup import Setup
from turnkeep._wire.families.claude_thinking import is_sealed


def replace_history(change: Change, messages: list[Message], setup: Setup) -> None:
    """A system prompt and tools that came with the messages take the place of the session's."""
    ours = change.header.setup
    change.configure(setup=replace(ours, system=setup.system or ours.system, tools=setup.tools or ours.tools))
    replace_all(change, adopted(messages, change.header.setup))


def replace_all(change: Change, messages: Sequence[Message]) -> None:
    """Whatever the two histories begin with alike stays in place. The rest starts a new branch."""
    tree = change.tree
    known = _reasoning_origins(tree.history)
    messages = [_informed(change, message, known) for message in messages]
    shared = 0
    for ours, theirs in zip(tree.history, messages, strict=False):
        if ours != theirs:
            break
        shared += 1
    change.keep_first(shared)
    append_all(change, messages[shared:], {message.id for message in messages[:shared]})
    change.allow_redo()


def append_all(change: Change, messages: Sequence[Message], taken: set[str]) -> None:
    """A message keeps its id where that cannot be mistaken for another's."""
    tree = change.tree
    renamed: dict[str, str] = {}
    for message in messages:
        info = message.info
        # A reply that is streaming goes on where it is, so its cut copy is another message.
        is_stored = info.session_id == tree.id and message.status != "streaming"
        stored = change.find(info.id) if is_stored else None
        keeps_id = info.id not in taken and (
            stored == message or bool(info.session_id and not tree.record_count)
        )
        if info.session_id not in ("", tree.id):
            message = calls.with_open_calls(message, "running")
        if message.info.origin.recorder is not None:
            message = as_cut(message)
        if not keeps_id:
            parts = [
                part if _is_known_call(part, tree.id) else replace(part, id="") for part in message.parts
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
    request = message.info.origin.request
    if request.view_start in renamed:
        message = with_request(message, view_start=renamed[request.view_start])
    if renamed and (request.unseen or request.left_out):
        unseen, left_out = (
            tuple(renamed.get(name, name) for name in ids) for ids in (request.unseen, request.left_out)
        )
        message = with_request(message, unseen=unseen, left_out=left_out)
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


def _reasoning_origins(history: Timeline) -> dict[object, Message]:
    return {_seals(message): message for message in history if message.info.origin.binding.prefix}


def _informed(change: Change, message: Message, known: dict[object, Message]) -> Message:
    """Gives a message back what the session knows of it and its wire form does not say.

    That is the state of its calls, and what its reasoning was bound to.
    """
    if is_sealed(message) and (original := known.get(_seals(message))) is not None:
        origin = original.info.origin
        if origin.binding != message.info.origin.binding:
            message = with_origin(message, binding=origin.binding, issuer=origin.issuer)
    parts = [_known_state(change, part) if type(part) is ToolPart else part for part in message.parts]
    same = all(new is old for new, old in zip(parts, message.parts, strict=True))
    return message if same else replace(message, parts=tuple(parts))


def _stored_copies(change: Change, call: ToolPart) -> Iterator[tuple[int, ToolPart]]:
    """On any branch, newest first, each with the number of its reply."""
    for number in change.tree.with_call(call.call_id):
        for stored in change.get(number).parts:
            if type(stored) is ToolPart and calls.is_copy(stored, call):
                yield number, stored


def _known_state(change: Change, part: ToolPart) -> Part:
    if part.answered and not (part.state.error or part.state.output or "").startswith(calls.INTERRUPTED):
        return part
    ours = part.session_id == change.tree.id
    for number, stored in _stored_copies(change, part):
        if stored.id == part.id if ours else change.is_current(number):
            return stored
    return unless_started(change, part)


def unless_started(change: Change, part: Part) -> Part:
    """A call that comes in again counts as running if it was started on any branch."""
    if type(part) is not ToolPart or part.answered:
        return part
    if any(one.answered or one.state.status == "running" for _, one in _stored_copies(change, part)):
        return replace(part, state=replace(part.state, status="running"))
    return part
