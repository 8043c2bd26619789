"""Listing, owners and expiry."""

import pickle
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest

import turnkeep
from tests import internals
from tests.stores.support import fill, fingerprint, is_sql, spoil, sql, texts
from tests.support import DATA
from turnkeep import Conflict, InvalidInput, MessageStore, NotFound


def listed(store, **options):
    return [info.id for info in store.sessions(**options)]


def test_a_listing_has_the_newest_first_with_its_details(store):
    title = "Nul \x00, half \ud800 and é"
    old = fill(store.session("old", title=title, owner="ann", metadata={"tags": ["a"]}))
    fork = old.fork("fork", at="msg_0001")
    store.session("new")
    assert listed(store) == ["new", "fork", "old"]
    old.undo_last()
    first, _, last = store.sessions()
    assert (first, last) == (old.info, fork.info)
    assert (first.title, first.owner, first.metadata, first.length) == (title, "ann", {"tags": ["a"]}, 2)
    assert first.created < first.updated <= datetime.now(UTC)
    assert (last.forked_from, last.owner) == (("old", "msg_0001"), "ann")


def test_opening_and_reading_do_not_count_as_a_change(store):
    before = fill(store.session("s", title="Same")).info
    store.session("s", title="Same").request("anthropic")
    store.search("bolts")
    assert store.sessions() == [before]


def test_pages_neither_skip_nor_repeat_while_sessions_come_and_go(store):
    for number in range(10):
        store.session(f"s{number}", owner=("ann", "bob")[number % 2])
    assert listed(store, owner="bob", limit=2, after=store.sessions(owner="bob", limit=2)[-1]) == ["s5", "s3"]
    assert listed(store, limit=0) == listed(store, owner="nobody") == []
    seen = []
    while page := store.sessions(limit=3, after=seen[-1] if seen else None):
        seen += page
        store.delete(page[-1].id)
        store.session()
    assert [info.id for info in seen] == [f"s{number}" for number in reversed(range(10))]


def test_a_listing_loads_no_message(target):
    with turnkeep.open(target) as store:
        before = fill(store.session("s")).info
        spoil(target, 1, "{")
        assert store.sessions() == [before]


@pytest.mark.parametrize(
    "use",
    [
        lambda store: store.sessions(limit=-1),
        lambda store: store.sessions(after="s"),
        lambda store: store.sessions(owner=7),
        lambda store: store.scoped(None),
        lambda store: store.scoped(""),
        lambda store: store.session("s", metadata=[1]),
        lambda store: store.expire(30),
        lambda store: store.expire(timedelta(days=-1)),
        lambda store: store.search(None),
    ],
)
def test_bad_arguments_are_refused(use):
    with pytest.raises(InvalidInput):
        use(store := turnkeep.open("memory:"))
    assert store.sessions() == []


def test_naming_another_owner_does_not_take_a_session_over(store):
    store.session("s", owner="ann")
    with pytest.raises(Conflict, match="another owner"):
        store.session("s", owner="bob", title="Mine")
    assert [(info.owner, info.title) for info in store.sessions()] == [("ann", None)]


@pytest.mark.parametrize("owner", ["bob", "Ann", "ann ", "a%", None])
def test_a_scoped_store_has_no_route_to_another_owners_session(store, owner):
    theirs = fill(store.session("theirs", owner=owner))
    before, scoped, spare = (fingerprint(theirs), theirs.info), store.scoped("ann"), turnkeep.open("memory:")
    mine = fill(scoped.session("mine"))
    fill(spare.session("theirs", owner="ann"))
    assert (mine.info.owner, mine.fork("fork").info.owner) == ("ann", "ann")
    assert listed(scoped) == listed(scoped, after=None, owner="ann") == ["fork", "mine"]
    assert listed(scoped, after=theirs.info) == []
    assert {hit.session_id for hit in scoped.search("bolts")} == {"fork", "mine"}
    for route in (
        lambda: scoped.session("theirs"),
        lambda: scoped.session("theirs", create=False),
        lambda: scoped.session("theirs", owner="ann", title="Mine"),
        lambda: scoped.delete("theirs"),
        lambda: MessageStore("theirs", store=scoped),
        lambda: internals.verify(scoped, "theirs", True),
        lambda: internals.copy(scoped, turnkeep.open("memory:"), "theirs"),
        lambda: internals.copy(spare, scoped, "theirs"),
    ):
        with pytest.raises(NotFound, match="there is no session 'theirs'"):
            route()
    for route in (
        lambda: scoped.scoped("bob"),
        lambda: scoped.sessions(owner="bob"),
        lambda: scoped.search("bolts", owner="bob"),
        lambda: scoped.session("new", owner="bob"),
        lambda: mine.configure(owner="bob"),
        lambda: mine.configure(owner=None),
        lambda: internals.copy(store, spare.scoped("ann"), "theirs"),
    ):
        with pytest.raises(InvalidInput, match="scoped"):
            route()
    with pytest.raises(Conflict):
        mine.fork("theirs")
    assert sorted(scoped.expire(timedelta(0))) == ["fork", "mine"]
    assert (fingerprint(store.session("theirs")), *store.sessions()) == before


