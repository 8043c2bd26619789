"""Listing and searching in Python, where a store has no index or its index cannot answer alone."""

import itertools
import warnings
from collections.abc import Iterable, Iterator

from turnkeep._errors import Damaged, StoreUnavailable
from turnkeep._model import checksums, codec
from turnkeep._model.header import owner_in
from turnkeep._model.search_words import has_words, searchable_text
from turnkeep._stores.contract import Backend, Entry, Log, Row


def page(
    entries: Iterable[Entry], owner: str | None, after: tuple[int, str] | None, limit: int | None
) -> list[Entry]:
    wanted = [
        one for one in entries if owner in (None, one.owner) and (not after or (one.at, one.id) < after)
    ]
    return sorted(wanted, key=lambda entry: (entry.at, entry.id), reverse=True)[:limit]


def text_of(data: bytes, log: Log, number: int) -> str:
    try:
        message, checksum = codec.decode(data)
        if checksum is not None:
            checksums.mark_in(data, checksum, number)
        return searchable_text(message)
    except ValueError:
        warnings.warn(
            f"{log.place(number)} is damaged and was not searched; run `turnkeep verify`", stacklevel=2
        )
        return ""


def scan(backend: Backend, words: list[str], owner: str | None, limit: int) -> Iterator[tuple[str, Row]]:
    return itertools.islice(_matches(backend, words, owner), limit)


def _matches(backend: Backend, words: list[str], owner: str | None) -> Iterator[tuple[str, Row]]:
    for entry in backend.entries(owner, None, None):
        log = backend.log(entry.id)
        try:
            changes = log.read(None, everything=True)
        except (Damaged, StoreUnavailable) as error:
            warnings.warn(f"session {entry.id!r} was not searched: {error}", stacklevel=2)
            continue
        # The id may have passed to another owner since it was listed.
        if changes is None or (owner is not None and owner_in(changes.header or b"") != owner):
            continue
        for row in reversed(changes.rows):
            if has_words(text_of(row[2], log, row[0]), words):
                yield entry.id, row
