"""From what a user types to the session that it means."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence

import turnkeep
from turnkeep import InvalidInput, NotFound, Session, SessionInfo, Store
from turnkeep._api.store import default_target
from turnkeep._model.ids import LAST, is_session_id


def resolve(name: str, sessions: Sequence[SessionInfo]) -> SessionInfo:
    """An exact id wins, even if it is `last` or the start of other ids."""
    if not name:
        raise InvalidInput("the session's id is empty")
    found = [info for info in sessions if info.id == name] or (
        _latest(sessions) if name == LAST else [info for info in sessions if info.id.startswith(name)]
    )
    if len(found) > 1:
        shown = ", ".join(info.id for info in found[:5]) + ", ..." * (len(found) > 5)
        raise InvalidInput(f"{name!r} is the start of {len(found)} ids ({shown}); give more of it")
    if found:
        return found[0]
    if sessions:
        raise NotFound(f"there is no session {name!r} in this store; `turnkeep list` shows those there are")
    raise NotFound(f"there is no session {name!r}: this store is empty; --store names another")


def _latest(sessions: Sequence[SessionInfo]) -> list[SessionInfo]:
    """A subagent's session is often written after its parent's, and is seldom what is meant."""
    return [info for info in sessions if info.parent is None][:1] or list(sessions[:1])


def find(store: Store, name: str) -> Session:
    # A whole id needs no listing, which is slow in a large store.
    if is_session_id(name):
        with contextlib.suppress(NotFound):
            return store.session(name, create=False)
    return store.session(resolve(name, store.sessions()).id, create=False)


def chosen_ids(store: Store, names: Sequence[str] | None) -> list[str]:
    """The ids of those named, or else of all."""
    sessions = store.sessions()
    chosen = [resolve(name, sessions) for name in names] if names else sessions
    return list(dict.fromkeys(info.id for info in chosen))


def missing_path(target: str | None) -> str | None:
    """The folder or SQLite file that a target names, if there is none."""
    target = default_target() if target is None else target
    path = target.removeprefix("sqlite:///")
    return None if re.search("[:?]", path) or not path or os.path.lexists(os.path.expanduser(path)) else path


def existing(target: str | None) -> Store:
    """Opens a store for a command that makes no session, so that a misspelt name creates no database."""
    named = default_target() if target is None else target
    return turnkeep.open("memory:" if named.startswith("sqlite:") and missing_path(named) else named)


@contextlib.contextmanager
def opened(target: str | None, name: str) -> Iterator[Session]:
    with existing(target) as store:
        yield find(store, name)
