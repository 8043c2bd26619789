"""Reading a session's folder, whose lock the caller holds."""

import os
from collections.abc import Iterator

from turnkeep._errors import Damaged
from turnkeep._stores import disk
from turnkeep._stores.contract import NEWEST, Changes, Chunk, Row
from turnkeep._stores.files import commits, index
from turnkeep._stores.files.folder import NO_HEADER, Folder
from turnkeep._stores.files.journal import Commit, Journal

_NEXT_STEP = "restore it, or run `turnkeep verify --repair`"


def adopt(folder: Folder) -> Changes | None:
    """Reads a folder that has no journal."""
    cursor, rows, header = folder.listing(), folder.adopt(), disk.read_if_there(folder.meta)
    if header is None and not rows:
        return None
    counts = folder.modified(), folder.last_number(rows), len(rows), _length(rows)
    header = NO_HEADER if header is None else header
    return Changes(cursor, True, *counts, header, rows, _all_chunks(folder, None), indexed=False)


def load(folder: Folder, file: Journal, everything: bool = False) -> Changes | None:
    if not everything and (changes := _load_newest(folder, file)) is not None:
        return changes
    changes, problems = load_anyway(folder, file)
    if problems:
        raise Damaged(problems[0])
    return changes


def _load_newest(folder: Folder, file: Journal) -> Changes | None:
    """None if the session is short enough to read whole, or if anything is not as the journal says."""
    folder.names = file.opening()[0].names
    found, end = file.last_commit()
    if not found or (last := found[0][1]).last <= NEWEST:
        return None
    commits.finish(folder, *found[0])
    rows, header = folder.rows(last.last - NEWEST + 1, last.last), disk.read_if_there(folder.meta)
    if header is None or not _is_indexed(folder, last) or doubled(rows) or _cut_streams(folder, last):
        return None
    chunks = _all_chunks(folder, file, last.growing)
    changes = Changes((file.mark, end), True, *last.counts, header, rows, chunks)
    return changes._replace(keys=index.count(folder), run=bytes(last.run))


def _is_indexed(folder: Folder, last: Commit) -> bool:
    """A message past the last is another program's, or one whose line a power cut took."""
    return not last.salvaged and not folder.has(last.last + 1)


def load_anyway(folder: Folder, file: Journal) -> tuple[Changes | None, list[str]]:
    """All that can be read, and a sentence for each way in which it differs from the journal."""
    folder.names = file.opening()[0].names
    problems = []
    try:
        found, end = file.last_commit()
    except Damaged as error:
        found, end = [], file.size
        problems.append(str(error))
    if found:
        commits.finish(folder, *found[0])
    rows, header = folder.rows(), disk.read_if_there(folder.meta)
    if header is None and not rows and not found:
        return None, []
    last = found[0][1] if found else Commit(folder.modified(), 0, 0, 0, salvaged=True)
    numbers = {row[0] for row in rows}
    missing = [folder.meta] if header is None and found else []
    if len(numbers) < last.records:
        missing += _missing(folder, file, numbers, last)
    problems += [f"{path} is missing; {_NEXT_STEP}" for path in missing]
    problems += problems_of_doubled(folder, rows) + _cut_streams(folder, last)
    counts = last.at, max(last.last, folder.last_number(rows)), len(rows), _length(rows)
    header, chunks = NO_HEADER if header is None else header, _all_chunks(folder, file)
    indexed = _is_indexed(folder, last) and counts == last.counts
    return Changes(
        (file.mark, end), True, *counts, header, rows, chunks, indexed, index.count(folder), bytes(last.run)
    ), problems


def _length(rows: list[Row]) -> int:
    return sum(current for _, current, _ in rows)


def _cut_streams(folder: Folder, last: Commit) -> list[str]:
    return [
        f"{folder.stream(number)} is missing or cut short; {_NEXT_STEP}"
        for number, _, stop in last.chunk
        if not os.path.exists(folder.stream(number)) or os.path.getsize(folder.stream(number)) < stop
    ]


def problems_of_doubled(folder: Folder, rows: list[Row]) -> list[str]:
    return [
        f"{folder.file(number, False)} has the name of a message on the current branch; "
        "`turnkeep verify --repair` sets it aside"
        for number in doubled(rows)
    ]


def spending(folder: Folder, file: Journal) -> dict[int, bytes] | None:
    opening, start = file.opening()
    folder.names, found = opening.names, [commit for _, commit in file.commits(start)[0]]
    if not found or not _is_indexed(folder, found[-1]):
        return None
    since = max((at for at, commit in enumerate(found) if commit.reindexed), default=None)
    if since is None:
        return None
    return {number: bytes(data) for one in found[since:] for number, data in one.spent}


def doubled(rows: list[Row]) -> list[int]:
    """The Ruby original sees the current branch alone, and so may use a name that another branch has."""
    return sorted({row[0] for row in rows if row[1]} & {row[0] for row in rows if not row[1]})


def _history(file: Journal) -> list[Commit]:
    try:
        return [commit for _, commit in file.commits(file.opening()[1])[0]]
    except Damaged:
        return []


def committed_streams(
    folder: Folder, file: Journal | None, numbers: list[int] | None = None
) -> Iterator[tuple[int, bytes]]:
    """Each stream without its last line, if a recorder was killed before the journal had that."""
    for number, path in folder.streams(numbers):
        data = disk.read(path)
        last_line = data.rfind(b"\n", 0, -1) + 1
        uncommitted = file is not None and last_line == file.stream_size(number)
        yield number, data[: last_line if uncommitted else data.rfind(b"\n") + 1]


def _all_chunks(folder: Folder, file: Journal | None, numbers: list[int] | None = None) -> list[Chunk]:
    streams = committed_streams(folder, file, numbers)
    return [(number, line) for number, data in streams for line in data.split(b"\n")[:-1]]


def _missing(folder: Folder, file: Journal, present: set[int], last: Commit) -> list[str]:
    known = {number: current for commit in _history(file) for number, current in commit.move + commit.put}
    # The journal of an adopted folder does not list the files that were there before it.
    numbers = sorted(known.keys() - present) or sorted(set(range(1, last.last + 1)) - present)
    paths = [folder.file(number, known.get(number, True)) for number in numbers]
    return paths or [f"a message file in {folder.path}"]


def catch_up(folder: Folder, file: Journal, offset: int) -> Changes | None:
    """Reads only the files that the commits from `offset` on have touched."""
    found, end = file.commits(offset)
    if not found:
        return Changes((file.mark, end))
    commits.finish(folder, *found[-1])
    changed: dict[int, bool] = {}
    ranges: dict[int, list[tuple[int, int]]] = {}
    for _, commit in found:
        changed.update(commit.move + commit.put)
        for number, _ in commit.put:
            ranges.pop(number, None)
        for number, start, stop in commit.chunk:
            ranges.setdefault(number, []).append((start, stop))
    try:
        rows = [(number, on, disk.read(folder.file(number, on))) for number, on in sorted(changed.items())]
        chunks = [chunk for number, spans in ranges.items() for chunk in _chunks(folder, number, spans)]
        header = disk.read(folder.meta) if any(commit.head for _, commit in found) else None
    except FileNotFoundError:
        return load(folder, file)
    last = found[-1][1]
    return Changes((file.mark, end), False, *last.counts, header, rows, chunks, run=bytes(last.run))


def _chunks(folder: Folder, number: int, spans: list[tuple[int, int]]) -> Iterator[Chunk]:
    with open(folder.stream(number), "rb") as stream:
        for start, stop in spans:
            stream.seek(start)
            yield number, stream.read(stop - start - 1)
