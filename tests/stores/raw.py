"""What a store holds of a session, read and overwritten as another program would."""

from pathlib import Path
from typing import NamedTuple

from tests.stores.support import is_sql, sql

_OF_SESSION = "session = (SELECT key FROM turnkeep_sessions WHERE id = ?)"
# For each kind: its table, and the column that tells one from another.
_ROWS = {
    "header": ("turnkeep_headers", "0"),
    "message": ("turnkeep_messages", "number"),
    "attachment": ("turnkeep_attachments", "digest"),
    "chunk": ("turnkeep_chunks", "version"),
}


class Stored(NamedTuple):
    """A header, a message by its number, an attachment by its digest, or a chunk by its place in order."""

    target: str
    session: str
    kind: str
    key: int | str = 0

    @property
    def path(self):
        folder = Path(self.target, self.session)
        if self.kind == "message":
            name = f"msg_{self.key:04d}.json"
            return folder / "branches" / name if (folder / "branches" / name).exists() else folder / name
        if self.kind == "chunk":
            (stream,) = folder.glob("stream_*.jsonl")
            return stream
        return folder / ("session.meta.json" if self.kind == "header" else f"attachments/{self.key}")

    @property
    def place(self):
        """The words by which an error must name it."""
        if not is_sql(self.target):
            return str(self.path)
        table, column = _ROWS[self.kind]
        which = f", {column} {self.key}" if self.kind in ("message", "attachment") else ""
        if self.kind == "chunk":
            _, where, *values = self._row()
            which = f", number {sql(self.target, f'SELECT number FROM {table} {where}', *values)[0][0]}"
        return f"session {self.session!r}, {table}{which}"

    @property
    def _has_exact(self):
        """PostgreSQL's JSON column would refuse what is not JSON, and `exact` is read in its place."""
        return self.kind == "message" and self.target.startswith("postgres")

    def _row(self):
        (table, column), key = _ROWS[self.kind], self.key
        if self.kind == "chunk":
            versions = sql(self.target, f"SELECT version FROM {table} WHERE {_OF_SESSION}", self.session)
            key = sorted(versions)[key][0]
        return table, f"WHERE {_OF_SESSION} AND {column} = ?", self.session, key

    def read(self):
        if not is_sql(self.target):
            data = self.path.read_bytes()
            return data.splitlines()[self.key] if self.kind == "chunk" else data
        table, where, *values = self._row()
        column = "coalesce(exact, data::text)" if self._has_exact else "data"
        ((data,),) = sql(self.target, f"SELECT {column} FROM {table} {where}", *values)
        return data if self.kind == "attachment" else data.encode()

    def write(self, data):
        if not is_sql(self.target):
            if self.kind == "chunk":
                lines = self.path.read_bytes().splitlines()
                lines[self.key] = data
                data = b"\n".join(lines) + b"\n"
            self.path.write_bytes(data)
            return
        table, where, *values = self._row()
        column = "exact" if self._has_exact else "data"
        value = data if self.kind == "attachment" else data.decode()
        sql(self.target, f"UPDATE {table} SET {column} = ? {where}", value, *values)

    def edit(self, old, new):
        data = self.read()
        assert old in data
        self.write(data.replace(old, new, 1))

    def remove(self):
        if is_sql(self.target):
            table, where, *values = self._row()
            sql(self.target, f"DELETE FROM {table} {where}", *values)
        else:
            self.path.unlink()


def attachments(target, session):
    """Each one's bytes, under its digest."""
    if is_sql(target):
        return dict(
            sql(target, f"SELECT digest, data FROM turnkeep_attachments WHERE {_OF_SESSION}", session)
        )
    return {path.name: path.read_bytes() for path in Path(target, session).glob("attachments/*")}


def json_size(target, session):
    """The bytes in its messages, chunks and header."""
    if not is_sql(target):
        return sum(path.stat().st_size for path in Path(target, session).rglob("*.json*"))
    sizes = " UNION ALL ".join(
        f"SELECT length(CAST(data AS TEXT)) FROM turnkeep_{table} WHERE {_OF_SESSION}"
        for table in ("messages", "chunks", "headers")
    )
    return sum(size for (size,) in sql(target, sizes, *[session] * 3))


def leftovers(target):
    """The tables that have rows of a session that is gone, or all that is in the store's folder."""
    if not is_sql(target):
        return sorted(str(path.relative_to(target)) for path in Path(target).rglob("*") if path.is_file())
    tables = ("messages", "chunks", "headers", "damaged", "attachments", "keys", "spending")
    orphans = "SELECT 1 FROM turnkeep_{} WHERE session NOT IN (SELECT key FROM turnkeep_sessions)"
    return [table for table in tables if sql(target, orphans.format(table))]
