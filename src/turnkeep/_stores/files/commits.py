"""Making a commit in a session's folder, whose lock the caller holds.

A commit stages its files, appends a line to the journal, and then renames them into place. The line
is the moment of commitment: whoever next takes the lock finishes a commit that a crash cut short.
Only a flush of a folder is relied on to make a name in it last, but for one case in `_stands_alone`.
"""

import contextlib
import copy
import os
from collections.abc import Iterator, Sequence

import msgspec

from turnkeep._stores import disk
from turnkeep._stores.contract import Batch
from turnkeep._stores.files import children, index, journal
from turnkeep._stores.files.folder import Folder
from turnkeep._stores.files.journal import Commit, Journal

# Opening a session reads the journal's last line, so a longer one is followed by one that changes nothing.
_LONG_LINE = 4096

# A file's path, and the one that it is to have.
_Step = tuple[str, str]


def begin_journal(folder: Folder, then: bytes = b"") -> tuple[bytes, int]:
    """Puts a new journal in place, and returns its mark and size."""
    folder.sweep()
    folder.put(folder.journal, journal.opening(folder.names) + then)
    with Journal(folder.journal) as file:
        return file.mark, file.size


def write(folder: Folder, file: Journal, offset: int, batch: Batch) -> int:
    """Returns where the journal now ends."""
    # A lease and its events mean nothing after a power cut, so alone they are not flushed.
    sync = folder.sync and bool(
        batch.puts or batch.head or batch.moves or batch.chunks or not batch.run_change
    )
    puts = [(put.number, put.current) for put in batch.puts]
    spent = [(number, msgspec.Raw(data)) for number, data in batch.spent]
    commit = Commit(
        *batch.counts, puts, list(batch.moves), [], batch.head is not None, spent, batch.reindexed
    )
    commit.growing, commit.flushing = list(batch.growing), int(sync)
    if batch.run:
        events = batch.run_change.events if batch.run_change else ()
        commit.run, commit.events = msgspec.Raw(batch.run), [(at, msgspec.Raw(data)) for at, data in events]
    commit.index = batch.reindexed and bool(batch.keys or os.path.lexists(folder.index))
    placings = list(_placings(folder, offset, commit))
    _write_beforehand(folder, batch)
    try:
        if not all(current for _, current in commit.put + commit.move):
            disk.make_folder(folder.branches, sync)
        files = zip((staged for staged, _ in placings), _contents(batch, commit), strict=True)
        disk.write_each(folder.path, files, len(placings), sync)
        for number, data in batch.chunks:
            _append_chunk(folder, file, commit, number, data)
        several = sync and not _stands_alone(folder, batch)
        if several and (placings or any(start == 0 for _, start, _ in commit.chunk)):
            disk.flush_folder(folder.path)
        line = journal.line_of(commit)
        file.append(offset, line, several)
        _rename(folder, _moves(folder, commit), placings, commit)
    except BaseException:
        with contextlib.suppress(OSError):
            _take_back(folder, file, offset, commit, batch)
        raise
    if sync and placings:
        _flush(folder, branches=not all(current for _, current in commit.put))
    for number in batch.settled:
        disk.remove(folder.stream(number))
    if sync and batch.settled:
        # A stream that came back after a power cut would be added to its message a second time.
        disk.flush_folder(folder.path)
    # The commit stands without any of these.
    with contextlib.suppress(OSError):
        if sync:
            file.note_flushed()
        if commit.head:
            file.raise_version()
        if len(line) > _LONG_LINE and not commit.chunk:
            nothing = Commit(*batch.counts, growing=commit.growing, run=commit.run)
            file.append(file.size, journal.line_of(nothing), False)
    return file.size


def _contents(batch: Batch, commit: Commit) -> Iterator[bytes]:
    """In the order of `_placings`, and one at a time, as an import may have a great many."""
    yield from (readable(one.data) for one in (*batch.puts, batch.head) if one is not None)
    if commit.index:
        yield index.holding(batch.keys)


def _write_beforehand(folder: Folder, batch: Batch) -> None:
    """Writes what a commit refers to. None of it does harm if the commit then fails."""
    if batch.attachments:
        disk.make_folder(folder.attachments, False)
        for digest, content in batch.attachments:
            if disk.read_if_there(folder.attachment(digest)) != content:
                folder.put(folder.attachment(digest), content)
        if folder.sync:
            disk.flush_folder(folder.attachments)
            # Whoever made that folder may not have lived to flush this one.
            disk.flush_folder(folder.path)
    if batch.keys and not batch.reindexed:
        index.add(folder, batch.keys)
    if batch.reindexed and batch.head is not None and batch.head.parent is not None:
        root, session_id = os.path.split(folder.path)
        children.note(root, batch.head.parent, session_id, folder.sync)


