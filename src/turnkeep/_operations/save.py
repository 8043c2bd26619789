"""Storing what a conversation, as a value, has gained since it was taken from its session."""

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._errors import Conflict
from turnkeep._model import calls
from turnkeep._model.history import History
from turnkeep._model.messages import Message
from turnkeep._model.parts import ToolPart
from turnkeep._model.state import State
from turnkeep._operations.replace import append_all, unless_started


def save(change: Change, state: State) -> None:
    tree, snapshot = change.tree, state.snapshot
    base = snapshot.history if snapshot is not None and snapshot.session_id == tree.id else History()
    if (history := tree.history.whole()) is not base and history != base:
        raise Conflict(
            f"session {tree.id!r} has changed since this conversation was taken from it; "
            "take session.conversation again, or use replace() to overwrite"
        )
    for position, (old, new) in enumerate(zip(base, state.history, strict=False)):
        if old is not new and old != new:
            _save_results(change, tree.history.number_at(position), new)
    added = state.history[len(base) :]
    if history is not base and tree.record_count > len(base):
        # The history has moved and come back, so this value may have been saved before.
        added = [
            replace(one, parts=tuple(unless_started(change, part) for part in one.parts)) for one in added
        ]
    append_all(change, added, set())
    if snapshot is None or snapshot.session_id != tree.id:
        ours, theirs = change.header.setup, state.setup
        change.configure(
            setup=replace(theirs, system=theirs.system or ours.system, tools=theirs.tools or ours.tools)
        )
    change.set_counters(state.rounds, state.finished)


def _save_results(change: Change, number: int, message: Message) -> None:
    answered = [
        (at, part) for at, part in enumerate(message.parts) if type(part) is ToolPart and part.answered
    ]
    for index, part in sorted(answered, key=lambda pair: calls.arrival(pair[1])):
        # The value has its own notice of a late result.
        change.answer_at(number, index, calls.result_of(part.state), notify=False)
