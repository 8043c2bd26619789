"""Importing a file that has branches and only ever grows, and later what it has gained."""

from collections.abc import Callable

from msgspec.structs import replace

from turnkeep._engine.catalogue import Catalogue
from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._ingest.history import Source
from turnkeep._model.header import Imported
from turnkeep._model.ids import expect_message_id
from turnkeep._model.messages import Message
from turnkeep._model.parts import Part, ToolPart
from turnkeep._model.values import freeze
from turnkeep._operations.import_target import digest_of, link_to_parent, session_id_for, taken
from turnkeep._transcripts.common.saved_tree import SavedTree
from turnkeep._transcripts.common.tree_reader import EDITS


def import_tree(
    catalogue: Catalogue,
    source: Source,
    saved: SavedTree,
    session_id: str | None,
    owner: str | None,
    parent: str | None,
    configure: Callable[[Change], None],
) -> tuple[Engine, bool]:
    for message in saved.messages:
        expect_message_id(message.id)
    engine = catalogue.engine(session_id_for(saved.id) if session_id is None else session_id)
    tip = saved.messages[saved.line[-1]].id if saved.line else ""
    given = digest_of(saved.title), digest_of(source.setup)
    mark = Imported(source.format.name, saved.id, saved.version, tip, *given, saved.directory)

    def fill(change: Change) -> None:
        _move(change, saved, _add_messages(change, saved))
        change.configure(title=saved.title, imported=mark)
        configure(change)

    def catch_up(change: Change) -> None:
        header, known = change.header, change.header.imported
        if (
            known is None
            or (known.program, known.id) != (mark.program, mark.id)
            or owner not in (None, header.owner)
        ):
            raise taken(engine.id)
        if header.parent is None:
            link_to_parent(catalogue, change, parent)
        if (mark.version, mark.tip) == (known.version, known.tip):
            return
        # One read of all is quicker than looking each message up.
        change.tree.all_numbers()
        is_later = mark.version >= known.version
        numbers = _add_messages(change, saved, is_later)
        if not is_later:
            return
        if mark.tip != known.tip:
            if any(one.info.origin.format != mark.program for one in _left_by(change, saved, numbers)):
                raise taken(engine.id, f"has been continued both here and in {source.format.title}")
            _move(change, saved, numbers)
        # What was set or redacted here stays.
        if digest_of(header.title) == known.title_digest:
            change.configure(title=saved.title)
        if digest_of(header.setup) == known.setup_digest:
            change.configure(setup=source.setup)
        change.configure(imported=replace(mark, directory=known.directory))

    created = not engine.exists() and engine.create(fill)
    if not created and engine.would_change(catch_up):
        engine.write(catch_up)
    return engine, created


def _add_messages(change: Change, saved: SavedTree, update: bool = False) -> list[int]:
    """Each goes on its own branch. Returns the number of each."""
    tree, numbers = change.tree, []
    for message, previous in zip(saved.messages, saved.previous, strict=True):
        if tree.exists and (copies := tree.numbers_of(message.id)):
            numbers.append(copies[0])
            for number in copies if update else ():
                if (grown := _grown(change, stored := change.get(number), message)) != stored:
                    change.update(number, grown)
        else:
            change.append(message, message.id, after=numbers[previous] if previous >= 0 else 0)
            numbers.append(change.last_number)
    return numbers


def _move(change: Change, saved: SavedTree, numbers: list[int]) -> None:
    """Moves to the file's last message by its stored branch, as an earlier import may have had gaps."""
    line, number = [], numbers[saved.line[-1]] if saved.line else 0
    while number:
        line.append(number)
        place = change.peek(number).place
        number = place.previous if place else 0
    change.follow(line[::-1])


def _left_by(change: Change, saved: SavedTree, numbers: list[int]) -> list[Message]:
    staying = {numbers[index] for index in saved.line}
    return [change.peek(one) for one in change.tree.history.numbers_from(0) if one not in staying]


def _grown(change: Change, stored: Message, later: Message) -> Message:
    """It gains parts, results and usage. What is stored of it stays, as that may have been redacted."""
    parts = [_with_result(ours, theirs) for ours, theirs in zip(stored.parts, later.parts, strict=False)]
    parts += stored.parts[len(parts) :]
    parts += [change.stamped(part, stored.id) for part in later.parts[len(parts) :]]
    info, known = later.info, stored.info
    # An edit that is stored may have been redacted since.
    keys, edits = info.origin.spelling.keys, known.origin.spelling.keys.get(EDITS)
    if edits and EDITS in keys and change.header.redactions:
        keys = freeze(keys | {EDITS: keys[EDITS] | edits})
    response = replace(
        info.origin.response, detail=known.origin.response.detail or info.origin.response.detail
    )
    origin = replace(known.origin, response=response, spelling=replace(info.origin.spelling, keys=keys))
    error = info.error and (known.error or info.error)
    return replace(
        stored,
        info=replace(
            known, origin=origin, tokens=info.tokens, cost=info.cost, finish=info.finish, error=error
        ),
        parts=tuple(parts),
    )


def _with_result(ours: Part, theirs: Part) -> Part:
    if type(ours) is ToolPart and type(theirs) is ToolPart and theirs.answered and not ours.answered:
        return replace(ours, state=replace(theirs.state, input=ours.state.input))
    return ours
