"""A stored session, as a file for another program."""

from typing import Any

from turnkeep._api.session import Session
from turnkeep._engine.liveness import now
from turnkeep._engine.tree import Ledger
from turnkeep._model.messages import Message
from turnkeep._model.values import EMPTY
from turnkeep._transcripts.opencode.write import Record, export
from turnkeep._wire.fields import object_at


def export_opencode(session: Session) -> dict[str, Any]:
    """The current branch, as plain JSON for `opencode import`."""
    return export(session._engine.read(record_of), now())


def record_of(ledger: Ledger) -> Record:
    first = ledger.records[min(ledger.records)] if ledger.records else None
    reverted = _with_reverted(ledger)
    return Record(ledger.id, ledger.header, first, reverted or ledger.history, bool(reverted))


def _with_reverted(ledger: Ledger) -> list[Message]:
    """The branch that OpenCode's revert left, for as long as nothing has taken its place."""
    revert = object_at(ledger.header.opencode or EMPTY, "revert")
    for tip in reversed(list(ledger.tips()) if revert else []):
        shared, beyond = ledger.path_to(tip)
        first = ledger.records[beyond[0]]
        # A revert to the middle of a message leaves a stub of it, under the same id.
        since = [message.id for message in ledger.history[shared:]]
        if first.id == revert.get("messageID") and since in ([], [first.id]):
            return ledger.history[:shared] + [ledger.records[number] for number in beyond]
    return []
