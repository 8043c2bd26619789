"""When SQLite's file is rewritten, and what is left in it until then."""

import contextlib
import hashlib
import sqlite3
from datetime import timedelta

import pytest

import turnkeep
from tests.compatibility.command import command
from tests.stores.support import files_under, in_another_process, sql
from tests.support import call
from turnkeep import NotFound, StoreUnavailable
from turnkeep._stores.sqlite.connection import Connection

SECRET = "zq8vxw3kpj7mq"
PDF = b"%PDF-1.4\n" + f"The key is {SECRET}. ".encode() * 2000


@pytest.fixture
def target(tmp_path):
    return f"sqlite:///{tmp_path}/store.db"


@pytest.fixture
def store(target):
    with turnkeep.open(target, sync=False, timeout=0.3) as opened:
        yield opened


@pytest.fixture
def rewrites(monkeypatch):
    seen, run = [], Connection.run

    def noting(self, statement, *parameters):
        seen.extend([statement] * (statement == "VACUUM"))
        return run(self, statement, *parameters)

    monkeypatch.setattr(Connection, "run", noting)
    return seen


def plant(store, name="s"):
    session = store.session(name)
    session.add_user_message([f"Use {SECRET}", PDF])
    session.add_assistant_message("Using it.", [call(SECRET)])
    for count in range(32):
        session.add_user_message(f"Turn {count}")
    store.search("use")
    return session


def traces(tmp_path, *others):
    """Even a hash would let someone who has a guess confirm it."""
    wanted = [SECRET.encode(), hashlib.sha256(PDF).hexdigest().encode(), *others]
    # Closing a file of an open database would drop this process's locks on it.
    data = b"".join(in_another_process(lambda: files_under(tmp_path)).values())
    return [one for one in wanted if one in data]


@pytest.mark.parametrize("how", ["redact", "delete"])
def test_nothing_is_left_of_an_attachment_or_in_the_index(target, tmp_path, store, how):
    session = plant(store)
    keys = [key.to_bytes(8) for (key,) in sql(target, "SELECT hash FROM turnkeep_keys")]
    assert len(traces(tmp_path, *keys)) == 4
    session.redact(SECRET) if how == "redact" else store.delete("s")
    assert traces(tmp_path, *keys) == []


def test_many_sessions_cost_one_rewrite(target, tmp_path, store, rewrites):
    for name in "abc":
        store.session(name).add_user_message([f"Use {SECRET}", PDF])
        store.session(f"child-{name}", parent=name).add_user_message(SECRET)
    command("redact", "--all", SECRET, "--store", target)
    assert (len(rewrites), traces(tmp_path)) == (1, [])
    assert len(command("delete", "a", "b", "--store", target).split()) == 4 and len(rewrites) == 2
    assert len(store.expire(timedelta(0))) == 2 and len(rewrites) == 3
    assert store.expire(timedelta(0)) == [] and len(rewrites) == 3


@pytest.mark.parametrize("later", ["expire", "delete", "redact"])
def test_a_delete_without_a_scrub_leaves_its_bytes_for_the_next(target, tmp_path, store, rewrites, later):
    plant(store)
    store.session("other").add_user_message("Hello")
    store.delete("s", scrub=False)
    assert rewrites == [] and traces(tmp_path) and store.search(SECRET) == []
    with pytest.raises(NotFound):
        store.session("s", create=False)
    with turnkeep.open(target) as other:
        if later == "expire":
            assert other.expire(timedelta(days=1)) == []
        else:
            other.delete("other") if later == "delete" else other.session("other").redact("Hello")
    assert (len(rewrites), traces(tmp_path)) == (1, [])


def test_a_reader_that_keeps_the_old_bytes_alive_is_reported(tmp_path, store, rewrites):
    plant(store)
    with contextlib.closing(sqlite3.connect(tmp_path / "store.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM turnkeep_sessions").fetchall()
        with pytest.raises(StoreUnavailable, match=r"keeps a transaction open.*repeat the call"):
            store.delete("s")
    with pytest.raises(NotFound):
        store.delete("s")
    assert (len(rewrites), traces(tmp_path)) == (2, [])
