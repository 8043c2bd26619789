"""Setting a session's damaged rows aside, and cleaning up after a redaction. The caller holds its lock."""

from collections.abc import Callable, Collection

from turnkeep._stores.contract import Changes, Salvage
from turnkeep._stores.sql import commits
from turnkeep._stores.sql.database import Database, Run, as_bytes

_ATTACHMENT = "turnkeep_attachments WHERE session = ? AND digest = ?"


def salvage(db: Database, run: Run, changes: Changes, damaged: Salvage) -> None:
    assert isinstance(changes.cursor, tuple)
    key, version = changes.cursor[0], changes.cursor[1] + 1
    numbers, chunked, attachments, head = damaged
    aside = [(f"message {number}", data) for number, _, data in changes.rows if number in numbers]
    aside += [(f"chunk of {number}", data) for number, data in changes.chunks if number in chunked]
    _forget_words(db, run, key)
    for table, chosen in (("messages", numbers), ("chunks", chunked)):
        for number in chosen:
            run(f"DELETE FROM turnkeep_{table} WHERE session = ? AND number = ?", [key, number])
    for digest in attachments:
        for (data,) in run(f"DELETE FROM {_ATTACHMENT} RETURNING data", [key, digest]):
            aside.append((f"attachment {digest}", as_bytes(data)))
    if head is not None:
        aside.append(("header", changes.header or b""))
        commits.write_head(run, key, version, head)
    for what, data in aside:
        run("INSERT INTO turnkeep_damaged VALUES (?, ?, ?)", [key, what, data])
    kept = [bool(current) for number, current, _ in changes.rows if number not in numbers]
    run(
        "UPDATE turnkeep_sessions SET version = ?, rebuilt = ?, records = ?, length = ? WHERE key = ?",
        [version, version, len(kept), sum(kept), key],
    )


def scrub(db: Database, run: Run, key: int, clean: Callable[[bytes], bytes], kept: Collection[str]) -> None:
    _forget_words(db, run, key)
    for (digest,) in run("SELECT digest FROM turnkeep_attachments WHERE session = ?", [key]):
        if digest not in kept:
            run(f"DELETE FROM {_ATTACHMENT}", [key, digest])
    for (data,) in run("SELECT data FROM turnkeep_damaged WHERE session = ?", [key]):
        run("UPDATE turnkeep_damaged SET data = ? WHERE session = ? AND data = ?", [clean(data), key, data])


def _forget_words(db: Database, run: Run, key: int) -> None:
    db.forget_words(run, key)
    run("UPDATE turnkeep_sessions SET indexed = 0, searched = 0 WHERE key = ?", [key])
