"""Finding damage in a session's folder, setting it aside, and cleaning up after a redaction.

The caller holds the folder's lock.
"""

import os
from collections.abc import Callable, Collection

from turnkeep._errors import Damaged
from turnkeep._stores import disk
from turnkeep._stores.contract import Changes, Salvage
from turnkeep._stores.files import commits, journal, loading
from turnkeep._stores.files.folder import NO_HEADER, Folder
from turnkeep._stores.files.journal import Commit, Journal


def survey(folder: Folder) -> tuple[Changes | None, list[str]]:
    if (opened := Journal.if_there(folder.path)) is None:
        return loading.adopt(folder), []
    with opened as file:
        try:
            start = file.opening()[1]
        except Damaged as error:
            return loading.adopt(folder), [str(error)]
        changes, problems = loading.load_anyway(folder, file)
        try:
            file.commits(start)
        except Damaged as error:
            problems.append(str(error))
    problems += [
        f"{path} is a message that is no part of the session; `turnkeep verify --repair` sets it aside"
        for path in folder.strays()
    ]
    return changes, list(dict.fromkeys(problems))


def salvage(folder: Folder, damaged: Salvage) -> None:
    """A crash in here leaves damage that a second run mends."""
    (changes, problems), (numbers, chunked, attachments, head) = survey(folder), damaged
    assert changes is not None
    rows = {number: current for number, current, _ in changes.rows}
    paths = [folder.file(number, False) for number in loading.doubled(list(changes.rows))]
    paths += [folder.file(number, rows[number]) for number in numbers]
    paths += [folder.stream(number) for number in chunked] + list(map(folder.attachment, attachments))
    if problems:
        # With the journal in doubt, a staged file may be part of a commit that was made.
        paths += folder.strays() + folder.staged_files()
        folder.put(folder.spare_name(folder.journal), disk.read(folder.journal))
    if head is not None:
        folder.put(folder.spare_name(folder.meta), changes.header or b"")
    for path in paths:
        if os.path.lexists(path):
            os.replace(path, folder.spare_name(path))
    if head is not None or not os.path.exists(folder.meta):
        folder.put(folder.meta, commits.readable(head.data if head else NO_HEADER))
    kept = [(number, current) for number, current in rows.items() if number not in numbers]
    length = sum(current for _, current in kept)
    commit = Commit(changes.at, changes.last_number, len(kept), length, move=kept, salvaged=True)
    folder.flush_all()
    commits.begin_journal(folder, journal.line_of(commit))
    folder.flush_all()


def scrub(folder: Folder, clean: Callable[[bytes], bytes], attachments: Collection[str]) -> None:
    others = [os.path.join(folder.damaged, name) for name in disk.names_in(folder.damaged)]
    if (opened := Journal.if_there(folder.path)) is not None:
        with opened as file:
            for commit in file.last_commit()[0]:
                commits.finish(folder, *commit)
            for number, kept in loading.committed_streams(folder, file):
                os.truncate(folder.stream(number), len(kept))
                if folder.sync:
                    disk.flush_file(folder.stream(number))
        others += folder.strays()
    folder.sweep()
    folder.drop_attachments(attachments)
    for path in [*others, folder.context]:
        if (data := disk.read_if_there(path)) and (cleaned := clean(data)) != data:
            folder.put(path, cleaned)
    folder.flush_all()
