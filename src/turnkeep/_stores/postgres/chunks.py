"""The chunks of many sessions in one statement, as a server may stream hundreds of replies at once."""

import contextlib
from collections.abc import Collection, Sequence
from typing import Any

import psycopg

from turnkeep._model.values import to_text
from turnkeep._stores.contract import Appended, Batch, Cursor
from turnkeep._stores.sql.database import Run, as_bytes

# The rows go as one JSON text, which is far quicker to send than arrays.
_APPEND = """WITH given AS (
        SELECT * FROM json_to_recordset(?::json)
            AS given (key bigint, version bigint, updated bigint, number bigint, data text)
    ), free AS MATERIALIZED (
        SELECT key FROM turnkeep_sessions WHERE key = ANY (ARRAY(SELECT key FROM given))
        FOR NO KEY UPDATE SKIP LOCKED
    ), moved AS (
        UPDATE turnkeep_sessions s SET version = s.version + 1, updated = given.updated FROM given
        WHERE s.key = ANY (ARRAY(SELECT key FROM free)) AND s.key = given.key AND s.version = given.version
        RETURNING s.key, s.version, given.number, given.data
    ) INSERT INTO turnkeep_chunks SELECT * FROM moved RETURNING session{}"""
_WITHOUT_FLUSH = ", set_config('synchronous_commit', 'off', true)"

_APPENDED = "SELECT * FROM turnkeep_appended(?)"


def append_all(run: Run, batches: Sequence[tuple[Any, Batch]], sync: bool) -> list[Cursor | None]:
    # Of two handles on one session, only the last is tried.
    tried = {since[0]: at for at, (since, batch) in enumerate(batches) if batch.only_appends}
    rows = []
    for at in tried.values():
        (key, version), batch = batches[at]
        ((number, data),) = batch.chunks
        rows.append(
            {"key": key, "version": version, "updated": batch.at, "number": number, "data": data.decode()}
        )
    made: set[int] = set()
    # This is how a server whose default isolation is stricter says that another came first.
    with contextlib.suppress(psycopg.errors.SerializationFailure):
        made = {tried[row[0]] for row in run(_APPEND.format("" if sync else _WITHOUT_FLUSH), [to_text(rows)])}
    return [(key, version + 1) if at in made else None for at, ((key, version), _) in enumerate(batches)]


def appended(run: Run, cursors: Collection[Any]) -> dict[Cursor, Appended]:
    found: dict[Cursor, Appended] = {}
    for key, seen, version, number, data, state in run(_APPENDED, [to_text(list(cursors))]):
        if (since := (key, seen)) not in found:
            found[since] = Appended((key, version), [], None if state is None else as_bytes(state))
        if number is not None:
            found[since].chunks.append((number, as_bytes(data)))
    return found
