"""Child sessions: they have their parent's owner, and go when it does."""

import time
from datetime import timedelta

import pytest

import turnkeep
from tests import internals
from tests.stores.support import sql
from turnkeep import Conflict, InvalidInput, NotFound
from turnkeep._engine.engine import Engine


def family(store):
    store.session("parent", owner="ann")
    for child, parent in (("first", "parent"), ("second", "parent"), ("grandchild", "first")):
        store.session(child, parent=parent).add_user_message("Hi")
    store.session("other", owner="ann")
    return store


def ids(store, **options):
    return [info.id for info in store.sessions(**options)]


def test_children_are_listed_under_their_parent_and_have_its_owner(any_store):
    store = family(any_store)
    assert [(one.id, one.parent, one.owner) for one in store.sessions(parent="parent")] == [
        ("second", "parent", "ann"),
        ("first", "parent", "ann"),
    ]
    (newest,) = store.sessions(parent="parent", limit=1)
    assert ids(store, parent="parent", after=newest.cursor) == ["first"]
    assert (
        ids(store, parent="second")
        == ids(store, parent="nobody")
        == ids(store, parent="parent", owner="bob")
        == []
    )
    assert store.session("grandchild").info.parent == "first" and store.session("parent").info.parent is None
    assert len(ids(store, owner="ann")) == 5


@pytest.mark.parametrize("scrub", [True, False])
def test_deleting_takes_all_descendants_and_no_ancestor(any_store, scrub):
    store = family(any_store)
    grandchild = store.session("grandchild")
    store.delete("second", scrub=scrub)
    assert ids(store, parent="parent") == ["first"]
    store.delete("parent", scrub=scrub)
    assert ids(store) == ["other"] and store.search("Hi") == []
    with pytest.raises(NotFound):
        grandchild.add_user_message("Anyone?")
    store.session("parent", owner="ann")
    assert ids(store, parent="parent") == []


def test_an_expired_parent_takes_its_children_and_an_expired_child_goes_alone(any_store, monkeypatch):
    long_ago = time.time_ns() - 40 * 86_400 * 10**9
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: long_ago)
        store = family(any_store)
        store.session("idle", parent="other")
    for busy in ("grandchild", "other"):
        store.session(busy).add_user_message("Still here.")
    assert sorted(store.expire(timedelta(days=30))) == ["first", "grandchild", "idle", "parent", "second"]
    assert ids(store) == ["other"]


def test_a_family_changes_owner_together(any_store):
    store = family(any_store)
    with pytest.raises(InvalidInput, match="hand over 'parent'"):
        store.session("first").configure(owner="bob")
    store.session("parent").configure(owner="bob")
    assert (ids(store, owner="ann"), len(ids(store, owner="bob"))) == (["other"], 4)
    store.session("parent").configure(owner=None)
    assert ids(store, owner="bob") == []
    with pytest.raises(InvalidInput, match="hand over 'parent'"):
        store.session("first", owner="cy")
    store.session("parent", owner="cy")
    assert len(ids(store, owner="cy")) == 4


def test_a_scoped_store_keeps_to_its_owners_families(any_store):
    store = family(any_store)
    ann, bob = store.scoped("ann"), store.scoped("bob")
    assert ann.session("third", parent="parent").info.owner == "ann"
    assert ids(bob, parent="parent") == []
    for use in (lambda: bob.session("bobs", parent="parent"), lambda: bob.delete("parent")):
        with pytest.raises(NotFound, match="parent"):
            use()
    assert len(ids(store)) == 6
    ann.delete("parent")
    assert ids(store) == ["other"]


def test_a_child_reopens_with_or_without_naming_its_parent_and_its_fork_is_no_child(either_store):
    store = family(either_store)
    assert store.session("first", parent="parent").info == store.session("first").info
    assert store.session("first").fork("fork").info.parent is None
    store.delete("parent")
    assert ids(store) == ["fork", "other"]


def test_a_parent_must_exist_and_is_never_changed(either_store):
    store = family(either_store)
    before = store.sessions()
    for name, options, error in (
        ("new", {"parent": "nobody"}, NotFound),
        ("new", {"parent": "new"}, NotFound),
        ("new", {"parent": "parent", "create": False}, NotFound),
        ("new", {"parent": "parent", "owner": "bob"}, Conflict),
        ("first", {"parent": "second"}, Conflict),
        ("parent", {"parent": "grandchild"}, Conflict),
        ("new", {"parent": ""}, InvalidInput),
        ("new", {"parent": "../parent"}, InvalidInput),
        ("new", {"parent": 7}, InvalidInput),
    ):
        with pytest.raises(error):
            store.session(name, **options)
    with pytest.raises(InvalidInput):
        store.sessions(parent=7)
    assert store.sessions() == before


@pytest.mark.parametrize("event", ["deleted", "handed over"])
def test_a_child_follows_what_became_of_its_parent_while_it_was_being_made(monkeypatch, event):
    store, create = turnkeep.open("memory:"), Engine.create
    parent = store.session("parent", owner="ann")

    def late_create(engine, draw_up):
        store.delete("parent") if event == "deleted" else parent.configure(owner="bob")
        return create(engine, draw_up)

    monkeypatch.setattr(Engine, "create", late_create)
    if event == "deleted":
        with pytest.raises(NotFound, match="parent"):
            store.session("child", parent="parent")
        assert ids(store) == []
    else:
        assert store.session("child", parent="parent").info.owner == "bob"


def test_a_hand_over_that_was_cut_short_is_finished_by_repeating_it(monkeypatch):
    store, write = family(turnkeep.open("memory:")), Engine.write

    def failing_write(engine, draw_up):
        if engine.id == "second":
            raise turnkeep.StoreUnavailable("the store is down")
        return write(engine, draw_up)

    with monkeypatch.context() as patch, pytest.raises(turnkeep.StoreUnavailable):
        patch.setattr(Engine, "write", failing_write)
        store.session("parent").configure(owner="bob")
    store.session("parent").configure(owner="bob")
    assert ids(store, owner="ann") == ["other"]


def test_a_child_that_was_copied_without_its_parent_can_be_handed_over(store):
    internals.copy(family(turnkeep.open("memory:")), store, "first")
    for owner in (None, "bob", "cy"):
        store.session("first").configure(owner=owner)
        assert store.session("first").info.owner == owner


@pytest.mark.parametrize("torn", ["parent", "first"])
def test_a_torn_header_in_a_folder_leaves_no_child_behind(tmp_path, torn):
    store = family(turnkeep.open(tmp_path, sync=False))
    (tmp_path / torn / "session.meta.json").write_text('{"id": ')
    store.delete("parent")
    assert ids(store) == ["other"]


def test_a_child_in_a_database_keeps_its_parent_through_a_repair(tmp_path):
    with family(turnkeep.open(target := f"sqlite:///{tmp_path}/store.db", sync=False)) as store:
        sql(target, "UPDATE turnkeep_headers SET data = '{' WHERE data LIKE ?", '{"id":"first"%')
        assert internals.verify(store, "first", True) and store.session("first").info.parent == "parent"
        store.delete("parent")
        assert ids(store) == ["other"]
