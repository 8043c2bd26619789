"""The file store: its layout, the Ruby original's folders, and damage."""

import errno
import json
import os
import random
import re
import shutil
import signal
import stat
import time
from types import SimpleNamespace

import pytest

import turnkeep
from tests import internals
from tests.compatibility.frozen import RELEASE
from tests.stores.old_stores import format_of, long_folder
from tests.stores.support import files_under, fill, fingerprint, in_processes, reopened, state_of, texts
from tests.support import DATA, assert_valid
from turnkeep import Damaged, InvalidInput, MessageStore, StoreUnavailable
from turnkeep._stores import disk
from turnkeep._stores.files import children, index
from turnkeep._stores.files.folder import Folder

RUBY_ORDER = {
    "3f2b8c1e-5a47-4d09-9b6e-0c1d2e3f4a5b": ["msg_0001", "msg_0002", "msg_0003"],
    "custom-ids-unicode": ["msg_zeta", "msg_alpha", "turn-2", "msg_0001"],
    "running-tool": ["msg_0001", "msg_0002"],
}


@pytest.fixture
def root(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def store(root):
    return turnkeep.open(root, sync=False)


@pytest.fixture
def ruby(root, store):
    shutil.copytree(DATA / "brute", root)
    return store


def test_the_top_of_a_folder_holds_the_current_branch_in_the_seeds_layout(root, store):
    session = fill(store.session("s", title="Parts", metadata={"shop": 1}))
    assert [str(path.relative_to(root / "s")) for path in files_under(root)] == [
        "branches/msg_0003.json",
        "branches/msg_0004.json",
        "journal.jsonl",
        "msg_0001.json",
        "msg_0002.json",
        "msg_0005.json",
        "msg_0006.json",
        "session.meta.json",
    ]
    stored = [json.loads(path.read_text()) for path in sorted(root.glob("s/msg_*.json"))]
    assert [(one["info"]["id"], one["parts"][0]["text"]) for one in stored] == [
        (message.id, message.text) for message in session.messages
    ]
    meta = json.loads((root / "s/session.meta.json").read_text())
    assert (meta["id"], meta["title"], meta["metadata"]) == ("s", "Parts", {"shop": 1})
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+00:00", meta["saved_at"])
    assert "bolts" not in (root / "s/journal.jsonl").read_text()


def test_the_default_store_is_in_the_home_folder_or_the_environment(scratch_home, root, monkeypatch):
    assert turnkeep.open().sessions() == [] == list(scratch_home.iterdir())
    turnkeep.open().session("a")
    monkeypatch.setenv("TURNKEEP_STORE", str(root))
    turnkeep.open().session("b")
    assert os.listdir(scratch_home / ".turnkeep/sessions") + os.listdir(root) == ["a", "b"]


@pytest.mark.parametrize(
    ("target", "advice"),
    [
        ("agent.db", '"sqlite:///agent.db"'),
        ("sqlite://agent.db", "sqlite:///relative.db"),
        ("sqlite:///:memory:", "memory:"),
        ("sqlite:///agent.db?mode=ro", "no options"),
        (":memory:", '"memory:"'),
        ("mysql://me:hunter2@127.0.0.1/db", "postgresql://"),
        ("host=127.0.0.1 password=hunter2", "postgresql://"),
        ("", "use a folder"),
        (7, "use a folder"),
    ],
)
def test_a_misspelt_target_is_refused_with_the_right_spelling(target, advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInput, match=re.escape(advice)) as caught:
        turnkeep.open(target)
    assert "hunter2" not in str(caught.value) and os.listdir() == []


@pytest.mark.parametrize("name", RUBY_ORDER)
def test_a_ruby_folder_opens_whole_and_in_order_and_reading_writes_nothing(root, ruby, name):
    def state():
        return files_under(root), [(path, path.stat().st_mtime_ns) for path in sorted(root.rglob("*"))]

    before = state()
    written = [json.loads((root / name / f"{one}.json").read_text()) for one in RUBY_ORDER[name]]
    assert MessageStore(name, root / name).messages == written
    assert_valid(ruby.session(name))
    title = json.loads((root / name / "session.meta.json").read_text())["title"]
    assert (title, len(written)) in [(info.title, info.length) for info in ruby.sessions() if info.id == name]
    assert ruby.search("nowhere") == internals.verify(ruby, name, True) == []
    assert state() == before


@pytest.mark.parametrize("name", RUBY_ORDER)
def test_a_ruby_folder_is_continued_in_place(root, ruby, name):
    (root / name / "context.json").write_text('{"messages": []}')
    before = {path: data for path, data in files_under(root).items() if path.name != "session.meta.json"}
    session, watcher = ruby.session(name), ruby.session(name)
    title, added = session.info.title, session.add_user_message("And now?")
    for handle in (session, watcher, ruby.session(name)):
        assert [message.id for message in handle.messages] == [*RUBY_ORDER[name], added.id]
        assert handle.info.title == title
    parts = [part.id for message in session.messages for part in message.parts]
    assert len(set(parts)) == len(parts) and added.id not in RUBY_ORDER[name]
    session.clear()
    assert len(ruby.session(name)) == 0
    ruby.session(name).redo()
    assert [message.id for message in watcher.messages] == [*RUBY_ORDER[name], added.id]
    assert before.items() <= files_under(root).items()
    assert internals.verify(ruby, name, False) == []


def test_a_call_that_ruby_left_running_can_be_answered(ruby):
    (due,) = ruby.session("running-tool").pending_tool_calls
    assert due.status == "running"
    ruby.session("running-tool").add_tool_result(due.id, due.name, "slept")
    assert ruby.session("running-tool").to_api_format()[-1]["content"][0]["content"] == "slept"


def test_several_processes_adopt_one_ruby_folder(root, ruby):
    name = "custom-ids-unicode"
    added = in_processes(4, lambda index, _: MessageStore(name, root / name).append_user(f"from {index}"))
    ids = [message.id for message in ruby.session(name).messages]
    assert ids == RUBY_ORDER[name] + sorted(added) and len(set(ids)) == 8


def test_a_message_that_ruby_adds_later_is_not_overwritten(root, store):
    session = store.session("s")
    session.add_user_message("ours")
    theirs = {"info": {"id": "msg_0002", "role": "user"}, "parts": [{"type": "text", "text": "theirs"}]}
    (root / "s/msg_0002.json").write_text(json.dumps(theirs))
    session.add_user_message("ours again")
    assert texts(session) == texts(store.session("s")) == ["ours", "theirs", "ours again"]


def test_keys_and_parts_of_other_programs_survive_a_rewrite(root, ruby):
    folder = root / "running-tool"
    message, meta = (
        json.loads((folder / name).read_text()) for name in ("msg_0002.json", "session.meta.json")
    )
    message["info"]["mood"] = "calm"
    message["parts"].append({"type": "hologram", "id": "prt_0009", "depth": [1, 2]})
    (folder / "msg_0002.json").write_text(json.dumps(message))
    (folder / "session.meta.json").write_text(json.dumps(meta | {"pinned": True}))
    ruby.session("running-tool", title="New").add_tool_result("call_001", "shell", "done")
    after = json.loads((folder / "msg_0002.json").read_text())
    assert (after["info"]["mood"], after["parts"][1]) == ("calm", message["parts"][1])
    assert json.loads((folder / "session.meta.json").read_text())["pinned"] is True


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_that_an_editor_saved_again_still_open(root, store, encoding):
    before = fingerprint(fill(store.session("s", title="Größe")))
    for path in root.rglob("*.json"):
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert reopened(root) == before


@pytest.mark.parametrize(
    "name", ["../out", "..", ".", "", "a/b", "a\\b", ".hidden", "a\x00", "\ud800", "é" * 101, 7]
)
def test_a_session_id_never_becomes_a_path(tmp_path, store, name):
    session = store.session("s")
    before = sorted(tmp_path.rglob("*"))
    for use in (store.session, store.delete, session.fork, lambda one: MessageStore(one, store=store)):
        with pytest.raises(InvalidInput, match="session id"):
            use(name)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("kind", ["files", "sqlite"])
def test_everything_is_private_to_the_user_whatever_the_umask(tmp_path, kind):
    umask, folder = os.umask(0), tmp_path / "new" / "store"
    try:
        with turnkeep.open(folder if kind == "files" else f"sqlite:///{folder}/agent.db") as store:
            fill(store.session("s"))
            if kind == "files":
                (folder / "s/msg_0001.json").write_text("{")
                internals.verify(store, "s", True)
            modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in tmp_path.rglob("*")}
    finally:
        os.umask(umask)
    assert modes == {(True, 0o700), (False, 0o600)}


