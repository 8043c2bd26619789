"""A fault at every single step of every kind of change. Random kills only hit most of them."""

import contextlib
import errno
import itertools
import os
import shutil
from datetime import timedelta

import pytest

import turnkeep
from tests import internals
from tests.conftest import target_of
from tests.stores.support import abandon_a_stream, files_under, fill, fingerprint
from tests.support import DATA, assert_valid
from turnkeep import NotFound, StoreUnavailable
from turnkeep._stores.files import disk
from turnkeep._stores.postgres.link import Link
from turnkeep._stores.sqlite.connection import Connection

CHANGES = {
    "add": lambda store, session: session.add_user_message("More?"),
    "result": lambda store, session: session.add_tool_result(session.pending_tool_calls[0].id, None, "nine"),
    "undo": lambda store, session: session.undo_last(),
    "switch": lambda store, session: session.switch(session.messages[0].id),
    "replace": lambda store, session: session.replace([{"role": "system", "content": "New."}, "one", "two"]),
    "settings": lambda store, session: session.configure(title="Renamed"),
    "redact": lambda store, session: session.redact("the"),
    "fork": lambda store, session: session.fork("fork"),
    "delete": lambda store, session: store.delete("s"),
}
SYSTEM_CALLS = ("write", "replace", "rename", "unlink", "rmdir", "mkdir", "ftruncate", "truncate")


