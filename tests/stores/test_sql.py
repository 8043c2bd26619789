"""SQLite and PostgreSQL: their schema, plain SQL, a transaction pooler, and a server that is not there."""

import functools
import socket
import sqlite3
import traceback
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import quote

import pytest

import turnkeep
from tests import internals, postgres
from tests.compatibility.frozen import RELEASE
from tests.conftest import target_of
from tests.stores.support import fill, fingerprint, in_another_process, in_processes, reopened, sql, texts
from turnkeep import Damaged, InvalidInput, StoreUnavailable
from turnkeep._api.store import catalogue_of
from turnkeep._stores.postgres.backend import PostgresBackend
from turnkeep._stores.postgres.link import Link
from turnkeep._stores.sqlite.backend import SqliteBackend

PASSWORD = "hunter2-Zebra"


@pytest.fixture(params=["sqlite", "postgres"])
def target(request, tmp_path):
    return target_of(request.param, request, tmp_path)


@pytest.fixture
def backend(target):
    return SqliteBackend if target.startswith("sqlite") else PostgresBackend


def applied(target):
    return [name for (name,) in sql(target, "SELECT name FROM turnkeep_migrations ORDER BY name")]


def test_both_databases_have_the_same_numbered_migrations():
    names = list(SqliteBackend.migrations)
    assert names == list(PostgresBackend.migrations)
    assert [name[:5] for name in names] == [f"{number:04d}_" for number in range(1, len(names) + 1)]


def test_eight_processes_start_at_once_on_an_empty_database(target, backend):
    def start(index, barrier):
        with turnkeep.open(target) as store:
            store.session("s").add_user_message(str(index))

    in_processes(8, start)
    assert applied(target) == list(backend.migrations)
    assert sorted(message[2] for message in reopened(target)["messages"]) == list("01234567")


def test_an_older_schema_is_upgraded_once_and_keeps_its_sessions(target, backend):
    RELEASE.restore("sqlite" if backend is SqliteBackend else "postgres", target)
    assert applied(target) == ["0001_sessions_and_messages", "0002_search"]
    # PostgreSQL gives a row a new address whenever it is written.
    rows = f"SELECT {'rowid' if backend is SqliteBackend else 'ctid'}, * FROM turnkeep_messages ORDER BY key"
    before = sql(target, rows)

    def start(index, barrier):
        with turnkeep.open(target) as store:
            return sorted(info.id for info in store.sessions())

    assert in_processes(6, start) == [sorted(RELEASE.expected("sessions"))] * 6
    assert (applied(target), sql(target, rows)) == (list(backend.migrations), before)


def test_a_migration_that_fails_leaves_nothing_behind(target, backend, monkeypatch):
    turnkeep.open(target).close()
    known, good = backend.migrations, "CREATE TABLE turnkeep_later (n INTEGER)"
    monkeypatch.setattr(backend, "migrations", known | {"9999_later": (good, "SELECT no_such_column")})
    with pytest.raises(StoreUnavailable, match="no_such_column"):
        turnkeep.open(target)
    assert applied(target) == list(known)
    monkeypatch.setattr(backend, "migrations", known | {"9999_later": (good,)})
    turnkeep.open(target).close()
    assert applied(target) == [*known, "9999_later"]


def test_a_newer_schema_is_refused_by_name(target):
    turnkeep.open(target).close()
    sql(target, "INSERT INTO turnkeep_migrations VALUES ('9999_holograms')")
    with pytest.raises(StoreUnavailable, match=r"9999_holograms.*upgrade"):
        turnkeep.open(target)


def test_a_newer_session_is_refused_by_name(target):
    with turnkeep.open(target) as store:
        store.session("s")
        sql(target, """UPDATE turnkeep_headers SET data = '{"turnkeep": {"version": 3}}'""")
        with pytest.raises(StoreUnavailable, match=r"'s'.*format version 3"):
            store.session("s")
        assert "format version 3" in store.sessions()[0].problem


