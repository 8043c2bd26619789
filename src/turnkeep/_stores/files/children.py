"""An empty file for each child session, so that a parent's are found without visiting every session."""

import contextlib
import os

from turnkeep._model.ids import is_session_id
from turnkeep._stores.files import disk

_FOLDER = ".children"


def of(root: str, parent: str) -> list[str]:
    """Some may since have been deleted, or never made."""
    return disk.names_in(os.path.join(root, _FOLDER, parent))


def note(root: str, parent: str, child: str, sync: bool) -> None:
    folder = os.path.join(root, _FOLDER, parent)
    while is_session_id(parent) and not os.path.lexists(os.path.join(folder, child)):
        # Whoever deletes the parent's last other child removes the folder.
        with contextlib.suppress(FileNotFoundError):
            disk.make_folder(folder, sync)
            disk.write(os.path.join(folder, child), b"", sync)
            if sync:
                disk.flush_folder(folder)


def forget(root: str, parent: str, child: str) -> None:
    if is_session_id(parent):
        disk.remove(os.path.join(root, _FOLDER, parent, child))
        with contextlib.suppress(OSError):
            os.rmdir(os.path.join(root, _FOLDER, parent))