@pytest.mark.parametrize("name", ["msg_0002.json", "branches/msg_0003.json", "session.meta.json"])
@pytest.mark.parametrize("tear", ["half", "empty", "zeros", "a list", "gone"])
def test_a_torn_file_is_named_and_never_overwritten(root, store, name, tear):
    fill(store.session("s"))
    data = (path := root / "s" / name).read_bytes()
    torn = {"half": data[: len(data) // 2], "empty": b"", "zeros": bytes(len(data)), "a list": b"[]"}
    path.unlink() if tear == "gone" else path.write_bytes(torn[tear])
    before = files_under(root)
    for use in (lambda: store.session("s", title="New"), lambda: MessageStore("s", store=store)):
        with pytest.raises(Damaged, match=f"{re.escape(str(path))}.*verify --repair") as caught:
            use()
        assert tear != "half" or re.search(r"line \d+ column \d+", str(caught.value))
    assert files_under(root) == before


@pytest.mark.parametrize("line", [1, 11])
def test_a_garbled_journal_is_named_with_its_line_and_never_overwritten(root, store, line):
    session = fill(store.session("s"))
    session.configure(title="Parts")
    whole, lines = fingerprint(session), (path := root / "s/journal.jsonl").read_bytes().splitlines(True)
    assert len(lines) == 11
    lines[line - 1] = b"\x00\xff" + lines[line - 1][9:]
    path.write_bytes(b"".join(lines))
    before = files_under(root)
    for use in (lambda: store.session("s"), lambda: session.add_user_message("more")):
        with pytest.raises(Damaged, match=f"journal.jsonl, line {line},"):
            use()
    assert files_under(root) == before
    assert internals.verify(store, "s", True)
    assert reopened(root) == fingerprint(session) == whole
    assert (root / "s/damaged/journal.jsonl.1").read_bytes() == b"".join(lines)


@pytest.mark.parametrize("keep", [0.3, 0.6, 0.99, None])
def test_the_messages_outlive_a_journal_that_is_cut_short_or_gone(root, store, keep):
    whole = fingerprint(fill(store.session("s")))
    data = (path := root / "s/journal.jsonl").read_bytes()
    path.unlink() if keep is None else path.write_bytes(data[: int(len(data) * keep)])
    assert reopened(root) == whole
    assert store.session("s").add_user_message("more").id == "msg_0007"
    assert internals.verify(store, "s", False) == []


@pytest.mark.parametrize("name", ["journal.jsonl", "session.meta.json"])
def test_a_newer_format_is_refused_by_name(root, store, name):
    fill(store.session("s"))
    (path := root / "s" / name).write_text(re.sub(r'("version": ?)2', r"\g<1>3", path.read_text()))
    before = files_under(root)
    for use in (lambda: store.session("s"), lambda: internals.verify(store, "s", True)):
        with pytest.raises(StoreUnavailable, match=f"{name} has format version 3.*upgrade"):
            use()
    assert files_under(root) == before


def test_other_things_in_the_store_are_left_alone(root, store):
    store.session("s")
    (root / "notes.txt").write_text("mine")
    (root / "project").mkdir()
    (root / "project/package.json").write_text("{}")
    assert [info.id for info in store.sessions()] == ["s"]
    for name in ("notes.txt", "project"):
        with pytest.raises(turnkeep.NotFound):
            store.delete(name)
    assert (root / "notes.txt").exists() and (root / "project/package.json").exists()


def test_a_session_that_is_deleted_while_it_is_listed_is_not_called_damaged(root, store, monkeypatch):
    store.session("s")
    read = disk.read_if_there

    def deleted_first(path):
        shutil.rmtree(root / "s", ignore_errors=True)
        return read(path)

    monkeypatch.setattr(disk, "read_if_there", deleted_first)
    assert store.sessions() == []


def test_appending_catching_up_and_listing_read_no_old_message(store, monkeypatch):
    writer, watcher = fill(store.session("s")), store.session("s")
    read, names = disk.read, []
    monkeypatch.setattr(disk, "read", lambda path: names.append(os.path.basename(path)) or read(path))
    store.sessions()
    monkeypatch.setattr(os, "listdir", None)
    writer.add_user_message("new")
    assert texts(watcher)[-1] == "new"
    assert names == ["session.meta.json", "msg_0007.json"]


@pytest.mark.parametrize("sync", [True, False])
def test_sync_flushes_a_message_before_it_is_in_place_and_its_folder_after(root, monkeypatch, sync):
    session, flushes = turnkeep.open(root, sync=sync).session("s"), []
    placed = root / "s/msg_0001.json"
    monkeypatch.setattr(disk, "flush", lambda file: flushes.append((os.fstat(file).st_ino, placed.exists())))
    session.add_user_message("Hello")
    assert flushes == [(placed.stat().st_ino, False), (placed.parent.stat().st_ino, True)] * sync


@pytest.fixture
def on_macos(monkeypatch):
    """The flushes that are asked for. Each `F_FULLFSYNC` fails with `refusal`, if that is set."""
    drive = SimpleNamespace(flushes=[], refusal=None)

    def full_flush(descriptor, command):
        drive.flushes.append(command)
        if drive.refusal:
            raise OSError(drive.refusal, os.strerror(drive.refusal))

    monkeypatch.setattr(disk, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(disk, "fcntl", SimpleNamespace(F_FULLFSYNC="full", fcntl=full_flush))
    monkeypatch.setattr(os, "fsync", lambda descriptor: drive.flushes.append("plain"))
    return drive


@pytest.mark.parametrize("refusal", [None, errno.ENOTSUP, errno.EINVAL, errno.ENOTTY])
def test_a_refused_full_flush_falls_back_to_a_plain_one(root, on_macos, refusal):
    on_macos.refusal = refusal
    session = turnkeep.open(root).session("s")
    on_macos.flushes.clear()
    session.add_user_message("Hello")
    assert on_macos.flushes == (["full", "plain"] if refusal else ["full"]) * 2


def test_a_full_flush_that_fails_is_not_taken_for_a_refusal(root, on_macos):
    session, on_macos.refusal = turnkeep.open(root).session("s"), errno.EIO
    with pytest.raises(StoreUnavailable, match="Input/output error"):
        session.add_user_message("Hello")
    assert "plain" not in on_macos.flushes and len(session) == 0


def test_reading_a_folder_of_format_1_writes_and_flushes_nothing(root, monkeypatch):
    def state():
        return files_under(root), [
            (path, path.stat().st_mtime_ns) for path in [root, *sorted(root.rglob("*"))]
        ]

    for name in ("branches", "calls", "compacted", "media", "repaired", "custom-ids-unicode"):
        shutil.copytree(RELEASE.folder / name, root / name)
    long_folder(root / "long", 50)
    monkeypatch.setattr(disk, "flush", None)
    before, store = state(), turnkeep.open(root)
    assert len(state_of(store)) == 7 and store.search("bin") and store.usage().total
    for info in store.sessions():
        session = store.session(info.id, title=info.title)
        assert session.siblings(session.messages[0]) and session.request("anthropic")
        assert internals.verify(store, info.id, True) == []
    assert state() == before and format_of(str(root), "long") == 1


def test_a_stopped_writer_keeps_others_waiting_only_until_their_timeout(root, monkeypatch):
    store = turnkeep.open(root, sync=False, timeout=0.1)
    session, other = store.session("s"), store.session("other")
    if (pid := os.fork()) == 0:
        try:
            monkeypatch.setattr(os, "replace", lambda *paths: os.kill(os.getpid(), signal.SIGSTOP))
            session.add_user_message("From the stopped one")
        finally:
            os._exit(0)
    try:
        assert os.WIFSTOPPED(os.waitpid(pid, os.WUNTRACED)[1])
        began = time.monotonic()
        for use in (
            lambda: session.add_user_message("Mine"),
            lambda: store.session("s"),
            lambda: store.delete("s"),
        ):
            with pytest.raises(StoreUnavailable, match=r"keeps it locked, and has done for 0\.1 seconds"):
                use()
        assert 0.3 <= time.monotonic() - began < 15
        other.add_user_message("Not held up")
        assert len(store.sessions()) == 2
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    session.add_user_message("Mine")
    assert texts(session) == ["From the stopped one", "Mine"]


def test_a_listing_does_not_count_a_commit_that_is_made_meanwhile_as_lost_lines(store, monkeypatch):
    session, lexists = fill(store.session("s")), os.path.lexists

    def replaced_first(path):
        monkeypatch.setattr(os.path, "lexists", lexists)
        session.replace(["one"])
        return lexists(path)

    monkeypatch.setattr(os.path, "lexists", replaced_first)
    assert [info.length for info in store.sessions()] == [4] and len(session) == 1


def test_a_child_that_is_made_again_while_it_is_deleted_is_still_its_parents(store, monkeypatch):
    def made_again_first(*arguments, forget=children.forget):
        store.session("child", parent="s")
        forget(*arguments)

    store.session("child", parent=store.session("s").id)
    monkeypatch.setattr(children, "forget", made_again_first)
    store.delete("child")
    assert [info.id for info in store.sessions(parent="s")] == ["child"]


def test_the_lock_file_that_windows_needs_keeps_writers_apart(root, store, monkeypatch):
    monkeypatch.setattr(disk, "OPENS_FOLDERS", False)

    def write(index, barrier):
        session = turnkeep.open(root).session("s")
        return [session.add_user_message(f"{index} {count}").id for count in range(5)]

    ids = sorted(one for added in in_processes(3, write) for one in added)
    assert [message.id for message in store.session("s").messages] == ids and len(ids) == 15
    store.delete("s")
    assert os.listdir(root) == []


def test_an_index_finds_every_key_through_its_merges(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "_LEAST_UNSORTED", 8)
    folder, chance, entered = Folder(str(tmp_path), False), random.Random(0), []
    for number in range(1, 120):
        index.add(folder, keys := [(chance.randrange(200), number) for _ in range(3)])
        entered += keys
    assert sorted(index.keys(folder)) == sorted(entered)
    for key in range(200):
        assert sorted(index.look_up(folder, key)) == [number for one, number in entered if one == key]