def test_messages_can_be_queried_with_plain_sql_beside_an_applications_tables(target):
    sql(target, "CREATE TABLE messages (note TEXT)")
    with turnkeep.open(target) as store:
        fill(store.session("s", title="Parts", owner="ann")).add_user_message("nul \x00 and half \ud800")
        assert texts(store.session("s"))[-1] == "nul \x00 and half \ud800"
    text = "json_extract(data, '$.parts[0].text')" if "sqlite" in target else "data #>> '{parts,0,text}'"
    found = sql(
        target,
        f"SELECT m.id, role, {text} FROM turnkeep_messages m JOIN turnkeep_sessions s ON s.key = m.session "
        "WHERE s.id = 's' AND title = 'Parts' AND owner = 'ann' AND current ORDER BY number",
    )
    assert found[:2] == [("msg_0001", "user", "How many bolts?"), ("msg_0002", "assistant", "Looking.")]
    assert len(found) == 5 and found[-1][2].startswith("nul ")


def test_catching_up_reads_only_new_rows(target, monkeypatch):
    with turnkeep.open(target) as store, turnkeep.open(target) as other:
        watcher, counts = fill(store.session("s")), []
        other.session("s").add_user_message("new")
        read = watcher._engine.log.read
        monkeypatch.setattr(watcher._engine.log, "read", lambda *at: counts.append(read(*at)) or counts[-1])
        assert texts(watcher)[-1] == texts(watcher)[-1] == "new"
        assert [len(changes.rows) for changes in counts] == [1, 0]


def test_a_closed_store_says_so(target):
    with turnkeep.open(target) as store:
        session = store.session("s")
    store.close()
    with pytest.raises(StoreUnavailable, match="closed"):
        session.add_user_message("late")


def test_sqlite_uses_its_write_ahead_log(tmp_path):
    turnkeep.open(target := f"sqlite:///{tmp_path}/agent.db").close()
    assert sql(target, "PRAGMA journal_mode") == [("wal",)]


def test_too_old_a_sqlite_is_named_before_any_file_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(StoreUnavailable, match=r"version 3\.34\.1.*needs 3\.35"):
        turnkeep.open(f"sqlite:///{tmp_path}/agent.db")
    assert list(tmp_path.iterdir()) == []


def test_a_sqlite_without_fts5_is_named_before_any_file_is_made(tmp_path, monkeypatch):
    class Lacking(sqlite3.Connection):
        def execute(self, statement, *parameters):
            return super().execute(statement.replace("fts5", "no_such_module"), *parameters)

    monkeypatch.setattr(sqlite3, "connect", functools.partial(sqlite3.connect, factory=Lacking))
    with pytest.raises(StoreUnavailable, match="built without FTS5"):
        turnkeep.open(f"sqlite:///{tmp_path}/agent.db")
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (path := tmp_path / "notes.db").write_text("Dear diary, " * 100)
    with pytest.raises(Damaged, match=r"notes\.db"):
        turnkeep.open(f"sqlite:///{path}")
    assert path.read_text() == "Dear diary, " * 100


def test_a_stricter_default_isolation_loses_no_append(postgres_url):
    url = f"{postgres_url}%20-cdefault_transaction_isolation%3Dserializable"
    with turnkeep.open(url) as store, ThreadPoolExecutor(4) as pool:
        handles = [store.session("s") for _ in range(4)]
        list(pool.map(lambda one: [one.add_user_message("Hi") for _ in range(15)], handles))
        assert len(store.session("s")) == 60


def test_a_read_only_server_can_be_read_and_searched(postgres_url):
    with turnkeep.open(postgres_url) as store:
        before = fingerprint(fill(store.session("s", title="Parts")))
    with turnkeep.open(f"{postgres_url}%20-cdefault_transaction_read_only%3Don") as replica:
        session = replica.session("s", title="Parts")
        assert [hit.message_id for hit in replica.search("forty")] == ["msg_0002"]
        with pytest.raises(StoreUnavailable, match="takes writes"):
            session.add_user_message("more")
        assert fingerprint(session) == before


