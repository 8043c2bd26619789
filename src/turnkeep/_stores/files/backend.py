"""The folder that holds the sessions' folders."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Callable, Hashable, Iterator, Sequence

from turnkeep._errors import Damaged, StoreUnavailable
from turnkeep._model.header import owner_in, parent_in
from turnkeep._model.ids import is_session_id
from turnkeep._model.values import loads
from turnkeep._stores import disk, without_index
from turnkeep._stores.contract import Backend, Entry, Log, Options, Row
from turnkeep._stores.files import children, journal, lock
from turnkeep._stores.files.folder import NO_HEADER, Folder
from turnkeep._stores.files.journal import Commit, Journal
from turnkeep._stores.files.log import FileLog

_DELETED = ".deleted-"


class FileBackend(Backend):
    def __init__(self, root: str, options: Options) -> None:
        self.root, self._options, self._sync = root, options, options.sync
        self._glanced: dict[str, tuple[Hashable, tuple[int, bytes]]] = {}

    def folder_of(self, session_id: str) -> str:
        return os.path.join(self.root, session_id)

    def log(self, session_id: str) -> Log:
        return FileLog(self.folder_of(session_id), self._options)

    def entries(
        self, owner: str | None, after: tuple[int, str] | None, limit: int | None, parent: str | None = None
    ) -> list[Entry]:
        try:
            names = disk.names_in(self.root) if parent is None else children.of(self.root, parent)
        except OSError as error:
            raise disk.unavailable(error, self.root) from error
        found = filter(None, [self.entry(name) for name in names if is_session_id(name)])
        wanted = (one for one in found if parent in (None, one.parent) or _is_torn(one.header))
        return without_index.page(wanted, owner, after, limit)

    def entry(self, session_id: str) -> Entry | None:
        """One folder that cannot be read must not hide the other sessions."""
        try:
            return self._entry(session_id)
        except OSError as error:
            problem = str(disk.unavailable(error, self.folder_of(session_id)))
            # A store that has a disk to itself holds this folder, which only root can read.
            return None if session_id == "lost+found" else Entry(session_id, NO_HEADER, 0, 0, None, problem)

    def _entry(self, session_id: str) -> Entry | None:
        """Reads the header and the journal's last line, and no message."""
        folder = Folder(self.folder_of(session_id), self._sync)
        commits: list[tuple[int, Commit]] = []
        unlisted, problem = 0, None
        try:
            if (opened := Journal.if_there(folder.path)) is not None:
                with opened as file:
                    try:
                        commits, end = file.last_commit()
                        unlisted = _unlisted(folder, file, commits[0][1], end) if commits else 0
                    except Damaged as error:
                        problem = str(error)
            # The header of a commit that is under way, or was cut short, is still staged.
            staged = [folder.staged(offset, "head") for offset, commit in commits if commit.head]
            headers = map(disk.read_if_there, [*staged, folder.meta])
            header = next((data for data in headers if data is not None), None)
            if header is None and not os.path.isdir(folder.path):
                return None
            if commits:
                at, length = commits[0][1].at, commits[0][1].length + unlisted
                problem = f"{folder.meta} is missing" if header is None else None
            else:
                files = [name for name, current in folder.json_files() if current]
                if header is None and not any(name.startswith("msg_") for name in files):
                    return None
                at, length = folder.modified(), len(files)
        except (NotADirectoryError, FileNotFoundError):
            return None
        header = NO_HEADER if header is None else header
        run = bytes(commits[0][1].run) if commits else b""
        return Entry(session_id, header, at, length, owner_in(header), problem, parent_in(header), run)

    def glance(self, session_ids: Sequence[str]) -> dict[str, tuple[int, bytes]]:
        """A journal is read only if it has changed since the last glance."""
        earlier, self._glanced = self._glanced, {}
        for name in session_ids:
            with contextlib.suppress(OSError):
                stat = os.stat(f"{self.root}{os.sep}{name}{os.sep}{journal.NAME}")
                mark = stat.st_ino, stat.st_size, stat.st_mtime_ns
                if name in earlier and earlier[name][0] == mark:
                    self._glanced[name] = earlier[name]
                elif (entry := self._entry(name)) is not None:
                    self._glanced[name] = mark, (entry.at, entry.run)
        return {name: seen for name, (_, seen) in self._glanced.items()}

    def find(self, words: list[str], owner: str | None, limit: int) -> Iterator[tuple[str, Row]]:
        return without_index.scan(self, words, owner, limit)

    def delete(self, session_id: str, wanted: Callable[[Entry], bool]) -> bool:
        gone = os.path.join(self.root, _DELETED + secrets.token_hex(8))
        try:
            if not self._take_out(session_id, wanted, gone):
                return False
            _remove_tree(gone)
        except OSError as error:
            raise disk.unavailable(error, self.root) from error
        return True

    def erase(self) -> None:
        try:
            for name in (names := set(disk.names_in(self.root))):
                if name.startswith(_DELETED):
                    _remove_tree(os.path.join(self.root, name))
            if self._sync and os.path.isdir(self.root):
                disk.flush_folder(self.root)
            for parent, child in children.gone(self.root, names):
                children.forget(self.root, parent, child, self._sync)
        except OSError as error:
            raise disk.unavailable(error, self.root) from error

    def _take_out(self, session_id: str, wanted: Callable[[Entry], bool], gone: str) -> bool:
        """One rename makes the session absent, however long its files take to remove."""
        path = self.folder_of(session_id)
        with contextlib.suppress(lock.FolderGone, NotADirectoryError):
            with lock.locked(path, self._options.timeout):
                if (entry := self._entry(session_id)) is None:
                    # A creation that was killed may have staged messages.
                    Folder(path, self._sync).sweep()
                    Folder(path, self._sync).drop_attachments()
                    return False
                if not wanted(entry):
                    return False
                if os.path.islink(path):
                    raise StoreUnavailable(f"{path} is a link; delete it and what it points to yourself")
                if disk.OPENS_FOLDERS:
                    os.rename(path, gone)
            if not disk.OPENS_FOLDERS:
                # Windows cannot rename a folder while the lock file in it is open.
                os.rename(path, gone)
            if self._sync:
                disk.flush_folder(self.root)
            if (parent := entry.parent) is not None:
                children.forget(self.root, parent, session_id, self._sync)
            return True
        return False


def _is_torn(header: bytes) -> bool:
    try:
        return not loads(header)
    except ValueError:
        return True


def _unlisted(folder: Folder, file: Journal, last: Commit, end: int) -> int:
    """How many message files the journal does not list, as when a power cut has taken their lines."""
    count = 0
    while os.path.lexists(folder.file(last.last + count + 1, True)):
        count += 1
    # No lock is held, so they may be of a commit that has been made since.
    return 0 if count and file.has_grown(end) else count


def _remove_tree(path: str) -> None:
    # Another process may be removing it too, so only what is left afterwards is an error.
    shutil.rmtree(path, ignore_errors=True)
    with contextlib.suppress(FileNotFoundError):
        shutil.rmtree(path)
