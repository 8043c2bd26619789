"""The folder that holds the sessions' folders."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence

from turnkeep._errors import Damaged, StoreUnavailable
from turnkeep._model.header import owner_in
from turnkeep._model.ids import is_session_id
from turnkeep._stores import without_index
from turnkeep._stores.contract import Backend, Entry, Log, Row
from turnkeep._stores.files import disk, lock
from turnkeep._stores.files.folder import NO_HEADER, Folder
from turnkeep._stores.files.journal import Journal
from turnkeep._stores.files.log import FileLog

_DELETED = ".deleted-"


class FileBackend(Backend):
    def __init__(self, root: str, sync: bool) -> None:
        self.root, self._sync = root, sync

    def folder_of(self, session_id: str) -> str:
        return os.path.join(self.root, session_id)

    def log(self, session_id: str) -> Log:
        return FileLog(os.path.join(self.root, session_id), self._sync)

    def entries(self, owner: str | None, after: tuple[int, str] | None, limit: int | None) -> list[Entry]:
        try:
            names = disk.names_in(self.root)
        except OSError as error:
            raise disk.unavailable(error, self.root) from error
        found = [self._listed(name) for name in names if is_session_id(name)]
        return without_index.page(filter(None, found), owner, after, limit)

    def _listed(self, session_id: str) -> Entry | None:
        """One folder that cannot be read must not hide the other sessions."""
        try:
            return self._entry(session_id)
        except OSError as error:
            problem = str(disk.unavailable(error, os.path.join(self.root, session_id)))
            # A store that has a disk to itself holds this folder, which only root can read.
            return None if session_id == "lost+found" else Entry(session_id, NO_HEADER, 0, 0, None, problem)

    def _entry(self, session_id: str) -> Entry | None:
        """Reads the header and the journal's last line, and no message."""
        folder = Folder(os.path.join(self.root, session_id), self._sync)
        commits, problem = [], None
        try:
            if (opened := Journal.if_there(folder.path)) is not None:
                with opened as file:
                    try:
                        commits = file.last_commit()[0]
                    except Damaged as error:
                        problem = str(error)
            # The header of a commit that is under way, or was cut short, is still staged.
            staged = [folder.staged(offset, "head") for offset, commit in commits if commit.head]
            headers = map(disk.read_if_there, [*staged, folder.meta])
            header = next((data for data in headers if data is not None), None)
            if header is None and not os.path.isdir(folder.path):
                return None
            if commits:
                at, length = commits[0][1].at, commits[0][1].length
                problem = f"{folder.meta} is missing" if header is None else None
            else:
                files = [name for name, current in folder.json_files() if current]
                if header is None and not any(name.startswith("msg_") for name in files):
                    return None
                at, length = folder.modified(), len(files)
        except (NotADirectoryError, FileNotFoundError):
            return None
        header = NO_HEADER if header is None else header
        return Entry(session_id, header, at, length, owner_in(header), problem)

    def find(self, words: list[str], owner: str | None, limit: int) -> Iterator[tuple[str, Row]]:
        return without_index.scan(self, words, owner, limit)

    def delete(self, session_ids: Sequence[str], wanted: Callable[[Entry], bool]) -> list[str]:
        try:
            try:
                deleted = [name for name in session_ids if self._take_out(name, wanted)]
            finally:
                # This also finishes any deletion that a crash cut short.
                for name in disk.names_in(self.root):
                    if name.startswith(_DELETED):
                        _remove_tree(os.path.join(self.root, name))
            if deleted and self._sync:
                disk.flush_folder(self.root)
        except OSError as error:
            raise disk.unavailable(error, self.root) from error
        return deleted

    def _take_out(self, session_id: str, wanted: Callable[[Entry], bool]) -> bool:
        """One rename makes the session absent, however long its files take to remove."""
        path = os.path.join(self.root, session_id)
        gone = os.path.join(self.root, _DELETED + secrets.token_hex(8))
        with contextlib.suppress(lock.FolderGone, NotADirectoryError):
            with lock.locked(path):
                if (entry := self._entry(session_id)) is None:
                    # A creation that was killed may have staged messages.
                    Folder(path, self._sync).sweep()
                    return False
                if not wanted(entry):
                    return False
                if os.path.islink(path):
                    raise StoreUnavailable(f"{path} is a link; delete it and what it points to yourself")
                if disk.OPENS_FOLDERS:
                    os.rename(path, gone)
                    return True
            # Windows cannot rename a folder while the lock file in it is open.
            os.rename(path, gone)
            return True
        return False


def _remove_tree(path: str) -> None:
    # Another process may be removing it too, so only what is left afterwards is an error.
    shutil.rmtree(path, ignore_errors=True)
    with contextlib.suppress(FileNotFoundError):
        shutil.rmtree(path)
