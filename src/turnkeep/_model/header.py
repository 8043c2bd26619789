"""What a stored session has besides its messages: the content of `session.meta.json`."""

from datetime import UTC, datetime
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from turnkeep._errors import StoreUnavailable
from turnkeep._model import checksums
from turnkeep._model.codec import as_stored, frozen_hook, group_origin
from turnkeep._model.setup import Setup
from turnkeep._model.values import EMPTY, FrozenDict, dumps, loads, thaw

FORMAT_VERSION = 2

_SHARED = ("id", "title", "saved_at", "metadata", checksums.KEY)
_YEAR_9999 = 253_370_764_800_000_000


class Failure(Struct, frozen=True):
    """The event that ended a run, and what went wrong. It is in the header so that `redact` finds it."""

    event: int
    error: str


class Imported(Struct, frozen=True):
    """The last copy that a session took in of a program's file, which only ever grows."""

    program: str
    id: str
    # As `SavedTree.version`, and the id of the message that the file ended on.
    version: tuple[int, int]
    tip: str
    # Digests of the file's title and setup. If the session's differ, they were changed after the import.
    title_digest: str
    setup_digest: str
    directory: str


class Header(Struct, frozen=True, omit_defaults=True):
    title: str | None = None
    metadata: FrozenDict = EMPTY
    # 0 stands for a folder that the Ruby original wrote.
    version: int = 0
    # In microseconds. It also tells a session from an earlier one that had its id.
    created: Annotated[int, msgspec.Meta(ge=0, le=_YEAR_9999)] = 0
    owner: str | None = None
    setup: Setup = Setup()
    # The counters of a session with no messages. Otherwise its last message has them.
    rounds: int = 0
    finished: bool = False
    # Each step that can be redone, as the numbers of the last message before it and after it.
    redo: tuple[tuple[int, int], ...] = ()
    # The session and message that this one was forked from.
    forked_from: tuple[str, str | None] | None = None
    # For a copy, when its source had last changed. A copy that has changed since has content of its own.
    copied: int = 0
    # For an imported session, a digest of its source, and OpenCode's own header if it had one.
    source: str | None = None
    opencode: FrozenDict | None = None
    # Keys that another program put in the file.
    unknown: FrozenDict = EMPTY
    # The session that this one is a child of.
    parent: str | None = None
    # The number of redactions so far, so that work in progress can notice a new one.
    redactions: int = 0
    # The failure of the last run that failed.
    failure: Failure | None = None
    imported: Imported | None = None

    @property
    def directory(self) -> str:
        """The folder that another program worked in, or ""."""
        return (
            self.imported.directory if self.imported else str((self.opencode or EMPTY).get("directory", ""))
        )


class Outline(Struct, frozen=True, omit_defaults=True):
    """All that a reader needs to know of a session's older records, so that it need not load them."""

    # The records up to this number were written before there were checksums, and may lack one.
    unchecked: int = 0
    # The number of the last record that it covers, how many it covers, and their entries in the store's
    # index.
    through: int = 0
    records: int = 0
    keys: int = 0
    # The last covered record on the current branch, and those with a call that is held or approved.
    head: int = 0
    waiting: tuple[int, ...] = ()
    # The five counts of `Usage`.
    tokens: tuple[int, int, int, int, int] = (0, 0, 0, 0, 0)
    # The highest numbers in the ids of their parts, and in ids such as "msg_0007" that a caller chose.
    last_part: int = 0
    last_id: int = 0


class StoredHeader(NamedTuple):
    """A header as it was read. One of format version 1 has neither an outline nor a mark."""

    header: Header
    outline: Outline | None
    mark: str | None
    # The id that it was written under. A folder may have been renamed since.
    id: object


def expect_version(version: object, place: str) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise StoreUnavailable(
            f"{place} has format version {version}, and this Turnkeep knows only up to {FORMAT_VERSION}; "
            "upgrade Turnkeep"
        )


def encode(header: Header, outline: Outline | None, session_id: str, at: int) -> bytes:
    if system := header.setup.system:
        header = replace(header, setup=replace(header.setup, system=tuple(map(as_stored, system))))
    ours = thaw(header) | ({} if outline is None else {"outline": outline})
    shared = {
        "id": session_id,
        "title": ours.pop("title", None),
        "saved_at": moment(at).isoformat(timespec="seconds"),
        "metadata": ours.pop("metadata", {}),
    }
    return dumps(shared | ours.pop("unknown", {}) | {"turnkeep": ours})


def decode(data: bytes, place: str, trusting: bool = False) -> StoredHeader:
    """Raises ValueError with the cause. If `trusting`, it takes a header that has been edited."""
    found = loads(data)
    if not isinstance(found, dict) or not isinstance(ours := found.pop("turnkeep", {}), dict):
        raise ValueError("expected a JSON object")
    expect_version(ours.get("version"), place)
    unknown = {key: value for key, value in found.items() if key not in _SHARED}
    fields = {"title": found.get("title"), "metadata": found.get("metadata") or {}, "unknown": unknown}
    system = setup.get("system") if isinstance(setup := ours.get("setup"), dict) else None
    for message in system if isinstance(system, list) else ():
        group_origin(message)
    try:
        header = msgspec.convert(ours | fields, Header, dec_hook=frozen_hook)
        outline = msgspec.convert(ours.get("outline"), Outline | None)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    try:
        checked = checksums.KEY in found or outline is not None
        mark = checksums.mark_in(data, found.get(checksums.KEY), 0) if checked else None
    except checksums.Edited:
        if not trusting:
            raise
        mark = outline = None
    return StoredHeader(header, outline, mark, found.get("id"))


def owner_in(data: bytes) -> str | None:
    """The owner alone, even of a header that `decode` refuses."""
    return _name_in(data, "owner")


def parent_in(data: bytes) -> str | None:
    return _name_in(data, "parent")


def _name_in(data: bytes, key: str) -> str | None:
    try:
        name = loads(data)["turnkeep"][key]
    except (ValueError, LookupError, TypeError):
        return None
    return name if isinstance(name, str) else None


def moment(microseconds: int) -> datetime:
    return datetime.fromtimestamp(microseconds // 1_000_000, UTC).replace(
        microsecond=microseconds % 1_000_000
    )
