"""One handle's way to one session's folder: it takes the lock, and checks that the session has not moved."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterator, Sequence

from turnkeep._errors import Damaged
from turnkeep._stores import disk
from turnkeep._stores.contract import Batch, Changes, Cursor, Key, Log, Options, Row, Salvage
from turnkeep._stores.files import commits, index, loading, lock, salvage
from turnkeep._stores.files.folder import Folder
from turnkeep._stores.files.journal import Journal


class FileLog(Log):
    """A cursor is the journal's mark and size, or for a folder that has none, its listing and -1."""

    def __init__(self, path: str, options: Options) -> None:
        self._folder, self._timeout = Folder(path, options.sync), options.timeout
        self._holding = False
        self._outdated = False

    def forked(self) -> None:
        self._holding = False

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[bool]:
        """Yields whether the folder is there."""
        if self._holding:
            yield True
            return
        try:
            with contextlib.ExitStack() as stack:
                with contextlib.suppress(lock.FolderGone):
                    stack.enter_context(lock.locked(self._folder.path, self._timeout))
                    self._holding = True
                yield self._holding
        except OSError as error:
            raise disk.unavailable(error, self._folder.path) from error
        finally:
            self._holding = False

    def place(self, number: int | None, stream: bool = False) -> str:
        folder = self._folder
        if number is None:
            return folder.meta
        if stream:
            return folder.stream(number)
        return folder.file(number, not os.path.exists(folder.file(number, False)))

    def place_of_attachment(self, digest: str) -> str:
        return self._folder.attachment(digest)

    def read(self, since: Cursor | None, everything: bool = False) -> Changes | None:
        folder = self._folder
        since = None if self._outdated else since
        if since is not None:
            with contextlib.suppress(OSError), Journal(folder.journal) as file:
                if since == (file.mark, file.size):
                    return Changes(since)
        with self.exclusive() as there:
            if not there:
                return None
            changes = self._read(since, everything or self._outdated)
            self._outdated = False
            return changes

    def _read(self, since: Cursor | None, everything: bool) -> Changes | None:
        folder = self._folder
        if (opened := Journal.if_there(folder.path)) is None:
            return Changes(since) if since and since == folder.listing() else loading.adopt(folder)
        with opened as file:
            if isinstance(since, tuple) and since[0] == file.mark and since[1] <= file.size:
                return loading.catch_up(folder, file, since[1])
            return loading.load(folder, file, everything)

    def fetch(self, since: Cursor, first: int, last: int) -> Sequence[Row] | None:
        assert isinstance(since, tuple)
        with self.exclusive():
            if (opened := Journal.if_there(self._folder.path)) is None:
                return None
            with opened as file:
                if file.mark != since[0] or not file.is_at(since[1]):
                    return None
            rows = self._folder.rows(first, last)
        if problems := loading.problems_of_doubled(self._folder, rows):
            raise Damaged(problems[0])
        return rows

    def look_up(self, key: int) -> list[int]:
        with self.exclusive():
            return index.look_up(self._folder, key)

    def keys(self) -> list[Key]:
        with self.exclusive():
            return index.keys(self._folder)

    def attachment(self, digest: str) -> bytes | None:
        with self.exclusive():
            return disk.read_if_there(self._folder.attachment(digest))

    def spending(self) -> dict[int, bytes] | None:
        with self.exclusive():
            if (opened := Journal.if_there(self._folder.path)) is None:
                return None
            with opened as file:
                return loading.spending(self._folder, file)

    def events(self, first: int) -> dict[int, bytes]:
        with self.exclusive():
            if (opened := Journal.if_there(self._folder.path)) is None:
                return {}
            with opened as file:
                return file.events(first)

    def commit(self, since: Cursor | None, batch: Batch) -> Cursor | None:
        folder = self._folder
        if since is None:
            try:
                disk.make_folder(root := os.path.dirname(folder.path), folder.sync)
                disk.make_folder(folder.path, False)
                if folder.sync:
                    # Even if the folder was there, as its maker may not have flushed it yet. But we may have
                    # been given a folder in one that we cannot read.
                    with contextlib.suppress(PermissionError):
                        disk.flush_folder(root)
            except OSError as error:
                raise disk.unavailable(error, folder.path) from error
        with self.exclusive() as there:
            if not there:
                return None
            if is_new := since is None:
                if salvage.survey(folder) != (None, []):
                    return None
                folder.names = {}
                since = commits.begin_journal(folder)
            assert isinstance(since, tuple)
            if since[1] < 0:
                if os.path.lexists(folder.journal) or since != folder.listing():
                    return None
                since = commits.begin_journal(folder)
            if (opened := Journal.if_there(folder.path, writing=True)) is None:
                return None
            with opened as file:
                if file.mark != since[0] or not file.is_at(since[1]):
                    return None
                if not is_new and self._would_overwrite(batch):
                    return None
                return file.mark, commits.write(folder, file, since[1], batch)

    def _would_overwrite(self, batch: Batch) -> bool:
        """Another program may have added a file under a name that this commit needs."""
        needed = [(put.number, True) for put in batch.puts if put.new] + list(batch.moves)
        self._outdated = any(os.path.lexists(self._folder.file(*place)) for place in needed)
        return self._outdated

    def survey(self) -> tuple[Changes | None, list[str]]:
        with self.exclusive() as there:
            return salvage.survey(self._folder) if there else (None, [])

    def salvage(self, damaged: Salvage) -> None:
        with self.exclusive():
            salvage.salvage(self._folder, damaged)

    def scrub(self, clean: Callable[[bytes], bytes], attachments: Collection[str]) -> None:
        with self.exclusive() as there:
            if there:
                salvage.scrub(self._folder, clean, attachments)
