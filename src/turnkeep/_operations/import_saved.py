"""Importing a session that another program saved, and catching up with a later copy of it."""

import contextlib
from collections.abc import Callable

from msgspec.structs import replace

from turnkeep._engine.catalogue import Catalogue
from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._engine.tree import Tree
from turnkeep._errors import InvalidInput
from turnkeep._model import calls, codec
from turnkeep._model.ids import expect_message_id
from turnkeep._model.messages import Message, compaction_of, with_info
from turnkeep._model.parts import CompactionPart, Part, ReasoningPart, Result, TextPart, ToolPart
from turnkeep._model.redaction import MARK
from turnkeep._model.values import well_formed
from turnkeep._operations.import_target import digest_of, holds, session_id_for, taken
from turnkeep._transcripts.transcript import SavedSession
from turnkeep._wire.fields import at


def import_saved(
    catalogue: Catalogue,
    saved: SavedSession,
    session_id: str | None,
    owner: str | None,
    configure: Callable[[Change], None],
) -> tuple[Engine, bool]:
    _expect_ids(saved.messages)
    digest = digest_of(saved.fingerprint())
    engine = catalogue.engine(_home(catalogue, saved, owner) if session_id is None else session_id)

    def fill(change: Change) -> None:
        _take_messages(change, saved, {})
        change.header = replace(saved.updated(change.header), source=digest)
        configure(change)

    def catch_up(change: Change) -> None:
        if (header := change.header).source == digest:
            return
        # One read of all is quicker than looking each message up.
        change.tree.all_numbers()
        aliases = saved.aliases(change.tree, change.now)
        unknown = any(one.id not in aliases and not change.find(one.id) for one in saved.messages)
        moved = unknown or saved.has_rewound(header)
        if saved.is_stale(header):
            if unknown and not any(change.find(one.id) for one in saved.messages):
                raise taken(engine.id)
            return
        # An export of our own respells what it holds, which is no reason to store that anew.
        theirs = (one for one in saved.messages if one.id not in aliases)
        if not (moved or saved.was_imported(header) or any(_has_grown(change, one) for one in theirs)):
            return
        _take_messages(change, saved, aliases, moved)
        # The digest is of the file as it is read, which may change with nothing new in the file.
        if (updated := saved.updated(change.header)) != header or change:
            change.header = replace(updated, source=digest)

    created = not engine.exists() and engine.create(fill)
    if not created:
        if not _holds_copy(engine, saved, owner):
            raise taken(engine.id)
        engine.write(catch_up)
    return engine, created


def _expect_ids(messages: list[Message]) -> None:
    seen: set[str] = set()
    for index, message in enumerate(messages):
        with at(f"messages[{index}]"):
            if expect_message_id(message.id) in seen:
                raise InvalidInput(f"the id {message.id!r} is used twice")
        seen.add(message.id)


def _home(catalogue: Catalogue, saved: SavedSession, owner: str | None) -> str:
    """The session that the file was exported from, if that is here. Otherwise it keeps the program's id."""
    with contextlib.suppress(InvalidInput):
        if saved.home is not None and _holds_copy(catalogue.engine(saved.home), saved, owner):
            return saved.home
    return session_id_for(saved.id)


def _holds_copy(engine: Engine, saved: SavedSession, owner: str | None) -> bool:
    return holds(engine, lambda tree: saved.is_copy_of(tree) and owner in (None, tree.header.owner))


def _take_messages(
    change: Change, saved: SavedSession, aliases: dict[str, str | None], move: bool = True
) -> None:
    """Updates the messages that are here, and adds the others. Those taken back go on a left branch."""
    tree = change.tree
    line = _known_line(change, saved.messages, aliases)
    if not move:
        return
    change.move_to(line[-1] if line else 0)
    exported = set(aliases.values()) if len(line) == len(saved.messages) else set()
    for message in tree.history[change.kept :]:
        # An export leaves out a marker that has no summary.
        if (
            message.info.origin.format != saved.program.name
            and message.id not in exported
            and not compaction_of(message)
        ):
            raise taken(tree.id, f"has been continued both here and in {saved.program.title}")
    for message in saved.messages[len(line) :]:
        change.append(_unaliased(message, aliases), message.id)
        line.append(change.head)
    if saved.standing < len(line):
        change.move_to(line[saved.standing - 1] if saved.standing else 0)
        if saved.stub is not None and saved.stub.id not in aliases:
            change.append(_unaliased(saved.stub, aliases), saved.stub.id)
        change.configure(redo=((line[-1], change.head),))


