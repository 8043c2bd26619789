"""Starting a new session from a branch of another."""

from collections.abc import Callable

from turnkeep._engine.catalogue import Catalogue
from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._engine.tree import Tree
from turnkeep._errors import Conflict
from turnkeep._model.ids import new_session_id
from turnkeep._operations.replace import append_all


def fork(catalogue: Catalogue, original: Engine, session_id: str | None, message_id: str | None) -> Engine:
    engine = catalogue.engine(new_session_id() if session_id is None else session_id)
    if not engine.create(original.read(lambda tree: _filling(tree, message_id))):
        raise Conflict(f"the id {engine.id!r} is taken; choose another for the fork")
    return engine


def _filling(tree: Tree, message_id: str | None) -> Callable[[Change], None]:
    """The change that fills a fork. Its open calls count as running, as the original may yet run them."""
    last = tree.head if message_id is None else tree.number_of(message_id)
    shared, beyond = tree.path_to(last)
    messages = tree.history[: tree.history.length_up_to(shared)] + [tree.message(number) for number in beyond]
    old, place = tree.header, tree.place_of(last)

    def fill(change: Change) -> None:
        origin = tree.id, messages[-1].id if messages else None
        change.configure(
            title=old.title, metadata=old.metadata, owner=old.owner, setup=old.setup, forked_from=origin
        )
        append_all(change, messages, set())
        change.set_counters(place.rounds, place.finished)

    return fill
