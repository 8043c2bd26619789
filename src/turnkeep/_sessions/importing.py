"""Making a session of a history that was read."""

import hashlib

from turnkeep._errors import Conflict
from turnkeep._formats.histories import Source, adopted
from turnkeep._model.message import content_of
from turnkeep._model.values import dumps
from turnkeep._sessions import editing
from turnkeep._sessions.change import Change
from turnkeep._sessions.session import Session
from turnkeep._sessions.settings import configuring
from turnkeep._sessions.store import Store


def import_source(
    store: Store,
    source: Source,
    session_id: str | None = None,
    title: str | None = None,
    owner: str | None = None,
) -> tuple[Session, bool]:
    """Stores a history in one commit. Returns its session, and whether that is new.

    The id comes from the content unless one is given, so importing twice makes no duplicate.
    """
    said = dumps(
        [
            [content_of(message) for message in (*source.setup.system, *source.messages)],
            source.setup.tools,
            owner,
        ]
    )
    digest = hashlib.blake2b(said, digest_size=10).hexdigest()
    engine = store._engine(session_id or f"ses_{digest}")
    configure = configuring(title=title, **({} if owner is None else {"owner": owner}))

    def fill(change: Change) -> None:
        change.configure(setup=source.setup, source=digest)
        configure(change)
        editing.append_all(change, adopted(source.messages, source.setup), set())

    created = not engine.exists() and engine.create(fill)
    if not created and engine.read(lambda ledger: ledger.header.source) != digest:
        raise Conflict(f"session {engine.id!r} exists with other content; import under another id")
    return Session._on(store._backend, engine), created
