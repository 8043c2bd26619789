"""The statements of one commit, in a transaction that the caller holds."""

from collections.abc import Sequence
from itertools import chain

from turnkeep._stores.contract import Batch, Head
from turnkeep._stores.sql.database import NUMBERED, Database, Run, column_text

_ROWS_AT_ONCE = 300
_CREATE = (
    "INSERT INTO turnkeep_sessions (updated, last_number, records, length, id, version) "
    "VALUES (?, ?, ?, ?, ?, 1) ON CONFLICT (id) DO NOTHING RETURNING key, version"
)
_MOVE_ON = (
    "UPDATE turnkeep_sessions SET version = version + 1, updated = ?, last_number = ?, records = ?, "
    "length = ?{} WHERE key = ? AND version = ?"
)


def write(
    db: Database, run: Run, session_id: str, since: tuple[int, int] | None, batch: Batch
) -> tuple[int, int] | None:
    """The session's key and new version, or None if it is no longer at `since`."""
    if since is not None:
        key, version = since[0], since[1] + 1
        # Setting a column rewrites its index, even if the value is the same.
        of_run = {"run": batch.run.decode(), "held": batch.run_change.held} if batch.run_change else {}
        changed = {column: value for column, value in of_run.items() if value is not None}
        sql = _MOVE_ON.format("".join(f", {column} = ?" for column in changed))
        if not db.changes_a_row(run, sql, [*batch.counts, *changed.values(), *since]):
            return None
    elif made := run(_CREATE, [*batch.counts, session_id]):
        key, version = made[0]
    else:
        return None
    if batch.head is not None:
        write_head(run, key, version, batch.head)
    _write_records(db, run, key, version, batch)
    _write_index(run, key, batch)
    _write_lines(run, "turnkeep_events", key, batch.run_change.events if batch.run_change else ())
    return key, version


def write_head(run: Run, key: int, version: int, head: Head) -> None:
    title = None if head.title is None else column_text(head.title)
    run(
        "UPDATE turnkeep_sessions SET title = ?, owner = ?, parent = ? WHERE key = ?",
        [title, head.owner, head.parent, key],
    )
    run(
        "INSERT INTO turnkeep_headers VALUES (?, ?, ?) "
        "ON CONFLICT (session) DO UPDATE SET version = excluded.version, data = excluded.data",
        [key, version, head.data.decode()],
    )


def _write_records(db: Database, run: Run, key: int, version: int, batch: Batch) -> None:
    for digest, content in batch.attachments:
        # One that differs from its digest is damaged, and this mends it.
        run(
            "INSERT INTO turnkeep_attachments AS a (session, digest, data) VALUES (?, ?, ?) "
            "ON CONFLICT (session, digest) DO UPDATE SET data = excluded.data WHERE a.data <> excluded.data",
            [key, digest, content],
        )
    for number, current in batch.moves:
        run(
            f"UPDATE turnkeep_messages SET current = ?, version = ? WHERE {NUMBERED}",
            [current, version, key, number, number],
        )
    for put in batch.puts:
        run(db.put_message, [key, version, *db.put_values(put)])
    for number in batch.settled:
        run("DELETE FROM turnkeep_chunks WHERE session = ? AND number = ?", [key, number])
    for number, data in batch.chunks:
        run("INSERT INTO turnkeep_chunks VALUES (?, ?, ?, ?)", [key, version, number, data.decode()])


def _write_index(run: Run, key: int, batch: Batch) -> None:
    for table in ("keys", "spending") if batch.reindexed else ():
        run(f"DELETE FROM turnkeep_{table} WHERE session = ?", [key])
    if batch.keys:
        _insert(run, "turnkeep_keys", [(key, *entry) for entry in batch.keys], "DO NOTHING")
    _write_lines(run, "turnkeep_spending", key, batch.spent)


def _write_lines(run: Run, table: str, key: int, lines: Sequence[tuple[int, bytes]]) -> None:
    if lines:
        rows = [(key, number, data.decode()) for number, data in lines]
        _insert(run, table, rows, "(session, number) DO UPDATE SET data = excluded.data")


def _insert(run: Run, table: str, rows: Sequence[tuple[int, int, object]], on_conflict: str) -> None:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        values = ", ".join(["(?, ?, ?)"] * len(some))
        run(f"INSERT INTO {table} VALUES {values} ON CONFLICT {on_conflict}", list(chain.from_iterable(some)))
