"""One session's rows."""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from turnkeep._errors import Damaged
from turnkeep._stores.contract import NEWEST, Batch, Changes, Cursor, Key, Log, Row, Salvage
from turnkeep._stores.sql import commits, salvage
from turnkeep._stores.sql.database import NUMBERED, Database, Run, as_bytes

_OF_SESSION = "session = (SELECT key FROM turnkeep_sessions WHERE id = ?)"
_WITH_HEADER = "turnkeep_sessions s LEFT JOIN turnkeep_headers h ON h.session = s.key WHERE s.id = ?"
# A repair notes its version as `rebuilt`, and the commit that indexes the session again writes the header.
_INDEXED = "h.version > s.rebuilt"


@functools.cache
def _reading(data: str, text: str, everything: bool) -> str:
    """A session's row, header, chunks and records, told apart by the first column.

    As one statement it sees one version, and takes one round trip.
    """
    ours = "session = (SELECT key FROM s)"
    newer = f"{ours} AND version > (SELECT seen FROM s)"
    rest, run, chunk = "0, 0, 0, 0, 0", text.format("run"), text.format("data")
    records = f"UNION ALL SELECT 3, number, current, {data}, 0, {rest} FROM turnkeep_messages WHERE"
    # One of these two ranges is always empty. SQLite would try a plain condition on every row.
    changed = "(SELECT CASE WHEN seen > 0 THEN seen ELSE version END FROM s)"
    first = f"(SELECT CASE WHEN seen > 0 THEN last_number + 1 ELSE last_number - {NEWEST - 1} END FROM s)"
    some = f"""{records} {ours} AND version > {changed}
        {records} {ours} AND number BETWEEN {first} AND (SELECT last_number FROM s)"""
    return f"""WITH s AS (
            SELECT s.key, {_INDEXED} AS is_indexed, run, s.version, updated, last_number, records, length,
                CASE WHEN s.key = ? AND ? BETWEEN rebuilt AND s.version THEN ? ELSE 0 END AS seen
            FROM {_WITH_HEADER}
        ) SELECT 0, key, is_indexed, {run}, version, seen, updated, last_number, records, length FROM s
        UNION ALL SELECT 1, 0, NULL, {chunk}, 0, {rest} FROM turnkeep_headers WHERE {newer}
        UNION ALL SELECT 2, number, NULL, {chunk}, version, {rest} FROM turnkeep_chunks WHERE {newer}
        {f"{records} {newer}" if everything else some}"""


