"""One session's folder.

A commit stages its files, appends a line to the journal, and then renames them into place. The line
is the moment of commitment: whoever next takes the lock finishes a commit that a crash cut short.
"""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence

import msgspec

from turnkeep._errors import Damaged
from turnkeep._stores.contract import Batch, Changes, Chunk, Cursor, Head, Log, Row
from turnkeep._stores.files import disk, journal
from turnkeep._stores.files.folder import DAMAGED, Folder
from turnkeep._stores.files.journal import Commit, Journal

_NO_HEADER = b"{}"


class FileLog(Log):
    """A cursor is the journal's mark and size, or for a folder that has none, its listing and -1."""

    def __init__(self, path: str, sync: bool) -> None:
        self._folder = Folder(path)
        self._sync = sync
        self._holding = False
        self._outdated = False

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[bool]:
        """Yields whether the folder is there."""
        if self._holding:
            yield True
            return
        try:
            with contextlib.ExitStack() as stack:
                with contextlib.suppress(disk.FolderGone):
                    stack.enter_context(disk.locked(self._folder.path))
                    self._holding = True
                yield self._holding
        except OSError as error:
            raise disk.unavailable(error, self._folder.path) from error
        finally:
            self._holding = False

    def place(self, number: int | None) -> str:
        if number is None:
            return self._folder.meta
        return self._folder.file(number, not os.path.exists(self._folder.file(number, False)))

    def read(self, since: Cursor | None) -> Changes | None:
        since = None if self._outdated else since
        with contextlib.suppress(OSError), Journal(f"{self._folder.path}{os.sep}{journal.NAME}") as file:
            if since == (file.mark, file.size):
                return Changes(since)
        with self.exclusive() as there:
            if not there:
                return None
            if (opened := Journal.if_there(self._folder.path)) is None:
                return Changes(since) if since == self._listing() else self._adopt()
            with opened as file:
                if isinstance(since, tuple) and since[0] == file.mark and since[1] <= file.size:
                    return self._catch_up(file, since[1])
                return self._load(file)

    def _listing(self) -> Cursor:
        files = [
            os.path.join(self._folder.path, name) for name, current in self._folder.json_files() if current
        ]
        return hash(frozenset((path, os.stat(path).st_mtime_ns) for path in files)), -1

    def _adopt(self) -> Changes | None:
        folder = self._folder
        cursor, rows, header = self._listing(), folder.adopt(), disk.read_if_there(folder.meta)
        self._outdated = False
        if header is None and not rows:
            return None
        at = os.stat(folder.file(*rows[-1][:2]) if rows else folder.meta).st_mtime_ns // 1000
        header = _NO_HEADER if header is None else header
        return Changes(cursor, True, at, folder.last_number(rows), header, rows, folder.chunks())

    def _load(self, file: Journal, problems: list[str] | None = None) -> Changes | None:
        folder = self._folder
        folder.names = file.opening()[0].names
        commits, end = file.last_commit()
        last = commits[0][1] if commits else Commit(0, 0, 0, 0)
        if commits:
            self._finish(*commits[0])
        rows, header = folder.rows(), disk.read_if_there(folder.meta)
        self._outdated = False
        if header is None and not rows and not commits:
            return None
        missing = [folder.meta] if header is None and commits else []
        if len(rows) < last.records:
            missing += self._missing(file, rows)
        if missing:
            message = f"{', '.join(missing[:5])} is missing; restore it, or run `turnkeep verify --repair`"
            if problems is None:
                raise Damaged(message)
            problems.append(message)
        number, header = max(last.last, folder.last_number(rows)), _NO_HEADER if header is None else header
        return Changes((file.mark, end), True, last.at, number, header, rows, folder.chunks())

    def _missing(self, file: Journal, rows: list[Row]) -> list[str]:
        commits, _ = file.commits(file.opening()[1])
        known = dict.fromkeys(self._folder.names, True)
        known |= {number: current for _, commit in commits for number, current in commit.move + commit.put}
        numbers = sorted(known.keys() - {row[0] for row in rows})
        paths = [self._folder.file(number, known[number]) for number in numbers]
        return paths or [f"a message file in {self._folder.path}"]

    def _catch_up(self, file: Journal, offset: int) -> Changes | None:
        commits, end = file.commits(offset)
        if not commits:
            return Changes((file.mark, end))
        self._finish(*commits[-1])
        folder = self._folder
        changed: dict[int, bool] = {}
        ranges: dict[int, list[tuple[int, int]]] = {}
        for _, commit in commits:
            changed.update(commit.move + commit.put)
            for number, _ in commit.put:
                ranges.pop(number, None)
            for number, start, stop in commit.chunk:
                ranges.setdefault(number, []).append((start, stop))
        try:
            rows = [
                (number, on, disk.read(folder.file(number, on))) for number, on in sorted(changed.items())
            ]
            chunks = [chunk for number, spans in ranges.items() for chunk in self._chunks(number, spans)]
            header = disk.read(folder.meta) if any(commit.head for _, commit in commits) else None
        except FileNotFoundError:
            return self._load(file)
        last = commits[-1][1]
        return Changes((file.mark, end), False, last.at, last.last, header, rows, chunks)

    def _chunks(self, number: int, spans: list[tuple[int, int]]) -> Iterator[Chunk]:
        with open(self._folder.stream(number), "rb") as stream:
            for start, stop in spans:
                stream.seek(start)
                yield number, stream.read(stop - start - 1)

    def commit(self, since: Cursor | None, batch: Batch) -> Cursor | None:
        folder = self._folder
        if since is None:
            try:
                disk.make_folder(folder.path, self._sync)
            except OSError as error:
                raise disk.unavailable(error, folder.path) from error
        with self.exclusive() as there:
            if not there or (since is None and self.read(None) is not None):
                return None
            if since is None or (isinstance(since, tuple) and since[1] < 0):
                if since is not None and (self.read(since) or Changes(None)).cursor != since:
                    return None
                since = self._begin_journal(folder.names if since is not None else {})
            assert isinstance(since, tuple)
            if (opened := Journal.if_there(folder.path, writing=True)) is None:
                return None
            with opened as file:
                if file.mark != since[0] or not file.is_at(since[1]) or self._would_overwrite(batch):
                    return None
                return file.mark, self._write(file, since[1], batch)

    def _would_overwrite(self, batch: Batch) -> bool:
        """Another program may have added a file under the number that is next."""
        self._outdated = any(
            put.new and os.path.lexists(self._folder.file(put.number, True)) for put in batch.puts
        )
        return self._outdated

    def _begin_journal(self, names: dict[int, str], then: bytes = b"") -> Cursor:
        folder = self._folder
        folder.names = names
        staged = folder.staged(0, "journal")
        try:
            disk.write(staged, journal.opening(names) + then, self._sync)
            os.replace(staged, os.path.join(folder.path, journal.NAME))
        finally:
            disk.remove(staged)
        with Journal(os.path.join(folder.path, journal.NAME)) as file:
            return file.mark, file.size

    def _write(self, file: Journal, offset: int, batch: Batch) -> int:
        folder, sync = self._folder, self._sync
        puts = [(put.number, put.current) for put in batch.puts]
        commit = Commit(*batch[:4], puts, list(batch.moves), [], batch.head is not None)
        contents: list[tuple[int | str, bytes]] = [(index, put.data) for index, put in enumerate(batch.puts)]
        contents += [("head", batch.head.data)] if batch.head else []
        # One renamed file is atomic by itself, so only larger changes need the journal on the disk first.
        several = sync and bool(len(contents) > 1 or commit.move or batch.settled)
        try:
            if not all(current for _, current in commit.put + commit.move):
                disk.make_folder(folder.branches, sync)
            for index, data in contents:
                disk.write(folder.staged(offset, index), _readable(data), sync)
            for number, data in batch.chunks:
                self._append_chunk(commit, number, data)
            if several:
                disk.flush_folder(folder.path)
            line = journal.line_of(commit)
            file.append(offset, line, several)
            self._apply(offset, commit, batch.settled)
        except BaseException:
            self._take_back(file, offset, commit, [index for index, _ in contents])
            raise
        if sync and (contents or commit.move):
            self._flush(commit)
        return offset + len(line)

    def _append_chunk(self, commit: Commit, number: int, data: bytes) -> None:
        path = self._folder.stream(number)
        start = os.path.getsize(path) if os.path.exists(path) else 0
        commit.chunk.append((number, start, start + len(data) + 1))
        disk.write(path, data + b"\n", self._sync, os.O_APPEND)
        if self._sync and not start:
            disk.flush_folder(self._folder.path)

    def _take_back(self, file: Journal, offset: int, commit: Commit, indexes: list[int | str]) -> None:
        """Undoes a failed commit, unless part of it is in place: then the next reader completes it."""
        folder = self._folder
        staged = [folder.staged(offset, index) for index in indexes]
        moved = any(os.path.exists(folder.file(number, current)) for number, current in commit.move)
        begun = moved or not all(map(os.path.exists, staged))
        with contextlib.suppress(OSError):
            if not begun or not self._is_committed(offset):
                file.cut(offset)
                for path in staged:
                    disk.remove(path)
                for number, start, _ in commit.chunk:
                    os.truncate(folder.stream(number), start)

    def _is_committed(self, offset: int) -> bool:
        with Journal(os.path.join(self._folder.path, journal.NAME)) as file:
            return not file.is_at(offset)

    def _steps(self, offset: int, commit: Commit) -> Iterator[tuple[str, str]]:
        folder = self._folder
        for number, current in commit.move:
            yield folder.file(number, not current), folder.file(number, current)
        for index, (number, current) in enumerate(commit.put):
            yield folder.staged(offset, index), folder.file(number, current)
        if commit.head:
            yield folder.staged(offset, "head"), folder.meta

    def _apply(self, offset: int, commit: Commit, settled: Sequence[int]) -> None:
        for source, target in self._steps(offset, commit):
            os.replace(source, target)
        for number in settled:
            disk.remove(self._folder.stream(number))

    def _finish(self, offset: int, commit: Commit) -> None:
        """Does whatever is left of the last commit. Where nothing is, it writes nothing."""
        steps = [step for step in self._steps(offset, commit) if os.path.lexists(step[0])]
        streams = [path for number, _ in commit.put if os.path.lexists(path := self._folder.stream(number))]
        for source, target in steps:
            os.replace(source, target)
        for path in streams:
            disk.remove(path)
        if self._sync and (steps or streams):
            self._flush(commit)

    def _flush(self, commit: Commit) -> None:
        if commit.move or not all(current for _, current in commit.put):
            disk.flush_folder(self._folder.branches)
        disk.flush_folder(self._folder.path)

    def survey(self) -> tuple[Changes | None, list[str]]:
        with self.exclusive() as there:
            if not there:
                return None, []
            if (opened := Journal.if_there(self._folder.path)) is None:
                return self._adopt(), []
            problems: list[str] = []
            with opened as file:
                try:
                    changes = self._load(file, problems)
                except Damaged as error:
                    return self._adopt(), [str(error)]
                try:
                    file.commits(file.opening()[1])
                except Damaged as error:
                    problems.append(str(error))
            return changes, problems

    def salvage(self, numbers: Sequence[int], chunked: Sequence[int], head: Head | None) -> None:
        folder = self._folder
        with self.exclusive():
            changes, problems = self.survey()
            assert changes is not None
            paths = [self.place(number) for number in numbers] + [folder.stream(number) for number in chunked]
            if problems:
                disk.write(
                    folder.staged(0, "old"), disk.read(os.path.join(folder.path, journal.NAME)), self._sync
                )
                os.replace(folder.staged(0, "old"), old := os.path.join(folder.path, f"{journal.NAME}.old"))
                paths.append(old)
            for path in paths + [folder.meta] * (head is not None):
                folder.set_aside(path, self._sync)
            if head is not None or not os.path.exists(folder.meta):
                disk.write(folder.meta, _readable(head.data if head else _NO_HEADER), self._sync)
            folder.sweep()
            kept = [(number, current) for number, current, _ in changes.rows if number not in numbers]
            commit = Commit(changes.at, changes.last_number, len(kept), sum(on for _, on in kept))
            self._begin_journal(folder.names, journal.line_of(commit))
            disk.flush_folder(folder.path)

    def scrub(self, clean: Callable[[bytes], bytes]) -> None:
        folder = self._folder
        with self.exclusive():
            if (opened := Journal.if_there(folder.path)) is not None:
                with opened as file:
                    for commit in file.last_commit()[0]:
                        self._finish(*commit)
            folder.sweep()
            kept = os.path.join(folder.path, DAMAGED)
            others = [os.path.join(kept, name) for name in disk.names_in(kept)]
            for path in [*others, os.path.join(folder.path, "context.json")]:
                if (data := disk.read_if_there(path)) and (cleaned := clean(data)) != data:
                    disk.write(folder.staged(0, "clean"), cleaned, self._sync)
                    os.replace(folder.staged(0, "clean"), path)


def _readable(data: bytes) -> bytes:
    try:
        return msgspec.json.format(data, indent=2) + b"\n"
    except msgspec.DecodeError:
        # It holds a lone surrogate, which only the standard library's parser takes.
        return data + b"\n"
