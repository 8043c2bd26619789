"""How an export relates to a session that was imported from an earlier one, or that it was exported from."""

from msgspec.structs import replace

from turnkeep._model import codec
from turnkeep._model.header import Header
from turnkeep._model.redaction import MARK
from turnkeep._model.values import EMPTY, dumps, freeze
from turnkeep._transcripts.opencode.layout import lay_out, trace
from turnkeep._transcripts.opencode.read import OURS, Export, our_notes
from turnkeep._transcripts.opencode.write import names_of, record_of
from turnkeep._transcripts.transcript import SavedSession, StoredSession, Transcript
from turnkeep._wire.fields import Json, object_at


class ExportedSession(SavedSession):
    def __init__(self, program: Transcript, export: Export) -> None:
        self.program, self._info = program, export.info
        self.id = export.info["id"]
        self.home = home if isinstance(home := our_notes(export.info).get("session"), str) else None
        self.messages, self.standing, self.stub = export.messages, export.standing, export.stub

    def fingerprint(self) -> object:
        return [self._info, list(map(codec.as_stored, self.messages))]

    def is_copy_of(self, session: StoredSession) -> bool:
        return self.id in (_known(session.header).get("id"), names_of(record_of(session)).session)

    def aliases(self, session: StoredSession, now: int) -> dict[str, str | None]:
        names = names_of(record := record_of(session))
        if names.session != self.id:
            return {}
        slots = lay_out(record.messages, names, now)
        # The export may be of a branch that has been left since.
        stored = [*session.history, *(one for left in session.left_branches() for one in left.messages)]
        return trace([one.id for one in self.messages], {one.id for one in stored}, names) | {
            slot.id: None if slot.added else slot.message.id for slot in slots if slot.id != slot.message.id
        }

    def was_imported(self, header: Header) -> bool:
        """Only an earlier copy counts, so this is false for an export of our own."""
        if not (known := _known(header)):
            return False
        # OpenCode does not date a renaming, an archiving or a sharing.
        return (
            self._is_later(header)
            or header.title not in (None, self.updated(header).title)
            or object_at(self._info, "time").get("archived") != object_at(known, "time").get("archived")
            or self._info.get("share") not in (None, known.get("share"))
        )

    def is_stale(self, header: Header) -> bool:
        return _changed_at(self._info) < _changed_at(_known(header))

    def has_rewound(self, header: Header) -> bool:
        differs = (self._info.get("revert") or None) != (_known(header).get("revert") or None)
        return differs and (not _known(header) or self._is_later(header))

    def _is_later(self, header: Header) -> bool:
        """An export of our own has the date that the session knew, or that of its last message."""
        changed, last = _changed_at(self._info), [one.info.time.created for one in self.messages[-1:]]
        return changed > _changed_at(_known(header)) and changed not in last

    def updated(self, header: Header) -> Header:
        """A title or metadata that was set here stays."""
        known = _known(header)
        # What has been redacted must not come back.
        info = self._info | {key: value for key, value in known.items() if MARK.encode() in dumps(value)}
        metadata, title = object_at(info, "metadata"), info.get("title")
        if isinstance(title, str) and header.title == known.get("title"):
            header = replace(header, title=title)
        if header.metadata == _theirs(object_at(known, "metadata")):
            header = replace(header, metadata=_theirs(metadata))
        if OURS in metadata:
            # The system prompt and tools are in the setup now.
            info = info | {"metadata": metadata | {OURS: {"session": our_notes(info).get("session")}}}
        return replace(header, opencode=freeze(info))


def _known(header: Header) -> Json:
    """The `info` of the last export that the session took in."""
    return header.opencode or EMPTY


def _changed_at(info: Json) -> float:
    updated = object_at(info, "time").get("updated")
    return updated if isinstance(updated, int | float) else 0


def _theirs(metadata: Json) -> Json:
    theirs: Json = freeze({key: value for key, value in metadata.items() if key != OURS})
    return theirs
