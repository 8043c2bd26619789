"""The contract that all four backends keep, tested below the sessions."""

import random

import pytest

from turnkeep._model.values import dumps, loads
from turnkeep._stores.contract import Batch, Head, Put


def head(title=None, owner=None):
    return Head(dumps({"title": title, "turnkeep": {"owner": owner}}), title, owner)


def put(number, text, current=True, new=True):
    data = {"info": {"id": f"m{number}", "role": "user"}, "parts": [{"type": "text", "text": text}]}
    return Put(number, current, dumps(data), f"m{number}", "user", new)


def rows(changes):
    return [
        (number, bool(current), loads(data)["parts"][0]["text"]) for number, current, data in changes.rows
    ]


@pytest.fixture
def backend(store):
    return store._catalogue._backend


@pytest.fixture
def log(backend):
    return backend.log("s")


@pytest.fixture
def cursor(log):
    return log.commit(None, Batch(10, 2, 2, 2, head("first"), [put(1, "one"), put(2, "two")]))


def test_a_session_that_was_never_made_is_nowhere(backend, log):
    assert log.read(None) is None
    assert log.survey() == (None, [])
    assert backend.entries(None, None, None) == []
    assert backend.delete(["s"], lambda entry: True) == []


def test_what_was_committed_is_read_back(backend, cursor):
    changes = backend.log("s").read(None)
    assert (changes.cursor, changes.whole, changes.at, changes.last_number) == (cursor, True, 10, 2)
    assert loads(changes.header)["title"] == "first"
    assert rows(changes) == [(1, True, "one"), (2, True, "two")]


def test_a_session_is_created_once(backend, cursor):
    assert backend.log("s").commit(None, Batch(11, 1, 1, 1, head("second"), [put(1, "other")])) is None
    assert backend.log("s").read(None).cursor == cursor


@pytest.mark.parametrize("with_header", [False, True])
def test_a_commit_on_a_stale_cursor_stores_nothing(backend, log, cursor, with_header):
    moved = backend.log("s").commit(cursor, Batch(11, 3, 3, 3, None, [put(3, "winner")]))
    late = Batch(12, 3, 3, 3, head("loser") if with_header else None, [put(3, "loser")])
    assert log.commit(cursor, late) is None
    changes = log.read(None)
    assert (changes.cursor, rows(changes)[-1]) == (moved, (3, True, "winner"))
    assert loads(changes.header)["title"] == "first"


def test_catching_up_gives_only_what_changed(backend, log, cursor):
    assert (log.read(cursor).cursor, list(log.read(cursor).rows)) == (cursor, [])
    backend.log("s").commit(cursor, Batch(11, 3, 3, 2, None, [put(3, "three")], [(2, False)]))
    changes = log.read(cursor)
    assert (changes.whole, changes.header) == (False, None)
    assert rows(changes) == [(2, False, "two"), (3, True, "three")]


def test_chunks_come_in_order_until_their_record_is_written_anew(log, cursor):
    first = log.commit(cursor, Batch(11, 2, 2, 2, chunks=[(2, b'"a"')]))
    second = log.commit(first, Batch(12, 2, 2, 2, chunks=[(2, b'"b"')]))
    assert list(log.read(None).chunks) == [(2, b'"a"'), (2, b'"b"')]
    assert list(log.read(first).chunks) == [(2, b'"b"')]
    log.commit(second, Batch(13, 2, 2, 2, None, [put(2, "ab", new=False)], settled=[2]))
    assert list(log.read(None).chunks) == list(log.read(cursor).chunks) == []


def test_a_cursor_does_not_fit_a_later_session_of_the_same_id(backend, log, cursor):
    assert backend.delete(["s"], lambda entry: True) == ["s"]
    assert log.read(cursor) is None
    assert log.commit(cursor, Batch(11, 3, 3, 3, None, [put(3, "late")])) is None
    backend.log("s").commit(None, Batch(10, 2, 2, 2, head("first"), [put(1, "uno"), put(2, "dos")]))
    assert log.commit(cursor, Batch(11, 3, 3, 3, None, [put(3, "late")])) is None
    assert log.read(cursor).whole
    assert rows(log.read(cursor)) == [(1, True, "uno"), (2, True, "dos")]


def test_delete_spares_what_is_no_longer_wanted(backend, cursor):
    assert backend.delete(["s"], lambda entry: entry.at < 10) == []
    assert [(entry.id, entry.at, entry.length) for entry in backend.entries(None, None, None)] == [
        ("s", 10, 2)
    ]


def test_entries_of_one_instant_are_paged_by_id(backend):
    names = ["a", "B", "é", "_", "a b", "10", "9", "\U0001f600", "\uff5e"]
    for name in names:
        backend.log(name).commit(None, Batch(5, 0, 0, 0, head()))
    found = []
    while page := backend.entries(None, (5, found[-1]) if found else None, 2):
        found += [entry.id for entry in page]
    assert found == sorted(names, reverse=True)


@pytest.mark.parametrize("seed", range(3))
def test_a_reader_at_any_cursor_ends_up_with_the_same_records(backend, log, seed):
    chance, records = random.Random(seed), {}
    known = [(log.commit(None, Batch(1, 0, 0, 0, head())), {})]
    for at in range(2, 30):
        old = chance.sample(sorted(records), min(len(records), chance.randrange(4)))
        moves = [(number, not records[number][0]) for number in old[:2]]
        records |= {number: (current, records[number][1]) for number, current in moves}
        puts = [put(number, f"edit {at}", records[number][0], new=False) for number in old[1:]]
        puts.append(put(len(records) + 1, f"new {at}", chance.random() < 0.8))
        records |= {one.number: (one.current, loads(one.data)["parts"][0]["text"]) for one in puts}
        length = sum(current for current, _ in records.values())
        batch = Batch(at, len(records), len(records), length, None, puts, moves)
        known.append((log.commit(known[-1][0], batch), dict(records)))
    for cursor, then in [(None, {}), *known]:
        changes = backend.log("s").read(cursor)
        assert changes.cursor == known[-1][0]
        assert then | {number: (current, text) for number, current, text in rows(changes)} == records
