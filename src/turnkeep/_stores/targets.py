"""From what a user names to the store that it means."""

import os
import re

from turnkeep._errors import InvalidInput, StoreUnavailable
from turnkeep._model.arguments import describe
from turnkeep._stores.contract import Backend, Options
from turnkeep._stores.memory import MemoryBackend

_CHOICES = 'use a folder, "sqlite:///agent.db", "postgresql://user@host/database" or "memory:"'
# A URL that has been through `pathlib` has lost a slash.
_NOT_A_PATH = re.compile(r"\x00|://|\b(password|dbname)=|^(postgres(ql)?(\+\w+)?|sqlite):[/\\]")


def folder_path(path: str | os.PathLike[str]) -> str:
    """Its errors do not repeat the text, which may be a misspelt URL with a password in it."""
    if not isinstance(path, str | os.PathLike):
        raise InvalidInput(f"{describe(path)} names no store; {_CHOICES}")
    if not (text := os.fsdecode(path)) or text == ":memory:" or _NOT_A_PATH.search(text):
        raise InvalidInput(f"that names no store; {_CHOICES}")
    return os.path.abspath(os.path.expanduser(text))


def open_backend(target: str | os.PathLike[str], options: Options) -> Backend:
    scheme = re.match(r"([a-zA-Z][a-zA-Z0-9+.-]+):", target) if isinstance(target, str) else None
    if not isinstance(target, str) or scheme is None:
        return _open_folder(target, options)
    name = scheme[1].lower()
    if target == "memory:":
        return MemoryBackend()
    if name == "sqlite":
        return _open_sqlite(target[len("sqlite:") :], options)
    # SQLAlchemy names a driver after a plus sign. The rest of such a URL is the same for both of these.
    if found := re.match(r"postgres(?:ql)?(?:\+psycopg(?:2|_async)?)?://", target):
        try:
            from turnkeep._stores.postgres.backend import PostgresBackend
        except ImportError as error:
            raise StoreUnavailable(
                f"PostgreSQL needs Turnkeep's `postgres` extra ({error}); install it"
            ) from None
        return PostgresBackend("postgresql://" + target[found.end() :], options)
    # The rest of the target may hold a password.
    raise InvalidInput(f"unknown kind of store {scheme[0]!r}; {_CHOICES}")


def _open_folder(target: str | os.PathLike[str], options: Options) -> Backend:
    from turnkeep._stores.files.backend import FileBackend

    path = folder_path(target)
    if path.lower().endswith((".db", ".sqlite", ".sqlite3")) and not os.path.isdir(path):
        raise InvalidInput(
            f'{os.fsdecode(target)} would be a folder; for SQLite, write "sqlite:///{os.fsdecode(target)}"'
        )
    if os.path.exists(path) and not os.path.isdir(path):
        raise InvalidInput(f"{path} is a file, not a store; {_CHOICES}")
    return FileBackend(path, options)


def _open_sqlite(rest: str, options: Options) -> Backend:
    from turnkeep._stores.sqlite.backend import SqliteBackend

    if not rest.startswith("///") or rest[3:] in ("", ":memory:"):
        raise InvalidInput('write "sqlite:///relative.db", "sqlite:////absolute/path.db", or else "memory:"')
    if re.search(r"\?\w+=", rest):
        raise InvalidInput('an SQLite URL takes no options: write "sqlite:///agent.db"')
    return SqliteBackend(folder_path(rest[3:]), options)