@pytest.mark.parametrize("how", ["handed over", "made anew"])
def test_an_open_handle_loses_a_session_that_passes_to_another_owner(store, how):
    scoped = store.scoped("ann")
    handles = [scoped.session("s") for _ in range(5)]
    if how == "made anew":
        store.delete("s")
    store.session("s").configure(owner="bob")
    store.session("s").add_user_message("for bob")
    uses = (texts, fill, lambda one: one.redact("bob"), lambda one: one.fork(), lambda one: one.clear())
    for handle, use in zip(handles, uses, strict=True):
        with pytest.raises(NotFound):
            use(handle)
    assert (texts(store.session("s")), scoped.search("bob"), listed(scoped)) == (["for bob"], [], [])


def test_a_session_that_changes_owner_during_a_search_is_not_found(store, monkeypatch):
    session, entries = store.session("s", owner="ann"), store._catalogue._backend.entries

    def listed_then_handed_over(*arguments):
        found = entries(*arguments)
        monkeypatch.setattr(store._catalogue._backend, "entries", entries)
        session.configure(owner="bob")
        session.add_user_message("for bob")
        return found

    monkeypatch.setattr(store._catalogue._backend, "entries", listed_then_handed_over)
    assert store.scoped("ann").search("bob") == []


@pytest.mark.parametrize("damage", ["torn", "missing", "header"])
def test_damage_does_not_show_another_owners_session(target, tmp_path, damage):
    with turnkeep.open(target) as store:
        fill(store.session("s", owner="bob"))
        if damage != "header":
            spoil(target, 2, "{" if damage == "torn" else None)
        elif is_sql(target):
            sql(target, "UPDATE turnkeep_headers SET data = '{'")
        else:
            (tmp_path / "store/s/session.meta.json").write_text("{")
        if damage != "header":
            with pytest.raises(turnkeep.Damaged):
                store.scoped("bob").session("s")
        for _ in range(2):
            with pytest.raises(NotFound):
                store.scoped("ann").session("s")
            assert listed(store.scoped("ann")) == []
            internals.verify(store, "s", True)


def test_expiry_goes_by_the_last_change(store, monkeypatch):
    with monkeypatch.context() as past:
        then = time.time_ns() - 40 * 86_400 * 10**9
        past.setattr(time, "time_ns", lambda: then)
        idle, revived = fill(store.session("idle")), store.session("revived")
    revived.add_user_message("Back again.")
    assert store.expire(timedelta.max) == store.expire(timedelta(days=41)) == []
    assert store.expire(timedelta(days=30)) == ["idle"]
    assert listed(store) == ["revived"]
    with pytest.raises(NotFound):
        idle.add_user_message("Too late.")


def test_expiry_spares_a_session_that_is_written_to_meanwhile(store, monkeypatch):
    session, entries = store.session("s"), store._catalogue._backend.entries
    monkeypatch.setattr(
        store._catalogue._backend, "entries", lambda *given: (entries(*given), fill(session))[0]
    )
    assert store.expire(timedelta(0)) == []
    assert len(session) == 4


def test_a_cursor_is_safe_in_a_url_and_outlives_its_session(any_store, monkeypatch):
    now = time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now)
    for name in ("a", "B", "c-1", "c_1", "c.1", "d" * 100):
        any_store.session(name)
    listed, paged = any_store.sessions(), any_store.sessions(limit=1)
    while page := any_store.sessions(limit=1, after=paged[-1].cursor):
        any_store.delete(page[0].id, scrub=False)
        paged += page
    assert paged == listed and all(quote(info.cursor, safe="") == info.cursor for info in listed)


@pytest.mark.parametrize(
    "cursor", ["", "s", "é", "!!!!", "MTIz", "LTEgYQ", "MSAuLi9h", "9" * 5000, 7, b"MSBh"]
)
def test_what_is_no_cursor_is_refused(either_store, cursor):
    with pytest.raises(InvalidInput, match="cursor"):
        either_store.sessions(after=cursor)


def test_an_info_that_the_first_release_pickled_has_no_parent_and_a_cursor():
    info = pickle.loads((DATA / "release-1" / "pickles" / "session-info.5.pickle").read_bytes())
    assert info.parent is None and info.to_dict()["cursor"] == info.cursor
    store = turnkeep.open("memory:")
    child = store.session(parent=store.session().id).info
    assert pickle.loads(pickle.dumps(child)) == child and store.sessions(after=info.cursor) == store.sessions(
        after=info
    )
