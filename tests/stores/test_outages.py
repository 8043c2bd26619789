"""Real failures: kill -9, a full or read-only disk, and a server that restarts."""

import contextlib
import os
import random
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import turnkeep
from tests import internals, postgres
from tests.conftest import DURABLE
from tests.stores import kills
from tests.stores.disks import small_disk
from tests.stores.support import files_under, fill, fingerprint, in_another_process, reopened, sql, texts
from tests.support import assert_valid
from turnkeep import StoreUnavailable

pytestmark = pytest.mark.slow


def test_killed_writers_lose_nothing(target):
    counts = in_another_process(lambda: kills.run(target, 30, seed=1))
    assert counts["kills"] == 30 and counts["stored"] + counts["absent"] > 0


def test_the_harness_notices_a_lost_change(tmp_path, monkeypatch):
    def forgetful(*arguments, kill=kills.kill_a_writer):
        acknowledged, under_way = kill(*arguments)
        return [*acknowledged, ("user", "never stored", 1)], under_way

    monkeypatch.setattr(kills, "kill_a_writer", forgetful)
    with pytest.raises(AssertionError, match="lost or half made"):
        kills.run(str(tmp_path), 1)


@contextlib.contextmanager
def store_on(disk, kind, request):
    if kind != "postgres":
        yield f"{disk.path}/store" if kind == "files" else f"sqlite:///{disk.path}/agent.db"
        return
    # The tables alone are on the small disk. A server whose own log cannot grow stops, as in a restart.
    cluster = request.getfixturevalue("cluster")
    (space := disk.path / "tables").mkdir()
    postgres.hand_over(space)
    sql(cluster.url(), f"CREATE TABLESPACE small LOCATION '{space}'")
    sql(cluster.url(), "CREATE DATABASE cramped TABLESPACE small")
    try:
        yield cluster.url("cramped")
    finally:
        sql(cluster.url(), "DROP DATABASE cramped WITH (FORCE)")
        sql(cluster.url(), "DROP TABLESPACE small")


def bulk(seed):
    """Text that no database can compress to fit."""
    return random.Random(seed).randbytes(10_000).hex()


@pytest.mark.parametrize("kind", DURABLE)
def test_a_full_disk_refuses_a_change_whole_and_the_handle_goes_on(kind, request):
    with small_disk(16) as disk, store_on(disk, kind, request) as target, turnkeep.open(target) as store:
        session, model, refused = fill(store.session("s")), fill(turnkeep.Session()), set()
        for spare in range(0, 100_000, 12_288):
            changes = {
                "add": lambda one, n=spare: one.add_user_message(bulk(n)),
                "undo": lambda one: one.undo_last(),
                "replace": lambda one, n=spare: one.replace([bulk(n + 1), bulk(n + 2)]),
                "settings": lambda one, n=spare: one.configure(system_prompt=bulk(n + 3)),
            }
            for name, change in changes.items():
                disk.fill(spare)
                try:
                    change(session)
                except StoreUnavailable as error:
                    assert "space" in str(error) and (kind == "postgres" or str(disk.path) in str(error))
                    refused.add(name)
                else:
                    change(model)
                assert fingerprint(session) == fingerprint(store.session("s")) == fingerprint(model)
                disk.free()
        assert refused >= {"add", "replace", "settings"} and len(model.branches()) > 1
        disk.fill()
        assert [hit.message_id for hit in store.search("forty")] == ["msg_0002"]
        with pytest.raises(StoreUnavailable):
            store.session("new", system_prompt=bulk(-1) * 9)
        assert [info.id for info in store.sessions()] == ["s"]
        disk.free()
        for handle in (session, model):
            handle.add_user_message("There is room again.")
        assert reopened(target) == fingerprint(model)
        assert internals.verify(store, "s", False) == []
        assert_valid(session)


TROUBLES = {"full": "No space left|disk is full", "read-only": "Read-only file system|is read-only"}


