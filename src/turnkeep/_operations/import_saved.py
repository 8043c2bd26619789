"""Making a session of a history that was read, and catching one up with a later export from OpenCode."""

import contextlib
import hashlib
from collections.abc import Callable

from msgspec.structs import replace

from turnkeep._api.session import Session
from turnkeep._api.store import Store
from turnkeep._engine.change import Change, expect_message_id
from turnkeep._engine.engine import Engine
from turnkeep._engine.tree import Ledger
from turnkeep._errors import Conflict, InvalidInput
from turnkeep._ingest.history import Source, adopted
from turnkeep._model import calls, codec
from turnkeep._model.messages import Message, compaction_of, content_of, with_info
from turnkeep._model.parts import CompactionPart, Part, ReasoningPart, Span, TextPart, ToolPart
from turnkeep._model.redaction import MARK
from turnkeep._model.values import EMPTY, dumps, freeze, well_formed
from turnkeep._operations import replace as replacing
from turnkeep._operations.configure import configuring
from turnkeep._operations.export import record_of
from turnkeep._stores.contract import expect_session_id
from turnkeep._transcripts.opencode.layout import lay_out
from turnkeep._transcripts.opencode.read import OURS, Export, at, our_notes, read_all
from turnkeep._transcripts.opencode.write import names_of
from turnkeep._wire.fields import Json, object_at
from turnkeep._wire.names import OPENCODE


def import_source(
    store: Store,
    source: Source,
    session_id: str | None = None,
    title: str | None = None,
    owner: str | None = None,
) -> tuple[Session, bool]:
    """Stores a history in one commit. Returns its session, and whether that is new.

    Unless an id is given, it is OpenCode's or comes from the content, so importing twice makes no duplicate.
    """
    given = {"title": title, "owner": store._owner(owner)}
    configure = configuring(**{name: value for name, value in given.items() if value is not None})
    if source.format == OPENCODE and isinstance(object_at(source.body, "info").get("id"), str):
        return _import_export(store, source, session_id, given["owner"], configure)
    said = [content_of(message) for message in (*source.setup.system, *source.messages)]
    digest = _digest([said, source.setup.tools, given["owner"]])
    engine = store._engine(f"ses_{digest}" if session_id is None else session_id)

    def fill(change: Change) -> None:
        change.configure(setup=source.setup, source=digest)
        configure(change)
        replacing.append_all(change, adopted(source.messages, source.setup), set())

    created = not engine.exists() and engine.create(fill)
    if not created and not _holds(engine, lambda ledger: ledger.header.source == digest):
        raise _taken(engine.id)
    return Session._on(store._backend, engine), created


def _digest(value: object) -> str:
    return hashlib.blake2b(dumps(value), digest_size=10).hexdigest()


def _holds(engine: Engine, test: Callable[[Ledger], bool]) -> bool:
    return engine.exists() and engine.read(test)


def _taken(session_id: str, why: str = "exists with other content") -> Conflict:
    return Conflict(f"session {session_id!r} {why}; import under another id")


def _import_export(
    store: Store,
    source: Source,
    session_id: str | None,
    owner: str | None,
    configure: Callable[[Change], None],
) -> tuple[Session, bool]:
    info, export = object_at(source.body, "info"), read_all(source.body)
    _expect_ids(export.messages)
    digest = _digest([freeze(info), export.messages])
    engine = store._engine(_home(store, source.body, owner) if session_id is None else session_id)

    def fill(change: Change) -> None:
        change.configure(setup=source.setup)
        _take_messages(change, export, {})
        _take_header(change, info, digest)
        configure(change)

    def catch_up(change: Change) -> None:
        if change.header.source == digest:
            return
        aliases = _aliases(change.ledger, info["id"], change.now)
        known = change.header.opencode or EMPTY
        unknown = any(one.id not in aliases and not change.find(one.id) for one in export.messages)
        if not unknown and not known and not info.get("revert"):
            return
        if _updated(info) < _updated(known):
            if unknown and not any(change.find(one.id) for one in export.messages):
                raise _taken(engine.id)
            return
        _take_messages(change, export, aliases, move=unknown or info.get("revert") != known.get("revert"))
        _take_header(change, info, digest)

    created = not engine.exists() and engine.create(fill)
    if not created:
        if not _holds(engine, lambda ledger: _is_session(ledger, info["id"], owner)):
            raise _taken(engine.id)
        engine.write(catch_up)
    return Session._on(store._backend, engine), created


def _expect_ids(messages: list[Message]) -> None:
    seen: set[str] = set()
    for index, message in enumerate(messages):
        with at(f"messages[{index}]"):
            if expect_message_id(message.id) in seen:
                raise InvalidInput(f"the id {message.id!r} is used twice")
        seen.add(message.id)


def _home(store: Store, body: Json, owner: str | None) -> str:
    """The session that the file was exported from, if that is here. Otherwise it keeps OpenCode's id."""
    name, ours = body["info"]["id"], our_notes(body).get("session")
    with contextlib.suppress(InvalidInput):
        engine = store._engine(ours) if isinstance(ours, str) else None
        if engine and _holds(engine, lambda ledger: _is_session(ledger, name, owner)):
            return engine.id
    with contextlib.suppress(InvalidInput):
        return expect_session_id(name)
    return f"ses_{_digest(name)}"


