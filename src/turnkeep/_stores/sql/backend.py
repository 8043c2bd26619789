"""The sessions in a database: listing, deleting and searching them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from turnkeep._errors import StoreUnavailable
from turnkeep._model.words import has_words, words_in
from turnkeep._stores.contract import Backend, Entry, Log, Row
from turnkeep._stores.sql.database import Database, as_bytes
from turnkeep._stores.sql.log import SqlLog
from turnkeep._stores.without_index import scan, text_of

_INDEXED_AT_ONCE = 500


class SqlBackend(Database, Backend):
    def log(self, session_id: str) -> Log:
        return SqlLog(self, session_id)

    def entries(self, owner: str | None, after: tuple[int, str] | None, limit: int | None) -> list[Entry]:
        conditions = ["s.owner = ?"] * (owner is not None) + ["(s.updated, s.id) < (?, ?)"] * (
            after is not None
        )
        where = f"WHERE {' AND '.join(conditions)}" if conditions else ""
        parameters = [*[owner] * (owner is not None), *(after or ()), 2**62 if limit is None else limit]
        rows = self.query(f"{_ENTRIES} {where} ORDER BY s.updated DESC, s.id DESC LIMIT ?", parameters)
        return [_entry(row) for row in rows]

    def delete(self, session_ids: Sequence[str], wanted: Callable[[Entry], bool]) -> list[str]:
        deleted = []
        for session_id in session_ids:
            with self.transaction(writing=True) as run:
                keys = run(f"SELECT key FROM turnkeep_sessions WHERE id = ? {self.for_update}", [session_id])
                if keys and wanted(_entry(run(f"{_ENTRIES} WHERE s.id = ?", [session_id])[0])):
                    self.forget_words(run, keys[0][0])
                    for table in ("messages", "chunks", "headers", "damaged"):
                        run(f"DELETE FROM turnkeep_{table} WHERE session = ?", keys[0])
                    run("DELETE FROM turnkeep_sessions WHERE key = ?", keys[0])
                    deleted.append(session_id)
        # This also finishes any deletion that a crash cut short.
        self.erase_leftovers()
        return deleted

    def find(self, words: list[str], owner: str | None, limit: int) -> Iterator[tuple[str, Row]]:
        mine, parameters = ("", []) if owner is None else ("AND s.owner = ?", [owner])
        behind = self.query(f"SELECT id FROM turnkeep_sessions s WHERE indexed < version {mine}", parameters)
        try:
            for (session_id,) in behind:
                while self._index_more(session_id):
                    pass
        except StoreUnavailable:
            # A replica or a full disk cannot bring the index up to date, but can still be read.
            return scan(self, words, owner, limit)
        keys, wanted = self.matching(words)
        candidates = (
            f"SELECT s.id, number, current, {self.data_column} FROM turnkeep_messages m "
            f"JOIN turnkeep_sessions s ON s.key = m.session WHERE m.key IN ({keys}) {mine} "
            "ORDER BY s.updated DESC, s.id DESC, number DESC LIMIT ?"
        )
        reach = limit
        while True:
            rows = self.query(candidates, [wanted, *parameters, reach])
            # A message may have been too large to index, or redacted or damaged since.
            found = [
                (session_id, (number, bool(current), data))
                for session_id, number, current, data in rows
                if has_words(text_of(data, self.log(session_id), number), words)
            ]
            if len(found) >= limit or len(rows) < reach:
                return iter(found[:limit])
            reach *= 2

    def _index_more(self, session_id: str) -> bool:
        """The index catches up when it is searched, so that appending never pays for it."""
        with self.transaction(writing=True) as run:
            found = run(
                f"SELECT key, indexed, version FROM turnkeep_sessions WHERE id = ? {self.for_update}",
                [session_id],
            )
            if not found:
                return False
            key, indexed, version = found[0]
            reach = min(indexed + _INDEXED_AT_ONCE, version)
            for message_key, number, data in run(
                f"SELECT key, number, {self.data_column} FROM turnkeep_messages "
                "WHERE session = ? AND version > ? AND version <= ?",
                [key, indexed, reach],
            ):
                self.index(run, message_key, words_in(text_of(data, self.log(session_id), number)))
            run("UPDATE turnkeep_sessions SET indexed = ? WHERE key = ?", [reach, key])
            return bool(reach < version)


_ENTRIES = (
    "SELECT s.id, h.data, s.updated, s.length, s.owner FROM turnkeep_sessions s "
    "LEFT JOIN turnkeep_headers h ON h.session = s.key"
)


def _entry(row: Sequence[Any]) -> Entry:
    return Entry(row[0], as_bytes(row[1]), *row[2:])
