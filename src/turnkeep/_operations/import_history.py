"""Making a session of a history that was read."""

from turnkeep._engine.catalogue import Catalogue
from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._ingest.history import Source, adopted
from turnkeep._model.messages import content_of
from turnkeep._operations.configure import configuring
from turnkeep._operations.import_saved import import_saved
from turnkeep._operations.import_target import digest_of, holds, link_to_parent, session_id_for, taken
from turnkeep._operations.import_tree import import_tree
from turnkeep._operations.replace import append_all


def import_history(
    catalogue: Catalogue,
    source: Source,
    session_id: str | None = None,
    title: str | None = None,
    owner: str | None = None,
    parent: str | None = None,
) -> tuple[Engine, bool]:
    """Stores a history in one commit. Returns its session, and whether that is new.

    Unless an id is given, it is the file's or comes from the content, so importing twice makes no duplicate.
    """
    owner = catalogue.owner(owner)
    make_settings = configuring(title=... if title is None else title, owner=... if owner is None else owner)

    def configure(change: Change) -> None:
        change.configure(setup=source.setup)
        make_settings(change)
        link_to_parent(catalogue, change, parent)

    if source.tree is not None:
        parent = parent or (source.tree.parent and session_id_for(source.tree.parent))
        return import_tree(catalogue, source, source.tree, session_id, owner, parent, configure)
    if source.session is not None:
        return import_saved(catalogue, source.session, session_id, owner, configure)
    said = [content_of(message) for message in (*source.setup.system, *source.messages)]
    digest = digest_of([said, source.setup.tools, owner])
    engine = catalogue.engine(f"ses_{digest}" if session_id is None else session_id)

    def fill(change: Change) -> None:
        configure(change)
        change.configure(source=digest)
        append_all(change, adopted(source.messages, source.setup), set())

    created = not engine.exists() and engine.create(fill)
    if not created and not holds(engine, lambda tree: tree.header.source == digest):
        raise taken(engine.id)
    return engine, created