@contextlib.contextmanager
def troubled(disk, trouble):
    disk.fill() if trouble == "full" else disk.remount("ro")
    yield
    disk.free() if trouble == "full" else disk.remount("rw")


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_folder_that_cannot_be_written_is_still_read(trouble):
    with small_disk(1) as disk:
        store = turnkeep.open(root := disk.path / "store")
        before, stored = fingerprint(fill(store.session("s", title="Parts"))), files_under(root)
        with troubled(disk, trouble):
            session = store.session("s", title="Parts")
            assert [hit.message_id for hit in store.search("forty")] == ["msg_0002"]
            assert internals.verify(store, "s", False) == []
            for write in (
                lambda: fill(session),
                lambda: session.redact("forty"),
                lambda: store.session("new"),
            ):
                with pytest.raises(StoreUnavailable, match=f"{root}.*({TROUBLES[trouble]})"):
                    write()
            assert (fingerprint(session), files_under(root)) == (before, stored)
        session.add_user_message("more")
        assert texts(store.session("s"))[-1] == "more"


@pytest.mark.parametrize("trouble", TROUBLES)
def test_sqlite_names_what_keeps_it_from_opening(trouble):
    with small_disk(1) as disk:
        with turnkeep.open(target := f"sqlite:///{disk.path}/agent.db") as store:
            before = fingerprint(fill(store.session("s")))
        with (
            troubled(disk, trouble),
            pytest.raises(StoreUnavailable, match=f"agent.db.*({TROUBLES[trouble]})"),
        ):
            turnkeep.open(target)
        assert reopened(target) == before


def test_a_folder_without_permission_is_named_and_hides_no_other():
    def as_an_ordinary_user():
        if account := postgres.unprivileged():
            os.setuid(account["user"])
        with tempfile.TemporaryDirectory() as root:
            store = turnkeep.open(root)
            before = fingerprint(fill(store.session("frozen")))
            store.session("closed")
            os.chmod(f"{root}/frozen", 0o500)
            os.chmod(f"{root}/closed", 0)
            session = store.session("frozen")
            for use in (session.undo_last, lambda: fill(session), lambda: store.session("closed")):
                with pytest.raises(StoreUnavailable, match=f"{root}/.*Permission denied"):
                    use()
            assert fingerprint(session) == fingerprint(store.session("frozen")) == before
            assert {info.id: bool(info.problem) for info in store.sessions()} == {
                "frozen": False,
                "closed": True,
            }

    # What is imported late may be in a folder that only this user can read.
    fill(turnkeep.Session())
    in_another_process(as_an_ordinary_user)


def test_deleting_from_a_full_folder_makes_room():
    with small_disk(1) as disk:
        store = turnkeep.open(disk.path / "store")
        fill(store.session("old"))
        disk.fill()
        store.delete("old")
        store.session("new").add_user_message("Hi")
        assert [info.id for info in store.sessions()] == ["new"]


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_writers_carry_on_through_a_restart_of_postgresql(cluster, mode):
    """Each retries with its message id, since a commit may stand although its answer never came."""
    url = cluster.url().replace("turnkeep@", "turnkeep:hunter2@")
    stop, acknowledged, errors = threading.Event(), {index: [] for index in range(3)}, []

    def write(session, index):
        while not stop.is_set():
            name = f"{index}-{len(acknowledged[index])}"
            try:
                acknowledged[index].append(session.add_user_message(name, message_id=name).id)
            except StoreUnavailable as error:
                errors.append(str(error))

    def wait_until(condition):
        while not condition():
            assert not any(writer.done() for writer in writers), [
                one.result(0) for one in writers if one.done()
            ]
            time.sleep(0.01)

    def wait_for_progress():
        goals = [len(names) + 10 for names in acknowledged.values()]
        wait_until(lambda: all(len(acknowledged[index]) >= goal for index, goal in enumerate(goals)))

    with turnkeep.open(url) as store, ThreadPoolExecutor(3) as pool:
        idle = store.session(mode)
        writers = [pool.submit(write, store.session(mode), index) for index in acknowledged]
        try:
            wait_for_progress()
            cluster.stop(mode)
            try:
                wait_until(lambda: errors)
                with pytest.raises(StoreUnavailable):
                    len(idle)
            finally:
                cluster.start()
            wait_for_progress()
        finally:
            stop.set()
        for writer in writers:
            writer.result()
        for index, names in acknowledged.items():
            assert [text for text in texts(idle) if text.startswith(f"{index}-")] == names
        assert reopened(url, mode) == fingerprint(idle)
    assert "hunter2" not in "".join(errors)


def test_a_restart_between_calls_goes_unnoticed(cluster):
    with turnkeep.open(cluster.url()) as store:
        session = fill(store.session("idle"))
        cluster.stop("fast")
        cluster.start()
        assert session.add_user_message("Still there?").id == "msg_0007"
