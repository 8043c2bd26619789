"""A short run of simulated power cuts, and proof that the simulation can fail."""

import os
import random
import sys

import pytest

from tests.stores import power_cuts
from tests.stores.volatile_disk import Recorder, VolatileDisk
from turnkeep import Damaged
from turnkeep._stores import disk
from turnkeep._stores.files.folder import Folder

pytestmark = pytest.mark.slow

MIXES = 2
# What to start from, and the kinds of change. A number kills the writer after so many system calls.
TOURS = {
    "messages": (None, ["user", "attachment", "response", "undo", "redo", "title", "redact"]),
    "chunks": (None, ["calls", "result", "result", "stream", "chunk", "end"]),
    "children": (None, ["user", "child", "delete"]),
    "upgrade": ("killed", ["response"]),
    "killed before a flush": (None, [("user", 5), "open", "user"]),
    "killed after its line": (None, ["user", ("undo", 7), "open", "user"]),
}


@pytest.mark.parametrize("tour", TOURS)
def test_no_power_cut_loses_an_acknowledged_change(tour):
    old, kinds = TOURS[tour]
    counts = power_cuts.run(kinds, old, mixes=MIXES)
    assert counts["cuts"] > 10 and counts["kills"] == sum(type(kind) is tuple for kind in kinds)


def test_no_power_cut_harms_a_session_that_settles():
    counts = power_cuts.run(["calls", "long", "user", "long"], mixes=1, share=0.15)
    assert counts["index entries"] > 1 and counts["cuts"] > 10


def test_a_torn_first_chunk_is_never_built_on():
    assert power_cuts.run(["calls", "result"], mixes=20)["amendments"] == 1


@pytest.mark.parametrize("tour", ["killed before a flush", "killed after its line"])
def test_a_killed_writers_commit_that_is_left_unflushed_is_noticed(monkeypatch, tour):
    monkeypatch.setattr(Folder, "flush_all", lambda folder: None)
    with pytest.raises((AssertionError, Damaged), match=r"lost or half made|is missing"):
        power_cuts.run(TOURS[tour][1], mixes=MIXES)


def test_without_sync_a_change_is_lost():
    with pytest.raises(AssertionError, match="lost or half made"):
        power_cuts.run(["user"], mixes=0, sync=False)


@pytest.mark.parametrize(
    ("caller", "kinds"),
    [
        ("_flush", ["user"]),
        ("_write_beforehand", ["attachment"]),
        ("note", ["child"]),
        ("_take_out", ["child", "delete"]),
    ],
)
def test_a_folders_flush_that_is_left_out_is_noticed(monkeypatch, caller, kinds):
    def flush_folder(path, flush=disk.flush_folder):
        if sys._getframe(1).f_code.co_name != caller:
            flush(path)

    monkeypatch.setattr(disk, "flush_folder", flush_folder)
    with pytest.raises((AssertionError, Damaged)) as caught:
        power_cuts.run(kinds, mixes=3)
    assert "the power was cut" in caught.value.__notes__[0]


def test_on_a_lax_disk_a_repair_brings_back_every_acknowledged_change():
    assert power_cuts.run(["user", "response", "user"], mixes=2, lax=True)["repairs"] > 0


def test_a_files_bytes_and_its_name_each_need_their_own_flush(tmp_path):
    def after(action):
        taken = len(recorder.calls)
        with recorder.recording():
            action()
        for call in recorder.calls[taken:]:
            volatile.take(call)
        mixes = [volatile.with_some_lost(random.Random(seed)) for seed in range(60)]
        return volatile.with_only_the_flushed(), {tuple(image) for image in mixes}

    recorder, old, new = Recorder(tmp_path), str(tmp_path / "old"), str(tmp_path / "new")
    volatile = VolatileDisk(recorder.folders)
    assert after(lambda: disk.write(old, b"kept", True)) == ({}, {(), ("old",)})
    assert after(lambda: disk.flush_folder(tmp_path)) == ({"old": b"kept"}, {("old",)})
    assert after(lambda: os.replace(old, new)) == ({"old": b"kept"}, {("old",), ("new",)})
    after(lambda: disk.write(new, b"never flushed", False))
    assert after(lambda: disk.flush_folder(tmp_path)) == ({"new": b"kept"}, {("new",)})
