"""The contract that all four backends keep, tested below the sessions."""

import random

import pytest

from tests.conftest import DURABLE
from turnkeep._model.values import dumps, loads
from turnkeep._stores.contract import NEWEST, Batch, Head, Put, Salvage

DIGEST, OTHER_DIGEST = "a" * 64, "b" * 64
EVERY_BYTE = bytes(range(256))
LARGEST_KEY = 2**63 - 1


def head(title=None, owner=None, parent=None):
    return Head(dumps({"title": title, "turnkeep": {"owner": owner, "parent": parent}}), title, owner, parent)


def put(number, text, current=True, new=True):
    data = {"info": {"id": f"m{number}", "role": "user"}, "parts": [{"type": "text", "text": text}]}
    return Put(number, current, dumps(data), f"m{number}", "user", new)


def decoded(found):
    return [(number, bool(current), loads(data)["parts"][0]["text"]) for number, current, data in found]


def rows(changes):
    return decoded(changes.rows)


@pytest.fixture
def backend(store):
    return store._catalogue._backend


@pytest.fixture
def log(backend):
    return backend.log("s")


@pytest.fixture
def cursor(log):
    return log.commit(None, Batch(10, 2, 2, 2, head("first"), [put(1, "one"), put(2, "two")], reindexed=True))


@pytest.fixture
def long(log):
    """The cursor of a session with ten more records than a reader is given."""
    puts = [put(number, f"text {number}", number != 3) for number in range(1, NEWEST + 11)]
    return log.commit(None, Batch(10, len(puts), len(puts), len(puts) - 1, head(), puts, reindexed=True))


def touching(**more):
    """A commit to the session of two records."""
    return Batch(11, 2, 2, 2, head("later"), **more)


def test_a_session_that_was_never_made_is_nowhere(backend, log):
    assert log.read(None) is None
    assert log.survey() == (None, [])
    assert backend.entries(None, None, None) == []
    assert backend.delete("s", lambda entry: True) is False
    assert (backend.entry("s"), log.keys(), log.look_up(1)) == (None, [], [])
    assert (log.attachment(DIGEST), log.spending() or None) == (None, None)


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
    assert backend.delete("s", lambda entry: True) is True
    assert log.read(cursor) is None
    assert log.commit(cursor, Batch(11, 3, 3, 3, None, [put(3, "late")])) is None
    backend.log("s").commit(None, Batch(10, 2, 2, 2, head("first"), [put(1, "uno"), put(2, "dos")]))
    assert log.commit(cursor, Batch(11, 3, 3, 3, None, [put(3, "late")])) is None
    assert log.read(cursor).whole
    assert rows(log.read(cursor)) == [(1, True, "uno"), (2, True, "dos")]


def test_delete_spares_what_is_no_longer_wanted(backend, cursor):
    assert backend.delete("s", lambda entry: entry.at < 10) is False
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
        changes = backend.log("s").read(cursor, everything=True)
        assert changes.cursor == known[-1][0]
        assert then | {number: (current, text) for number, current, text in rows(changes)} == records


def test_a_new_reader_is_given_the_newest_records_and_the_counts_of_all(backend, long):
    changes, last = backend.log("s").read(None), NEWEST + 10
    assert [row[0] for row in changes.rows] == list(range(11, last + 1))
    assert (changes.last_number, changes.records, changes.length) == (last, last, last - 1)
    assert changes.whole and changes.indexed
    assert [row[0] for row in backend.log("s").read(None, everything=True).rows] == list(range(1, last + 1))


def test_older_records_are_fetched_by_their_numbers(log, long):
    assert sorted(decoded(log.fetch(long, 2, 3))) == [(2, True, "text 2"), (3, False, "text 3")]
    assert sorted(row[0] for row in log.fetch(long, NEWEST + 9, 10_000)) == [NEWEST + 9, NEWEST + 10]
    assert list(log.fetch(long, 100, 200)) == []


@pytest.mark.parametrize("change", [{"puts": [put(2, "edited", new=False)]}, {"moves": [(2, False)]}])
def test_a_record_that_has_changed_since_a_cursor_is_not_fetched_with_it(backend, log, long, change):
    last = NEWEST + 10
    moved = backend.log("s").commit(long, Batch(11, last, last, last - 1 - ("moves" in change), **change))
    assert log.fetch(long, 1, 4) is None
    assert len(log.fetch(moved, 1, 4)) == 4


def test_the_records_of_a_later_session_of_the_same_id_are_not_fetched(backend, log, cursor):
    backend.delete("s", lambda entry: True)
    assert not log.fetch(cursor, 1, 2)
    backend.log("s").commit(None, Batch(10, 2, 2, 2, head("first"), [put(1, "uno"), put(2, "dos")]))
    assert not log.fetch(cursor, 1, 2)


