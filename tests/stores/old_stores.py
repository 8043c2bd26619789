"""Scratch copies of the release's stores, and how far one has been upgraded, read without opening it."""

import contextlib
import json
import secrets
import shutil
import tempfile
from pathlib import Path

from tests.compatibility.frozen import RELEASE
from tests.stores.support import is_sql, sql

# Sessions with branches, calls in each state, a summary, files, and a stream whose recorder was killed.
UPGRADED = ("branches", "calls", "compacted", "media", "killed")


@contextlib.contextmanager
def released_beside(target):
    """The target of a store in format 1, of the same kind and on the same server. A folder has `UPGRADED`."""
    if target.startswith("postgres"):
        sql(target, f"CREATE SCHEMA {(schema := 'old_' + secrets.token_hex(6))}")
        try:
            # Of two parameters with one name, the later counts.
            old = f"{target}{'&' if '?' in target else '?'}options=-csearch_path%3D{schema}"
            yield RELEASE.restore("postgres", old)
        finally:
            sql(target, f"DROP SCHEMA {schema} CASCADE")
        return
    with tempfile.TemporaryDirectory(prefix="turnkeep-old-") as folder:
        for name in () if is_sql(target) else UPGRADED:
            shutil.copytree(RELEASE.folder / name, f"{folder}/{name}")
        yield RELEASE.restore("sqlite", f"sqlite:///{folder}/store.db") if is_sql(target) else folder


def long_folder(path, last):
    """Makes the release's session with a cut stream go on to a number, in files as the release wrote them."""
    shutil.copytree(RELEASE.folder / "killed", path)
    with open(path / "journal.jsonl", "a") as journal:
        for number in range(3, last + 1):
            info = {"id": f"turn-{number}", "role": "user", "time": {"created": 1760054001000 + number}}
            parts = [{"type": "text", "text": f"Bin {number}?", "id": f"prt_{number:04d}"}]
            message = {"info": info, "parts": parts, "turnkeep": {"previous": number - 1}}
            (path / f"msg_{number:04d}.json").write_text(json.dumps(message))
            counts = dict.fromkeys(["last", "records", "length"], number)
            print(
                json.dumps({"at": 1760054001000000 + number, **counts, "put": [[number, True]]}), file=journal
            )


def schema_of(target):
    """The migrations that a database has had, and its tables, columns, indexes, triggers and functions."""
    ours = "= current_schema()::regnamespace"
    listing = (
        "SELECT name, sql FROM sqlite_master"
        if target.startswith("sqlite:")
        else "SELECT relname::text, attname::text FROM pg_class c JOIN pg_attribute ON attrelid = c.oid "
        f"WHERE relnamespace {ours} UNION SELECT proname::text, '' FROM pg_proc WHERE pronamespace {ours}"
    )
    return {*sql(target, "SELECT name FROM turnkeep_migrations"), *sql(target, listing)}


def format_of(target, session_id):
    if is_sql(target):
        key = "(SELECT key FROM turnkeep_sessions WHERE id = ?)"
        ((header,),) = sql(target, f"SELECT data FROM turnkeep_headers WHERE session = {key}", session_id)
    else:
        header = Path(target, session_id, "session.meta.json").read_bytes()
    return json.loads(header)["turnkeep"]["version"]