class SqlLog(Log):
    """A cursor is the session's key, which is never used again, and its version."""

    def __init__(self, database: Database, session_id: str) -> None:
        self._db, self._id = database, session_id
        self._held: Run | None = None

    def exclusive(self) -> AbstractContextManager[Run]:
        return self._holding(writing=True)

    def steady(self) -> AbstractContextManager[Run]:
        return self._holding(writing=False)

    @contextlib.contextmanager
    def _holding(self, writing: bool) -> Iterator[Run]:
        if self._held is not None:
            yield self._held
            return
        with self._db.transaction(writing) as run:
            if writing and self._db.for_update:
                run(f"SELECT 1 FROM turnkeep_sessions WHERE id = ? {self._db.for_update}", [self._id])
            self._held = run
            try:
                yield run
            finally:
                self._held = None

    def _query(self, sql: str, *parameters: object) -> list[Any]:
        return (self._held or self._db.query)(sql, parameters)

    def forked(self) -> None:
        self._held = None

    def place(self, number: int | None, stream: bool = False) -> str:
        table = "turnkeep_chunks" if stream else "turnkeep_messages"
        row = "turnkeep_headers" if number is None else f"{table}, number {number}"
        return f"{self._db.name}, session {self._id!r}, {row}"

    def place_of_attachment(self, digest: str) -> str:
        return f"{self._db.name}, session {self._id!r}, turnkeep_attachments, digest {digest}"

    def read(self, since: Cursor | None, everything: bool = False) -> Changes | None:
        if since is not None and self._held is None:
            now = self._db.query("SELECT key, version FROM turnkeep_sessions WHERE id = ?", [self._id])
            if now and now[0] == since:
                return Changes(since)
        changes = self._read(self._held or self._db.query, since, everything)
        if changes is not None and everything and changes.whole and (problems := self._missing(changes)):
            raise Damaged(problems[0])
        return changes

    def _read(self, run: Run, since: Cursor | None, everything: bool) -> Changes | None:
        key, seen = since if isinstance(since, tuple) else (0, 0)
        sql = _reading(self._db.data_column, self._db.text_column, everything)
        found = run(sql, [key, seen, seen, self._id])
        kinds: tuple[list[Any], ...] = [], [], [], []
        for row in found:
            kinds[row[0]].append(row)
        session, header, chunks, records = kinds
        if not session:
            return None
        _, key, indexed, state, version, seen, at, last_number, count, length = session[0]
        return Changes(
            (key, version),
            not seen,
            at,
            last_number,
            count,
            length,
            header=as_bytes(header[0][3]) if header else None if seen else b"",
            rows=sorted([row[1:4] for row in records]),
            chunks=[(row[1], as_bytes(row[3])) for row in sorted(chunks, key=lambda row: row[4])],
            indexed=bool(indexed),
            run=as_bytes(state),
        )

    def _missing(self, changes: Changes) -> list[str]:
        if (short := changes.records - len(changes.rows)) <= 0:
            return []
        gaps = sorted(set(range(1, changes.last_number + 1)) - {row[0] for row in changes.rows})
        places = [self.place(number) for number in gaps]
        if len(gaps) > short:
            # Some numbers were never used, or were set aside before, and nothing says which.
            places = [" or ".join([places[0], *map(str, gaps[1:])])]
        return [f"{place} is missing; restore it, or run `turnkeep verify --repair`" for place in places]

    def fetch(self, since: Cursor, first: int, last: int) -> Sequence[Row] | None:
        assert isinstance(since, tuple)
        rows = self._query(
            f"SELECT number, current, CASE WHEN version <= ? THEN {self._db.data_column} END "
            f"FROM turnkeep_messages WHERE {NUMBERED}",
            *(since[1], since[0], first, last),
        )
        return None if any(row[2] is None for row in rows) else rows

    def look_up(self, key: int) -> list[int]:
        found = self._query(
            f"SELECT number FROM turnkeep_keys WHERE {_OF_SESSION} AND hash = ?", self._id, key
        )
        return [number for (number,) in found]

    def keys(self) -> list[Key]:
        return self._query(f"SELECT hash, number FROM turnkeep_keys WHERE {_OF_SESSION}", self._id)

    def attachment(self, digest: str) -> bytes | None:
        found = self._query(
            f"SELECT data FROM turnkeep_attachments WHERE {_OF_SESSION} AND digest = ?", self._id, digest
        )
        return as_bytes(found[0][0]) if found else None

    def spending(self) -> dict[int, bytes] | None:
        found = self._query(
            "SELECT p.number, p.data FROM turnkeep_sessions s JOIN turnkeep_headers h ON h.session = s.key "
            f"LEFT JOIN turnkeep_spending p ON p.session = s.key WHERE s.id = ? AND {_INDEXED}",
            self._id,
        )
        return {number: as_bytes(data) for number, data in found if number} if found else None

    def events(self, first: int) -> dict[int, bytes]:
        found = self._query(
            f"SELECT number, data FROM turnkeep_events WHERE {_OF_SESSION} AND number >= ?", self._id, first
        )
        return {number: as_bytes(data) for number, data in found}

    def commit(self, since: Cursor | None, batch: Batch) -> Cursor | None:
        assert since is None or isinstance(since, tuple)
        if self._held is not None:
            return commits.write(self._db, self._held, self._id, since, batch)
        if since is not None and (made := self._db.commit_one(since, batch)) is not None:
            return (since[0], since[1] + 1) if made else None
        with self._db.transaction(writing=True) as run:
            return commits.write(self._db, run, self._id, since, batch)

    def survey(self) -> tuple[Changes | None, list[str]]:
        changes = self._read(self._held or self._db.query, None, everything=True)
        return changes, [] if changes is None else self._missing(changes)

    def salvage(self, damaged: Salvage) -> None:
        with self.exclusive() as run:
            changes = self._read(run, None, everything=True)
            assert changes is not None
            salvage.salvage(self._db, run, changes, damaged)

    def scrub(self, clean: Callable[[bytes], bytes], attachments: Collection[str]) -> None:
        with self.exclusive() as run:
            for (key,) in run("SELECT key FROM turnkeep_sessions WHERE id = ?", [self._id]):
                salvage.scrub(self._db, run, key, clean, attachments)