def test_keys_add_up_until_the_session_is_indexed_anew(log, cursor):
    cursor = log.commit(cursor, touching(keys=[(LARGEST_KEY, 1), (0, 1), (7, 2)]))
    cursor = log.commit(cursor, touching(keys=[(7, 1)]))
    assert [sorted(log.look_up(key)) for key in (0, 7, 8, LARGEST_KEY)] == [[1], [1, 2], [], [1]]
    assert sorted(log.keys()) == [(0, 1), (7, 1), (7, 2), (LARGEST_KEY, 1)]
    cursor = log.commit(cursor, touching(keys=[(8, 2)], reindexed=True))
    assert (log.keys(), log.look_up(7)) == ([(8, 2)], [])
    log.commit(cursor, touching(reindexed=True))
    assert log.keys() == []


def test_every_key_is_found_among_thousands(log, cursor):
    chance, entered = random.Random(0), {}
    for count in (300, 900, 200, 1):
        keys = [(chance.getrandbits(63), chance.randint(1, 2)) for _ in range(count)]
        cursor, entered = log.commit(cursor, touching(keys=keys)), entered | dict(keys)
        for key in (min(entered), max(entered), keys[-1][0], *chance.sample(sorted(entered), 10)):
            assert (log.look_up(key), log.look_up(key ^ 1)) == ([entered[key]], [])
    assert sorted(log.keys()) == sorted(entered.items())


def test_the_last_spending_of_each_record_counts(log, cursor):
    cursor = log.commit(cursor, touching(spent=[(1, b"[1]"), (2, b"[2]")]))
    cursor = log.commit(cursor, Batch(12, 2, 2, 2, None, [put(2, "more", new=False)], spent=[(2, b"[3]")]))
    assert log.spending() == {1: b"[1]", 2: b"[3]"}
    log.commit(cursor, touching(spent=[(2, b"[4]")], reindexed=True))
    assert log.spending() == {2: b"[4]"}


def test_an_attachment_is_its_sessions_alone_and_can_be_sent_again(backend, log, cursor):
    for _ in range(2):
        cursor = log.commit(cursor, touching(attachments=[(DIGEST, EVERY_BYTE)]))
    assert (log.attachment(DIGEST), log.attachment(OTHER_DIGEST)) == (EVERY_BYTE, None)
    backend.log("other").commit(None, Batch(5, 0, 0, 0, head()))
    assert backend.log("other").attachment(DIGEST) is None
    assert DIGEST in log.place_of_attachment(DIGEST)


def test_scrubbing_keeps_only_the_attachments_that_are_named(backend, log, cursor):
    log.commit(cursor, touching(attachments=[(DIGEST, b"kept"), (OTHER_DIGEST, b"dropped")]))
    log.scrub(bytes, {DIGEST})
    backend.erase()
    assert (log.attachment(DIGEST), log.attachment(OTHER_DIGEST)) == (b"kept", None)


@pytest.mark.parametrize("fate", ["stale", "deleted"])
def test_a_stale_commit_or_a_deleted_session_leaves_no_key_spending_or_attachment(backend, log, cursor, fate):
    if fate == "stale":
        log.commit(cursor, touching())
    log.commit(cursor, touching(keys=[(7, 1)], spent=[(1, b"[1]")], attachments=[(DIGEST, b"file")]))
    if fate == "deleted":
        backend.delete("s", lambda entry: True)
        log.commit(None, Batch(12, 0, 0, 0, head(), reindexed=True))
    assert (log.keys(), log.look_up(7), log.spending(), log.attachment(DIGEST)) == ([], [], {}, None)


def test_a_long_sessions_chunks_are_read_after_a_commit_that_has_none(backend, log, long):
    last = NEWEST + 10
    grown = log.commit(long, Batch(11, last, last, last - 1, chunks=[(last, b'"a"')], growing=[last]))
    log.commit(grown, Batch(12, last, last, last - 1, head("later"), growing=[last]))
    assert list(backend.log("s").read(None).chunks) == [(last, b'"a"')]


def test_a_parents_children_are_listed_until_they_are_deleted(backend):
    def children(parent, owner=None):
        return [entry.id for entry in backend.entries(owner, None, None, parent)]

    for at, (name, parent) in enumerate([("p", None), ("a", "p"), ("b", "p"), ("c", "a")], 1):
        backend.log(name).commit(None, Batch(at, 0, 0, 0, head(owner="ann", parent=parent), reindexed=True))
    assert (children("p"), children("a"), children("b"), children("p", "bob")) == (["b", "a"], ["c"], [], [])
    assert backend.entry("b") == backend.entries("ann", None, 1, "p")[0]
    backend.delete("b", lambda entry: True)
    backend.log("b").commit(None, Batch(9, 0, 0, 0, head(), reindexed=True))
    assert children("p") == ["a"]


@pytest.mark.parametrize("store", DURABLE, indirect=True)
def test_a_salvaged_session_is_not_indexed_until_a_commit_indexes_it(log, cursor):
    log.commit(cursor, touching(spent=[(2, b"[2]")], attachments=[(DIGEST, b"damaged")]))
    log.salvage(Salvage(numbers=[2], attachments=[DIGEST]))
    changes = log.read(None)
    assert (rows(changes), changes.indexed) == ([(1, True, "one")], False)
    assert (log.spending(), log.attachment(DIGEST)) == (None, None)
    log.commit(changes.cursor, Batch(12, 2, 1, 1, head(), reindexed=True))
    assert (log.read(None).indexed, log.spending()) == (True, {})
