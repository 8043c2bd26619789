"""Copying a session from one store to another."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from turnkeep._engine.catalogue import Catalogue
from turnkeep._engine.change import Change
from turnkeep._engine.tree import Tree
from turnkeep._errors import Conflict, InvalidInput
from turnkeep._model.header import FORMAT_VERSION, Header
from turnkeep._model.messages import Message, as_cut
from turnkeep._model.parts import Part, ToolPart
from turnkeep._model.redaction import MARK
from turnkeep._model.values import dumps


class _Contents(NamedTuple):
    header: Header
    messages: dict[int, Message]
    branch: list[int]
    last_number: int
    at: int


def _contents(tree: Tree) -> _Contents:
    # A reply that is still streaming can never be finished in the copy.
    cut = {number: as_cut(tree.message(number)) for number in tree.streaming}
    return _Contents(
        tree.header, {**tree.whole_record(), **cut}, tree.history.numbers_from(0), tree.last_number, tree.at
    )


def copy(source: Catalogue, target: Catalogue, session_id: str) -> Literal["copied", "updated", "unchanged"]:
    """Copies one session with all its branches, in one commit. Running it again resumes or refreshes."""
    wanted = source.engine(session_id).read(_contents)
    engine = target.engine(session_id)
    if engine.scope not in (None, wanted.header.owner):
        raise InvalidInput(
            f"session {session_id!r} does not belong to the owner that the target is scoped to"
        )

    def fill(change: Change) -> None:
        have = change.tree
        stored = have.whole_record()
        change.last_number = wanted.last_number
        for number, message in sorted(wanted.messages.items()):
            if (old := stored.get(number)) is None or (old, old.place) != (message, message.place):
                change.put(number, message)
        change.follow(wanted.branch)
        if change or not have.exists or _settings(wanted.header) != _settings(have.header):
            change.header, change.at = replace(wanted.header, copied=wanted.at, failure=None), wanted.at

    def refresh(change: Change) -> tuple[bool, bool]:
        fill(change)
        if change and not _is_behind(change.tree, wanted):
            raise Conflict(
                f"session {session_id!r} is in both stores and differs; delete the one that you do not want"
            )
        return bool(change), _brings_redaction(change)

    if not engine.exists() and engine.create(fill):
        return "copied"
    updated, redacted = engine.write(refresh)
    if redacted:
        engine.scrub()
        target.erase()
    return "updated" if updated else "unchanged"


def _redactions_in(value: object) -> int:
    return dumps(value).count(MARK.encode())


def _brings_redaction(change: Change) -> bool:
    pairs = [(old, change.get(number)) for number, old in change.tree.whole_record().items()]
    return any(
        new is not old and _redactions_in(new) > _redactions_in(old)
        for old, new in [(change.tree.header, change.header), *pairs]
    )


def _settings(head: Header) -> Header:
    return replace(head, version=FORMAT_VERSION, copied=0, failure=None)


def _is_behind(copied: Tree, wanted: _Contents) -> bool:
    """Whether the copy has nothing of its own: each message is the source's, or lacks only results."""
    # Either it is untouched since it was copied, or the source began as a copy of it as it is now.
    untouched = copied.at in (copied.header.copied, wanted.header.copied)
    if not untouched or copied.header.created != wanted.header.created or copied.at >= wanted.at:
        return False
    return all(
        (original := wanted.messages.get(number)) is not None
        and original.info.time.created == message.info.time.created
        and all(
            part in original.parts
            or _has_moved_on(part, original)
            or _was_redacted(part, original)
            or _was_pruned(part, original)
            or message.status == "cut"
            for part in message.parts
        )
        for number, message in copied.whole_record().items()
    )


def _was_redacted(part: Part, original: Message) -> bool:
    return any(
        other.id == part.id and _redactions_in(other) > _redactions_in(part) for other in original.parts
    )


def _was_pruned(part: Part, original: Message) -> bool:
    return type(part) is ToolPart and any(
        type(other) is ToolPart
        and other.id == part.id
        and replace(other.state, time=part.state.time) == part.state
        for other in original.parts
    )


def _has_moved_on(part: Part, original: Message) -> bool:
    """A call that was started in the copy alone must not become pending again."""
    if type(part) is not ToolPart or part.answered:
        return False
    return part.state.status != "running" or any(
        type(other) is ToolPart
        and other.id == part.id
        and (other.answered or other.state.status == "running")
        for other in original.parts
    )