class Faults:
    """Counts steps, and calls `strike` in place of the chosen one."""

    def __init__(self, step, strike):
        self.left, self.strike = step, strike

    @property
    def struck(self):
        return self.left < 0

    def before(self, function):
        def step(*arguments, **options):
            self.left -= 1
            if self.left == -1:
                if function.__name__ == "write":
                    function(arguments[0], arguments[1][: len(arguments[1]) // 2])
                self.strike()
            return function(*arguments, **options)

        return step

    def in_files(self, patch):
        for name in SYSTEM_CALLS:
            patch.setattr(os, name, self.before(getattr(os, name)))
        # What a flush does shows only in a power cut, but it too can fail.
        patch.setattr(disk, "flush", self.before(lambda descriptor: None))


def state_of(store):
    return {info.id: (info.length, fingerprint(store.session(info.id))) for info in store.sessions()}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Stores to start from. In one a recorder has died, so that the next change also settles its stream."""
    root = tmp_path_factory.mktemp("folders")
    for name in ("ours", "streamed"):
        fill(turnkeep.open(root / name).session("s"))
    abandon_a_stream(str(root / "streamed"), "In the ", "end")
    shutil.copytree(DATA / "brute/running-tool", root / "ruby/s")
    return root


def die():
    os._exit(9)


def fail():
    raise OSError(errno.EIO, os.strerror(errno.EIO))


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("strike", [die, fail, interrupt])
@pytest.mark.parametrize(
    ("start", "name"),
    [("ours", name) for name in CHANGES]
    + [("streamed", name) for name in ("add", "undo", "redact")]
    + [("ruby", name) for name in ("add", "result", "replace")],
)
def test_a_change_to_a_folder_is_whole_or_absent(folders, tmp_path, monkeypatch, start, name, strike):
    def prepared(place):
        store = turnkeep.open(shutil.copytree(folders / start, tmp_path / place))
        return store, store.session("s")

    monkeypatch.setattr(disk, "flush", lambda descriptor: None)
    store, session = prepared("unharmed")
    before, _, after = state_of(store), CHANGES[name](store, session), state_of(store)
    outcomes = []
    for step in itertools.count():
        (store, session), faults = prepared(str(step)), Faults(step, strike)
        if strike is not die:
            with monkeypatch.context() as patch, contextlib.suppress(StoreUnavailable, KeyboardInterrupt):
                faults.in_files(patch)
                CHANGES[name](store, session)
            struck = faults.struck
        elif (pid := os.fork()) == 0:
            try:
                faults.in_files(monkeypatch)
                CHANGES[name](store, session)
            finally:
                os._exit(0)
        else:
            struck = os.waitpid(pid, 0)[1] != 0
        if not struck:
            assert state_of(store) == after
            break
        outcomes.append(assert_whole_or_absent(store, session, before, after))
    assert "absent" in outcomes and outcomes == sorted(outcomes)


def assert_whole_or_absent(store, session, before, after):
    """Also that the handle agrees with the store, and still works."""
    found = state_of(store)
    assert found in (before, after)
    if "s" in found:
        assert fingerprint(session) == found["s"][1]
        session.add_user_message("Still there?")
        assert fingerprint(store.session("s")) == fingerprint(session)
        assert all(internals.verify(store, name, False) == [] for name in found)
    return "whole" if found == after else "absent"


@pytest.mark.parametrize("name", ["add", "replace", "redact", "fork", "delete"])
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_change_to_a_database_is_whole_or_absent(kind, name, request, tmp_path, monkeypatch):
    def refuse():
        raise StoreUnavailable("the statement failed")

    model = turnkeep.open("memory:")
    fill(model.session("s"))
    before, _, after = state_of(model), CHANGES[name](model, model.session("s")), state_of(model)
    holder = Connection if kind == "sqlite" else Link
    outcomes = []
    with turnkeep.open(target_of(kind, request, tmp_path), sync=False) as store:
        for step in itertools.count():
            store.expire(timedelta(0))
            session, faults = fill(store.session("s")), Faults(step, refuse)
            with monkeypatch.context() as patch, contextlib.suppress(StoreUnavailable):
                patch.setattr(holder, "run", faults.before(holder.run))
                CHANGES[name](store, session)
            if not faults.struck:
                assert state_of(store) == after
                break
            outcomes.append(assert_whole_or_absent(store, session, before, after))
    assert "absent" in outcomes and outcomes == sorted(outcomes)


@pytest.mark.parametrize("name", ["redact", "delete"])
def test_repeating_an_erasure_that_was_killed_leaves_no_trace(folders, tmp_path, monkeypatch, name):
    def erase(store):
        with contextlib.suppress(NotFound):
            store.session("s", create=False).redact("bolts") if name == "redact" else store.delete("s")

    for step in itertools.count():
        store = turnkeep.open(root := shutil.copytree(folders / "streamed", tmp_path / str(step)), sync=False)
        if (pid := os.fork()) == 0:
            try:
                Faults(step, die).in_files(monkeypatch)
                erase(store)
            finally:
                os._exit(0)
        struck = os.waitpid(pid, 0)[1] != 0
        erase(store)
        assert [path for path, data in files_under(root).items() if b"bolts" in data] == []
        if not struck:
            break
    assert step > 3


def test_a_chunk_that_was_written_but_never_committed_is_absent_for_all(folders, tmp_path):
    store = turnkeep.open(shutil.copytree(folders / "streamed", tmp_path / "store"))
    watcher, stream = store.session("s"), tmp_path / "store/s/stream_0007.jsonl"
    stream.write_text(
        stream.read_text() + stream.read_text().splitlines(True)[-1].replace('"end"', '"hunter2"')
    )
    assert store.session("s").messages[-1].text == watcher.messages[-1].text == "In the end"
    watcher.redact("hunter2")
    assert "hunter2" not in stream.read_text()


def test_a_repair_that_was_killed_is_finished_by_the_next(folders, tmp_path, monkeypatch):
    for step in itertools.count():
        store = turnkeep.open(root := shutil.copytree(folders / "ours", tmp_path / str(step)), sync=False)
        for name in ("msg_0002.json", "session.meta.json", "journal.jsonl"):
            (root / "s" / name).write_text(f"torn {name}\n")
        if (pid := os.fork()) == 0:
            try:
                Faults(step, die).in_files(monkeypatch)
                internals.verify(store, "s", True)
            finally:
                os._exit(0)
        struck = os.waitpid(pid, 0)[1] != 0
        internals.verify(store, "s", True)
        session = store.session("s")
        assert [message.id for message in session.messages] == ["msg_0001", "msg_0005", "msg_0006"]
        assert len({data for data in files_under(root / "s/damaged").values() if data[:4] == b"torn"}) == 3
        assert_valid(session)
        if not struck:
            break
    assert step > 3