def test_everything_works_behind_a_transaction_pooler(cluster):
    if postgres.find_pgbouncer() is None:
        pytest.skip("A TRANSACTION POOLER IS NOT TESTED: install pgbouncer")
    cluster.new_database("pooled")
    with cluster.pooled("pooled") as url:

        def write(index, barrier):
            with turnkeep.open(url) as store:
                session = store.session("shared")
                return [session.add_user_message(f"{index} {count}").id for count in range(15)]

        ids = sorted(one for added in in_processes(6, write) for one in added)
        with turnkeep.open(url, sync=False) as store:
            assert [message.id for message in store.session("shared").messages] == ids and len(ids) == 90
            session = fill(store.session("s"))
            assert in_another_process(lambda: reopened(url)) == fingerprint(fill(turnkeep.Session()))
            assert (len(store.search("forty")), session.redact("forty"), store.search("forty")) == (1, 1, [])
            assert internals.verify(store, "s", True) == []
            assert sorted(store.expire(timedelta(0))) == ["s", "shared"]


def all_that_is_shown(error):
    return "".join(traceback.format_exception(error)) + repr(error)


@pytest.mark.parametrize("server", ["closed port", "empty folder", "silent port"])
def test_an_unreachable_server_is_reported_without_its_password(server, tmp_path, caplog):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{reserved.getsockname()[1]}"
        url = f"postgresql://ann:{PASSWORD}@{place}/agents"
        if server == "empty folder":
            place = str(tmp_path)
            url = f"postgresql://ann@/agents?host={quote(place)}&password={PASSWORD}"
        elif server == "silent port":
            reserved.listen()
        with pytest.raises(StoreUnavailable, match="server is up") as caught:
            turnkeep.open(url, timeout=0.3)
    assert place in str(caught.value) and "agents" in str(caught.value)
    assert "hunter2" not in all_that_is_shown(caught.value) + caplog.text


@pytest.mark.parametrize(
    "password",
    ["hunter2@127.0.0.1", "hunter2/x", "x/hunter2", "1/hunter2", "hunter2%zz", "x?hunter2", "1?hunter2=x"],
)
def test_a_password_that_was_not_escaped_is_not_shown(password):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"postgresql://localhost:{password}@127.0.0.1:{reserved.getsockname()[1]}/agents"
        with pytest.raises((InvalidInput, StoreUnavailable)) as caught:
            turnkeep.open(url)
    assert "hunter2" not in all_that_is_shown(caught.value)


def test_a_refusal_by_the_server_is_reported_without_the_password(cluster):
    url = cluster.url("absent").replace("turnkeep@", f"turnkeep:{PASSWORD}@")
    with pytest.raises(StoreUnavailable, match='"absent" does not exist') as caught:
        turnkeep.open(url)
    assert "hunter2" not in all_that_is_shown(caught.value)


def test_a_session_that_the_servers_statistics_have_not_seen_is_read_by_number(postgres_url, monkeypatch):
    statements, run = [], Link.run
    with turnkeep.open(postgres_url, sync=False) as store:
        for name in ("analysed", "new"):
            sql(postgres_url, "ANALYZE turnkeep_messages")
            store.session(name).replace(["Hello."] * 1500)
        with monkeypatch.context() as patch:
            patch.setattr(Link, "run", lambda link, *given: statements.append(given) or run(link, *given))
            assert len(store.session("new").recent_messages(60)) == 60
    reads = [(text, values) for text, values in statements if "FROM turnkeep_messages" in text]
    plans = str([sql(postgres_url, f"EXPLAIN ANALYZE {text}", *values) for text, values in reads])
    assert len(reads) > 1 and "Rows Removed" not in plans


def test_sqlite_takes_no_more_steps_to_open_or_catch_up_on_a_long_session(tmp_path):
    def steps_for(length):
        with turnkeep.open(f"sqlite:///{tmp_path / f'{length}.db'}", sync=False) as store:
            (writer := store.session("s")).replace([{"role": "user", "content": "Hi."}] * length)
            steps = []
            catalogue_of(store)._backend._connection._open.set_progress_handler(lambda: steps.append(1), 1)
            reader = store.session("s")
            writer.add_user_message("More.")
            assert len(reader) == length + 1
            return len(steps)

    assert 0 < steps_for(1000) < 1.5 * steps_for(100)
