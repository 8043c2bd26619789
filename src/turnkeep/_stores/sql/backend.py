"""The sessions in a database: listing, deleting and searching them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from turnkeep._errors import StoreUnavailable
from turnkeep._model.search_words import has_words, words_in
from turnkeep._stores.contract import Backend, Entry, Log, Row
from turnkeep._stores.sql.database import Database, as_bytes
from turnkeep._stores.sql.log import SqlLog
from turnkeep._stores.without_index import page, scan, text_of

_INDEXED_AT_ONCE = _WATCHED_AT_ONCE = 500
# The version up to which a session's words are in the index. Version 0.1 moves `indexed` alone, both when
# it drops the words and when it enters them by its own rules.
_SEARCHABLE = "CASE WHEN indexed < searched THEN indexed ELSE searched END"
_ENTRIES = (
    "SELECT s.id, h.data, s.updated, s.length, s.owner, NULL, s.parent, s.run FROM turnkeep_sessions s "
    "LEFT JOIN turnkeep_headers h ON h.session = s.key"
)


class SqlBackend(Database, Backend):
    def log(self, session_id: str) -> Log:
        return SqlLog(self, session_id)

    def entries(
        self, owner: str | None, after: tuple[int, str] | None, limit: int | None, parent: str | None = None
    ) -> list[Entry]:
        filters = {"s.owner = ?": (owner,), "s.parent = ?": (parent,), "(s.updated, s.id) < (?, ?)": after}
        given = {test: values for test, values in filters.items() if values and values[0] is not None}
        where = f"WHERE {' AND '.join(given)}" if given else ""
        parameters = [*chain.from_iterable(given.values()), 2**62 if limit is None else limit]
        rows = self.query(f"{_ENTRIES} {where} ORDER BY s.updated DESC, s.id DESC LIMIT ?", parameters)
        return [_entry(row) for row in rows]

    def entry(self, session_id: str) -> Entry | None:
        return next(map(_entry, self.query(f"{_ENTRIES} WHERE s.id = ?", [session_id])), None)

    def held(self, owner: str | None) -> list[Entry]:
        entries = map(_entry, self.query(f"{_ENTRIES} WHERE s.held"))
        return page(entries, owner, None, None)

    def glance(self, session_ids: Sequence[str]) -> dict[str, tuple[int, bytes]]:
        found: dict[str, tuple[int, bytes]] = {}
        for start in range(0, len(session_ids), _WATCHED_AT_ONCE):
            some = session_ids[start : start + _WATCHED_AT_ONCE]
            sql = f"SELECT id, updated, run FROM turnkeep_sessions WHERE id IN ({', '.join('?' * len(some))})"
            found |= {name: (at, as_bytes(run)) for name, at, run in self.query(sql, some)}
        return found

    def delete(self, session_id: str, wanted: Callable[[Entry], bool]) -> bool:
        with self.transaction(writing=True) as run:
            keys = run(f"SELECT key FROM turnkeep_sessions WHERE id = ? {self.for_update}", [session_id])
            if not keys or not wanted(_entry(run(f"{_ENTRIES} WHERE s.id = ?", [session_id])[0])):
                return False
            self.forget_words(run, keys[0][0])
            for table in ("messages", "chunks", "headers", "damaged"):
                run(f"DELETE FROM turnkeep_{table} WHERE session = ?", keys[0])
            # The database itself clears the later tables, so that version 0.1's delete does so too.
            run("DELETE FROM turnkeep_sessions WHERE key = ?", keys[0])
        return True

    def find(self, words: list[str], owner: str | None, limit: int) -> Iterator[tuple[str, Row]]:
        mine, parameters = ("", []) if owner is None else ("AND s.owner = ?", [owner])
        behind = self.query(
            f"SELECT id FROM turnkeep_sessions s WHERE {_SEARCHABLE} < version {mine}", parameters
        )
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
                f"SELECT key, {_SEARCHABLE}, version FROM turnkeep_sessions WHERE id = ? {self.for_update}",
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
            run("UPDATE turnkeep_sessions SET indexed = ?, searched = ? WHERE key = ?", [reach, reach, key])
            return bool(reach < version)


def _entry(row: Sequence[Any]) -> Entry:
    return Entry(row[0], as_bytes(row[1]), *row[2:7])._replace(run=as_bytes(row[7]))
