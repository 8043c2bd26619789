"""An empty file for each child session, so that a parent's are found without visiting every session."""

import contextlib
import os
from collections.abc import Container

from turnkeep._model.ids import is_session_id
from turnkeep._stores import disk

_FOLDER = ".children"


def of(root: str, parent: str) -> list[str]:
    """The ids of a parent's children. Some may since have been deleted, or never made."""
    return disk.names_in(os.path.join(root, _FOLDER, parent))


def note(root: str, parent: str, child: str, sync: bool) -> None:
    folder = os.path.join(root, _FOLDER, parent)
    while is_session_id(parent):
        # Whoever deletes the parent's last other child removes the folder.
        with contextlib.suppress(FileNotFoundError):
            disk.make_folder(folder, False)
            disk.write(os.path.join(folder, child), b"", False)
            # Whoever made these folders may not have lived to flush them.
            for path in (folder, os.path.dirname(folder), root) if sync else ():
                disk.flush_folder(path)
            return


def forget(root: str, parent: str, child: str, sync: bool) -> None:
    """The child's removal must have been flushed, or it could come back unknown to its parent."""
    if is_session_id(parent):
        disk.remove(os.path.join(root, _FOLDER, parent, child))
        with contextlib.suppress(OSError):
            os.rmdir(os.path.join(root, _FOLDER, parent))
        if os.path.lexists(os.path.join(root, child)):
            # It has been made again meanwhile.
            note(root, parent, child, sync)


def gone(root: str, sessions: Container[str]) -> list[tuple[str, str]]:
    """Each parent and child that a killed delete, or one by version 0.1, has left a file for."""
    parents = filter(is_session_id, disk.names_in(os.path.join(root, _FOLDER)))
    return [(parent, child) for parent in parents for child in of(root, parent) if child not in sessions]
