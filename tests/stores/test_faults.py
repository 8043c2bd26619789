"""A fault at every single step of every kind of change. Random kills only hit most of them."""

import contextlib
import errno
import functools
import itertools
import os
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

import turnkeep
from tests import internals
from tests.conftest import DURABLE, target_of
from tests.stores.changes import apply, large_file, turns
from tests.stores.old_stores import format_of, long_folder, released_beside, schema_of
from tests.stores.support import (
    abandon_a_stream,
    files_under,
    fill,
    fingerprint,
    is_sql,
    sql,
    state_of,
    texts,
)
from tests.stores.volatile_disk import image_of, lay_out
from tests.support import DATA, assert_valid
from turnkeep import Damaged, NotFound, StoreUnavailable
from turnkeep._stores import disk
from turnkeep._stores.contract import NEWEST
from turnkeep._stores.postgres.link import Link
from turnkeep._stores.sqlite.connection import Connection

pytestmark = pytest.mark.slow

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
MORE_CHANGES = {
    "attachment": lambda store, session: session.add_user_message(["See.", large_file(0)]),
    "child": lambda store, session: store.session("child", parent="s"),
    "redact an id": lambda store, session: session.redact("call_1"),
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


def about_to_settle(session):
    fill(session).replace([*session.messages, *turns("more", NEWEST - 6)])


def settled(session):
    about_to_settle(session)
    session.add_user_message("One more.")


def with_many_calls(session):
    apply(session, "calls", "many", 1)


def amended(session):
    with_many_calls(session)
    session.start_tool(session.pending_tool_calls[-1].id)


STARTS = {
    "ours": fill,
    "about to settle": about_to_settle,
    "settled": settled,
    "many calls": with_many_calls,
    "amended": amended,
}
# Between them, each thing that a commit can hold besides records and a header.
FURTHER_COMMITS = [
    ("ours", "attachment"),
    ("ours", "child"),
    ("about to settle", "add"),
    ("settled", "redact an id"),
    ("many calls", "result"),
    ("amended", "add"),
]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Stores to start from. In one a recorder has died, so that the next change also settles its stream."""
    root = tmp_path_factory.mktemp("folders")
    for name, prepare in (STARTS | {"streamed": fill}).items():
        prepare(turnkeep.open(root / name, sync=False).session("s"))
    long_folder(root / "format 1/s", NEWEST + 2)
    abandon_a_stream(str(root / "streamed"), "In the ", "end")
    shutil.copytree(DATA / "brute/running-tool", root / "ruby/s")
    return root


def die():
    os._exit(9)


def fail():
    raise OSError(errno.EIO, os.strerror(errno.EIO))


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("start", "name", "strike"),
    [
        (*commit, strike)
        for commit in [("ours", name) for name in CHANGES]
        + [("streamed", name) for name in ("add", "undo", "redact")]
        + [("ruby", name) for name in ("add", "result", "replace")]
        for strike in (die, fail, interrupt)
    ]
    + [(*commit, strike) for commit in [*FURTHER_COMMITS, ("format 1", "add")] for strike in (die, fail)],
)
def test_a_change_to_a_folder_is_whole_or_absent(folders, tmp_path, monkeypatch, start, name, strike):
    def prepared():
        lay_out(image, tmp_path)
        store = turnkeep.open(tmp_path)
        return store, store.session("s")

    monkeypatch.setattr(disk, "flush", lambda descriptor: None)
    change, image = (CHANGES | MORE_CHANGES)[name], image_of(folders / start)
    store, session = prepared()
    before, _, after = state_of(store), change(store, session), state_of(store)
    outcomes = []
    for step in itertools.count():
        (store, session), faults = prepared(), Faults(step, strike)
        if strike is not die:
            with monkeypatch.context() as patch, contextlib.suppress(StoreUnavailable, KeyboardInterrupt):
                faults.in_files(patch)
                change(store, session)
            struck = faults.struck
        elif (pid := os.fork()) == 0:
            try:
                faults.in_files(monkeypatch)
                change(store, session)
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
        assert fingerprint(session) == found["s"]["whole"]
        assert internals.verify(store, "s", False) == []
        session.add_user_message("Still there?")
        assert fingerprint(store.session("s")) == fingerprint(session)
        assert all(internals.verify(store, name, False) == [] for name in found)
    return "whole" if found == after else "absent"


@contextlib.contextmanager
def failing_at(step, kind):
    """Has one statement or system call fail. The caller is not told."""

    def refuse():
        raise StoreUnavailable("the statement failed")

    faults, holder = (
        Faults(step, fail if kind == "files" else refuse),
        {"sqlite": Connection, "postgres": Link},
    )
    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(StoreUnavailable):
        if kind == "files":
            faults.in_files(patch)
        else:
            patch.setattr(holder[kind], "run", faults.before(holder[kind].run))
        yield faults


@pytest.mark.parametrize("name", ["add", "replace", "redact", "fork", "delete"])
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_change_to_a_database_is_whole_or_absent(kind, name, request, tmp_path):
    model = turnkeep.open("memory:")
    fill(model.session("s"))
    before, _, after = state_of(model), CHANGES[name](model, model.session("s")), state_of(model)
    outcomes = []
    with turnkeep.open(target_of(kind, request, tmp_path), sync=False) as store:
        for step in itertools.count():
            store.expire(timedelta(0))
            session = fill(store.session("s"))
            with failing_at(step, kind) as faults:
                CHANGES[name](store, session)
            if not faults.struck:
                assert state_of(store) == after
                break
            outcomes.append(assert_whole_or_absent(store, session, before, after))
    assert "absent" in outcomes and outcomes == sorted(outcomes)


def assert_absent_until_whole(kind, change, state):
    """A transaction that fails leaves nothing, so each step can be tried on what the one before has left."""
    before = state()
    for step in itertools.count():
        with failing_at(step, kind) as faults:
            change()
        if (found := state()) != before:
            break
        assert faults.struck, "the change does nothing"
    assert step > 1
    return found


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_all_that_a_commit_holds_is_in_one_transaction(kind, request, tmp_path):
    with turnkeep.open(target_of(kind, request, tmp_path), sync=False) as store:
        for start, name in FURTHER_COMMITS:
            store.expire(timedelta(0))
            model, change = turnkeep.open("memory:"), (CHANGES | MORE_CHANGES)[name]
            for one in (model, store):
                STARTS[start](one.session("s"))
            change(model, model.session("s"))
            found = assert_absent_until_whole(
                kind,
                functools.partial(change, store, store.session("s")),
                lambda: (state_of(store), internals.verify(store, "s", False)),
            )
            assert found == (state_of(model), []), (start, name)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_upgrade_of_a_schema_and_then_of_a_session_is_whole_or_absent(kind, request, tmp_path):
    def state():
        return (
            format_of(old, "killed"),
            texts(store.session("killed")),
            internals.verify(store, "killed", False),
        )

    with released_beside(target_of(kind, request, tmp_path)) as old:
        found = assert_absent_until_whole(kind, lambda: turnkeep.open(old).close(), lambda: schema_of(old))
        with turnkeep.open(old, sync=False) as store:
            assert found == schema_of(old) and ("0003_format_version_2",) in found
            session, said = store.session("killed"), texts(store.session("killed"))
            found = assert_absent_until_whole(kind, lambda: session.add_user_message("More?"), state)
            assert found == (2, [*said, "More?"], [])


@pytest.mark.parametrize("kind", DURABLE)
def test_edits_are_accepted_all_at_once_or_not_at_all(kind, request, tmp_path):
    def edit(old, new):
        if is_sql(target):
            text = f"replace(CAST(data AS text), '{old}', '{new}')"
            sql(target, f"UPDATE turnkeep_messages SET data = {text}{'::json' * (kind == 'postgres')}")
        for path in () if is_sql(target) else Path(target).rglob("msg_*.json"):
            path.write_text(path.read_text().replace(old, new))

    outcomes = []
    with turnkeep.open(target := target_of(kind, request, tmp_path), sync=False) as store:
        fill(store.session("s")).add_user_message("Bin <0>, or shelf <0>?")
        store.session("s").add_assistant_message("Bin <0>.")
        for step in itertools.count():
            edit(f"<{step}>", f"<{step + 1}>")
            with failing_at(step, kind) as faults:
                internals.verify(store, "s", False, accept_edits=True)
            outcomes.append(len(internals.verify(store, "s", False)))
            if outcomes[-1]:
                with pytest.raises(Damaged, match="accept-edits"):
                    texts(store.session("s"))
                internals.verify(store, "s", False, accept_edits=True)
            assert texts(store.session("s"))[-1] == f"Bin <{step + 1}>."
            if not faults.struck:
                break
    assert set(outcomes) == {2, 0} and outcomes == sorted(outcomes, reverse=True)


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