def _stands_alone(folder: Folder, batch: Batch) -> bool:
    """Whether a commit is one renamed file, which is whole even if a power cut loses its line.

    A reader then finds a new message by trying the next number. An old message whose spending has changed
    does need its line, as nothing else would show that.

    Such a commit flushes its folder once, at the end. So it assumes that a new file's name, once the file is
    flushed, is on the disk no later than the line that follows. Where it is not, a power cut can leave a line
    whose message was never acknowledged and is missing, which takes a repair.
    """
    files = len(batch.puts) + (batch.head is not None)
    if files != 1 or batch.moves or batch.chunks or batch.settled or batch.reindexed:
        return False
    return all(
        put.number == 1 or folder.has(put.number - 1) if put.new else not batch.spent for put in batch.puts
    )


def finish(folder: Folder, offset: int, commit: Commit) -> None:
    """Does whatever is left of the last commit. Where nothing is, it writes nothing."""
    if commit.flushing and os.access(folder.path, os.W_OK):
        # Its writer was killed, and wanted it flushed even if this reader would not. A power cut must not
        # take its line from under its files, nor its files from under a later commit.
        folder = copy.copy(folder)
        folder.sync = True
        folder.flush_all()
    placings = list(_placings(folder, offset, commit))
    # Staged files are renamed last. Once they are gone, any file out of place was moved by a later commit.
    done = placings and not any(os.path.lexists(staged) for staged, _ in placings)
    moves = [] if done else [step for step in _moves(folder, commit) if _is_due(*step)]
    placings = [] if done else [step for step in placings if _is_due(*step)]
    streams = [path for number, _ in commit.put if os.path.lexists(path := folder.stream(number))]
    if moves or placings or streams:
        _rename(folder, moves, placings, commit)
        for path in streams:
            disk.remove(path)
        folder.flush_all()


def _rename(folder: Folder, moves: Sequence[_Step], placings: Sequence[_Step], commit: Commit) -> None:
    for source, target in moves:
        os.replace(source, target)
    if folder.sync and commit.move:
        # `finish` takes the placings as proof of the moves, so a power cut must not keep them alone.
        _flush(folder, branches=True)
    for source, target in placings:
        os.replace(source, target)


def readable(data: bytes) -> bytes:
    try:
        return msgspec.json.format(data, indent=2) + b"\n"
    except msgspec.DecodeError:
        # It holds a lone surrogate, which only the standard library's parser takes.
        return data + b"\n"


def _placings(folder: Folder, offset: int, commit: Commit) -> Iterator[_Step]:
    for at, (number, current) in enumerate(commit.put):
        yield folder.staged(offset, at), folder.file(number, current)
    if commit.head:
        yield folder.staged(offset, "head"), folder.meta
    if commit.index:
        yield folder.staged(offset, "index"), folder.index


def _moves(folder: Folder, commit: Commit) -> list[_Step]:
    return [
        (folder.file(number, not current), folder.file(number, current)) for number, current in commit.move
    ]


def _is_due(source: str, target: str) -> bool:
    """A move never overwrites: a file in both places is another program's doing, and is reported."""
    is_move = os.path.basename(source) == os.path.basename(target)
    return os.path.lexists(source) and not (is_move and os.path.lexists(target))


def _append_chunk(folder: Folder, file: Journal, commit: Commit, number: int, data: bytes) -> None:
    path = folder.stream(number)
    start = os.path.getsize(path) if os.path.exists(path) else 0
    if start and (committed := file.stream_size(number)) is not None and committed < start:
        # A writer was killed between its chunk and its line.
        os.truncate(path, start := committed)
    elif folder.sync and not start:
        # Without the line that wrote the record, nothing would tell a torn first chunk from a committed one.
        disk.flush_file(folder.journal)
    commit.chunk.append((number, start, start + len(data) + 1))
    disk.write(path, data + b"\n", folder.sync, os.O_APPEND)


def _take_back(folder: Folder, file: Journal, offset: int, commit: Commit, batch: Batch) -> None:
    """Undoes a failed commit. If that has replaced a file, it stands, and the next reader completes it.

    Left half done for want of space, a commit would keep the session from being read until there is some.
    """
    if file.has_grown(offset):
        steps = (*_moves(folder, commit), *_placings(folder, offset, commit))
        done = [step for step in steps if not os.path.lexists(step[0])]
        reversible = {folder.file(number, not current) for number, current in commit.move}
        reversible |= {folder.staged(offset, at) for at, put in enumerate(batch.puts) if put.new}
        if not all(source in reversible for source, _ in done):
            return
        for source, target in reversed(done):
            os.replace(target, source)
        if done:
            folder.flush_all()
    file.cut(offset, folder.sync)
    for staged, _ in _placings(folder, offset, commit):
        disk.remove(staged)
    for number, start, _ in commit.chunk:
        os.truncate(folder.stream(number), start)


def _flush(folder: Folder, branches: bool) -> None:
    if branches:
        disk.flush_folder(folder.branches)
    disk.flush_folder(folder.path)