def _is_session(ledger: Ledger, name: str, owner: str | None) -> bool:
    names = (ledger.header.opencode or EMPTY).get("id"), names_of(record_of(ledger)).session
    return name in names and owner in (None, ledger.header.owner)


def _updated(info: Json) -> float:
    updated = object_at(info, "time").get("updated")
    return updated if isinstance(updated, int | float) else 0


def _aliases(ledger: Ledger, name: str, now: int) -> dict[str, str | None]:
    """Our ids by those that they were exported under. None for a message that only the export had."""
    names = names_of(record := record_of(ledger))
    slots = lay_out(record.messages, names, now) if names.session == name else []
    return {slot.id: None if slot.added else slot.message.id for slot in slots if slot.id != slot.message.id}


def _take_header(change: Change, info: Json, digest: str) -> None:
    """A title or metadata that was set here stays."""
    header = change.header
    known = header.opencode or EMPTY
    # What has been redacted must not come back.
    info = info | {key: value for key, value in known.items() if MARK.encode() in dumps(value)}
    metadata, title = object_at(info, "metadata"), info.get("title")
    if isinstance(title, str) and header.title == known.get("title"):
        change.configure(title=title)
    if header.metadata == _theirs(object_at(known, "metadata")):
        change.configure(metadata=freeze(_theirs(metadata)))
    if OURS in metadata:
        # The system prompt and tools are in the setup now.
        info = info | {"metadata": metadata | {OURS: {"session": object_at(metadata, OURS).get("session")}}}
    change.configure(opencode=freeze(info), source=digest)


def _theirs(metadata: Json) -> Json:
    return {key: value for key, value in metadata.items() if key != OURS}


def _take_messages(change: Change, export: Export, aliases: dict[str, str | None], move: bool = True) -> None:
    """Updates the messages that are here already and adds the others. Reverted ones go on a left branch."""
    ledger = change.ledger
    line = _known_line(change, export.messages, aliases)
    if not move:
        return
    change.move_to(line[-1] if line else 0)
    exported = set(aliases.values()) if len(line) == len(export.messages) else set()
    for message in ledger.history[change.kept :]:
        # An export leaves out a marker that has no summary.
        if (
            message.info.origin.format != OPENCODE
            and message.id not in exported
            and not compaction_of(message)
        ):
            raise _taken(ledger.id, "has been continued both here and in OpenCode")
    for message in export.messages[len(line) :]:
        change.append(_unaliased(message, aliases), message.id)
        line.append(change.head)
    if export.standing < len(line):
        last = line[export.standing - 1] if export.standing else 0
        if last and last not in ledger.records:
            change.added = change.added[: change.added.index(last) + 1]
        else:
            change.move_to(last)
        if export.stub is not None and export.stub.id not in aliases:
            change.append(_unaliased(export.stub, aliases), export.stub.id)
        change.configure(redo=((line[-1], change.head),))


def _known_line(change: Change, messages: list[Message], aliases: dict[str, str | None]) -> list[int]:
    """For each message until the first new one, the number of the last stored message up to there."""
    ledger, last = change.ledger, 0
    line = []
    for message in messages:
        if message.id in aliases:
            # An export may have put them in another order.
            ours = aliases[message.id]
            last = max(last, ledger.number_of(ours) if ours else 0)
        elif copies := ledger.index.messages.get(message.id):
            alike = [one for one in copies if len(ledger.records[one].parts) == len(message.parts)]
            last = ledger.number_of(message.id)
            last = last if last in alike or not alike else alike[-1]
            stored = change.get(last)
            if (later := _progressed(stored, _unaliased(message, aliases))) != stored:
                change.update(last, later)
        else:
            break
        line.append(last)
    return line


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
    """A message as OpenCode has it now. It may have grown, but nothing that is stored may be lost."""
    session_id = stored.info.session_id
    if MARK.encode() in codec.encode(stored):
        return stored
    old = {part.id: part for part in stored.parts}
    if not all(part.id for part in later.parts) or not old.keys() <= {part.id for part in later.parts}:
        return stored
    parts = []
    for part in later.parts:
        if (merged := _later_part(old[part.id], part) if part.id in old else part) is None:
            raise _taken(session_id, f"has message {stored.id!r} with other content")
        parts.append(replace(merged, session_id=session_id, message_id=stored.id))
    origin = replace(later.info.origin, set_aside=stored.info.origin.set_aside)
    info = replace(later.info, session_id=session_id, origin=origin)
    return replace(later, info=info, parts=tuple(parts), place=stored.place)


def _later_part(ours: Part, theirs: Part) -> Part | None:
    """None if they disagree."""
    if type(ours) is not type(theirs):
        return None
    if isinstance(ours, TextPart | ReasoningPart) and isinstance(theirs, TextPart | ReasoningPart):
        # OpenCode trims a text once it is complete, and our export mends a lone surrogate.
        return theirs if well_formed(theirs.text).startswith(well_formed(ours.text).rstrip()) else None
    if not (type(ours) is ToolPart and type(theirs) is ToolPart and ours.answered):
        return theirs
    if not theirs.answered:
        return ours
    if well_formed(calls.result_of(ours.state).text) != well_formed(calls.result_of(theirs.state).text):
        return None
    return theirs if (theirs.state.time or Span()).compacted else ours