def _known_line(change: Change, messages: list[Message], aliases: dict[str, str | None]) -> list[int]:
    """For each message until the first new one, the number of the last stored message up to there."""
    tree, last = change.tree, 0
    line = []
    for message in messages:
        if message.id in aliases:
            # An export may have put them in another order.
            ours = aliases[message.id]
            last = max(last, tree.number_of(ours) if ours else 0)
        elif tree.numbers_of(message.id):
            stored = change.get(last := _copy_of(tree, message))
            if (later := _progressed(stored, _unaliased(message, aliases))) != stored:
                change.update(last, later)
        else:
            break
        line.append(last)
    return line


def _copy_of(tree: Tree, message: Message) -> int:
    """The stored one's number. A stub of it has the same id."""
    alike = [one for one in tree.numbers_of(message.id) if len(tree.message(one).parts) == len(message.parts)]
    number = tree.number_of(message.id)
    return number if number in alike or not alike else alike[-1]


def _has_grown(change: Change, message: Message) -> bool:
    stored = change.get(_copy_of(change.tree, message))
    return _extent(_progressed(stored, message)) != _extent(stored)


def _extent(message: Message) -> object:
    """How far a message has got, however it is spelled."""
    parts = [
        (part.answered, calls.is_pruned(part.state))
        if type(part) is ToolPart
        else well_formed(getattr(part, "text", ""))
        for part in message.parts
    ]
    return parts, message.info.finish, message.info.error is None, message.info.time.completed is None


def _unaliased(message: Message, aliases: dict[str, str | None]) -> Message:
    parts = tuple(
        replace(part, tail_start_id=aliases.get(part.tail_start_id) or part.tail_start_id)
        if type(part) is CompactionPart and part.tail_start_id
        else part
        for part in message.parts
    )
    parent = message.info.parent_id
    return with_info(replace(message, parts=parts), parent_id=aliases.get(parent or "") or parent)


def _progressed(stored: Message, later: Message) -> Message:
    """A message as the program has it now. It may have grown, but nothing that is stored may be lost."""
    session_id = stored.info.session_id
    if MARK.encode() in codec.encode(stored):
        return stored
    old = {part.id: part for part in stored.parts}
    if not all(part.id for part in later.parts) or not old.keys() <= {part.id for part in later.parts}:
        return stored
    parts = []
    for part in later.parts:
        if (merged := _later_part(old[part.id], part) if part.id in old else part) is None:
            raise taken(session_id, f"has message {stored.id!r} with other content")
        parts.append(replace(merged, session_id=session_id, message_id=stored.id))
    known = stored.info.origin
    origin = replace(
        later.info.origin,
        set_aside=known.set_aside,
        refused_files=known.refused_files,
        metadata=known.metadata,
        integrations=known.integrations,
    )
    origin = replace(origin, issuer=known.issuer) if later.model == stored.model else origin
    info = replace(later.info, session_id=session_id, origin=origin)
    info = replace(info, parent_id=info.parent_id or stored.info.parent_id)
    return replace(later, info=info, parts=tuple(parts), place=stored.place)


def _later_part(ours: Part, theirs: Part) -> Part | None:
    """None if they disagree."""
    if type(ours) is not type(theirs):
        return None
    if isinstance(ours, TextPart | ReasoningPart) and isinstance(theirs, TextPart | ReasoningPart):
        # A program may trim a text once it is complete, and an export mends a lone surrogate.
        return theirs if well_formed(theirs.text).startswith(well_formed(ours.text).rstrip()) else None
    if not (type(ours) is ToolPart and type(theirs) is ToolPart and ours.answered):
        return theirs
    if not theirs.answered:
        return ours
    if not _says(well_formed(calls.result_of(theirs.state).text), calls.result_of(ours.state)):
        return None
    return theirs if calls.is_pruned(theirs.state) and not calls.is_pruned(ours.state) else ours


def _says(text: str, result: Result) -> bool:
    """An export makes one text of a result's blocks, with notes for what is left out or empty."""
    ours = well_formed(result.text)
    if isinstance(result.content, str) and (ours.strip() or not result.is_error):
        return text == ours
    return set(ours.split()) <= set(text.split())
