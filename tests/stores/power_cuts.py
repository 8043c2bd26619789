"""Cuts the power to a folder store after each system call of a seeded run, and checks what is left.

    python -m tests.stores.power_cuts --runs 20 [--changes 60] [--mixes 4] [--seed N] [--lax] [--no-sync]

The cut is simulated, on the file system that `volatile_disk` describes. Each is tried with all that was
unflushed lost, and with seeded mixes of it. Every acknowledged change must be there, the one under way must
be whole or absent, and each session must open, take a write and then pass `verify`. Now and then the writer
is killed in mid-change, so that its successor builds on what it left unflushed.
"""

import argparse
import contextlib
import itertools
import os
import random
import shutil
import tempfile
from collections import Counter
from typing import NamedTuple
from unittest import mock

import turnkeep
from tests import internals
from tests.compatibility.frozen import RELEASE
from tests.stores import changes
from tests.stores.support import reply_events, state_of
from tests.stores.volatile_disk import Recorder, VolatileDisk, image_of, lay_out
from turnkeep._api.session import engine_of
from turnkeep._engine import liveness
from turnkeep._engine.engine import Engine
from turnkeep._engine.progress import Progress
from turnkeep._operations import record as recording
from turnkeep._stores import disk
from turnkeep._stores.files import commits

# Of format 1, with a stream that was cut, with branches, and in Ruby's files.
OLD = ("killed", "branches", "custom-ids-unicode")
WEIGHTS = {None: 25, "stream": 2, "child": 1, "fork": 0.3, "delete": 0.3}
SHARE_KILLED = 0.15


class Killed(BaseException):
    pass


class Step(NamedTuple):
    """A change, where its calls end, and the store's state once it was acknowledged or its writer killed."""

    change: tuple
    end: int
    state: dict
    killed: bool = False


class Writer:
    """Makes changes to session "s". Its stream is stored a chunk at a time, when it says."""

    def __init__(self, root, sync):
        self._store, self._session, self._stream = turnkeep.open(root, sync=sync), None, None

    def choose(self, chance, kind):
        if self._session is None:
            return ("open",)
        if self._stream and (kind == "redact" or (kind is None and chance.random() < 0.7)):
            kind = "end" if kind == "redact" else chance.choice(["chunk", "chunk", "end"])
        if kind is None:
            (kind,) = chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
        change = changes.choose(self._session, chance, kind)
        # A redaction would wait for the recorder.
        return ("end",) if self._stream and change[0] in ("stream", "redact") else change

    def apply(self, kind, word=None, size=None):
        match kind:
            case "open":
                self._session = self._store.session("s")
            case "stream":
                events = self._session.record(reply_events("All ", "of it."))
                next(events)
                self._stream = events, engine_of(self._session).read(lambda tree: tree.last_number)
            case "chunk":
                progress = Progress(liveness.this_recorder(), [(0, "text", word)])
                engine_of(self._session).write(lambda change: change.grow(self._stream[1], progress))
            case "end":
                (events, _), self._stream = self._stream, None
                list(events)
            case "child":
                self._store.session(word, parent="s")
            case "fork":
                self._session.fork(word)
            case "delete":
                self.abandon()
                self._store.delete("s")
            case _:
                changes.apply(self._session, kind, word, size)

    def abandon(self):
        stream, self._session, self._stream = self._stream, None, None
        if stream:
            # Closing it ends its thread, and must store nothing.
            with mock.patch.object(Engine, "write", side_effect=Killed), contextlib.suppress(Killed):
                stream[0].close()


def after_a_restart():
    """No recorder is alive."""
    return mock.patch.object(liveness, "_GIVE_UP_SECONDS", -1)


def state_at(root):
    with after_a_restart():
        return state_of(turnkeep.open(root, sync=False))


def dying_after(count):
    """From then on no call is made, not even to tidy up."""
    made = itertools.count()

    def before():
        if next(made) >= count:
            raise Killed

    return before


def record_a_run(root, kinds, chance, sync, counts):
    """A kind of None is left to chance. One with a number is killed after so many calls."""

    def counted(folder, file, offset, batch, write=commits.write):
        counts.update(changes.kinds_in(batch))
        return write(folder, file, offset, batch)

    recorder, writer = Recorder(root), Writer(root, sync)
    steps = [Step(("start",), len(recorder.calls), state_at(root))]
    with mock.patch.object(recording, "FLUSH_SECONDS", 3600), mock.patch.object(commits, "write", counted):
        for planned in kinds:
            kind, calls = planned if isinstance(planned, tuple) else (planned, float("inf"))
            change, killed = writer.choose(chance, kind), False
            try:
                with recorder.recording(dying_after(calls)):
                    writer.apply(*change)
            except Killed:
                writer.abandon()
                killed = True
            # Reading finishes a commit that was cut short.
            with recorder.recording():
                state = state_at(root)
            steps.append(Step(change, len(recorder.calls), state, killed))
    writer.abandon()
    return recorder, steps


def check(root, allowed, lax):
    """Returns whether it took a repair, which only a lax disk may call for."""
    store, repaired = turnkeep.open(root, sync=False), False
    for info in store.sessions() if lax else ():
        repaired |= bool(internals.verify(store, info.id, True))
    found = state_of(store)
    for name in (names := sorted({*found, *allowed[0], *allowed[-1]})):
        expect_one_of(found.get(name), [state.get(name) for state in allowed], name)
    assert all(one["parent"] in (None, *found) for one in found.values()), "a child has outlived its parent"
    # One that is absent can be made.
    for name in names:
        session = store.session(name)
        calls, added = session.pending_tool_calls, session.add_user_message("Still there?")
        # A result may be appended to whatever is left of a stream file.
        for due in calls[-1:]:
            session.add_tool_result(due.id, None, "after the cut")
        assert store.session(name).recent_messages(1) == [added]
        assert internals.verify(store, name, False) == []
    return repaired


def expect_one_of(found, allowed, name):
    if found not in allowed:
        differing = [one and found and [key for key in one if one[key] != found[key]] for one in allowed]
        raise AssertionError(f"a change to {name!r} is lost or half made; it differs in {differing}")


def check_erased(image, kind, word=None, size=None):
    if kind == "redact":
        # A fork is another session.
        files = [data for name, data in image.items() if data and name.startswith("s/")]
        assert not any(word.encode() in data for data in files), "a redacted secret has come back"
    if kind == "delete":
        assert not any(name.startswith(("s/", ".deleted")) for name in image), "deleted files have come back"


def cuts(recorder, steps, chance, mixes, lax):
    """Each image that a cut can leave, the states it may have, the last step begun, and if that is done."""
    volatile, taken, allowed = VolatileDisk(recorder.folders, lax), steps[0].end, [steps[0].state]
    for call in recorder.calls[:taken]:
        volatile.take(call)
    for step in steps[1:]:
        allowed, seen = [*allowed, step.state], []
        for call in recorder.calls[taken : step.end]:
            volatile.take(call)
            taken += 1
            # What a killed writer left may be lost until a change to that session is acknowledged.
            if done := taken == step.end and not step.killed:
                allowed, seen = [state | changed_by(step, allowed[-2]) for state in allowed], []
            images = [volatile.with_only_the_flushed()]
            for image in images + [volatile.with_some_lost(chance) for _ in range(mixes)]:
                if image not in seen:
                    seen.append(image)
                    yield image, allowed, step, done
        allowed = [state for at, state in enumerate(allowed) if state not in allowed[at + 1 :]]


def changed_by(step, before):
    names = {*before, *step.state}
    return {name: step.state.get(name) for name in names if before.get(name) != step.state.get(name)}


def run(kinds, old=None, seed=0, mixes=2, share=1, sync=True, lax=False):
    """Raises at the first fault. It starts from the release's session `old`, and tries a `share` of cuts."""
    chance, counts = random.Random(seed), Counter()
    with tempfile.TemporaryDirectory(prefix="turnkeep-power-") as folder:
        os.mkdir(root := f"{folder}/store")
        if old:
            shutil.copytree(RELEASE.folder / old, f"{root}/s")
        recorder, steps = record_a_run(root, ["open", *kinds], chance, sync, counts)
        whole = VolatileDisk(recorder.folders)
        for call in recorder.calls:
            whole.take(call)
        assert whole.with_nothing_lost() == image_of(root), "a system call was not recorded"
        counts.update(changes=len(steps) - 1, calls=len(recorder.calls) - steps[0].end)
        counts.update(kills=sum(step.killed for step in steps))
        for image, allowed, step, done in cuts(recorder, steps, chance, mixes, lax):
            try:
                if done:
                    check_erased(image, *step.change)
                if share == 1 or chance.random() < share:
                    lay_out(image, root)
                    with after_a_restart(), mock.patch.object(disk, "flush", lambda descriptor: None):
                        counts.update(cuts=1, repairs=int(check(root, allowed, lax)))
            except Exception as error:
                when = f"{'after' if done else 'during'} step {steps.index(step)}, {step.change}"
                error.add_note(f"Seed {seed}, from {old or 'nothing'}: the power was cut {when}.")
                raise
    return counts


def left_to_chance(count, seed):
    chance = random.Random(seed)
    return [(None, chance.randrange(16)) if chance.random() < SHARE_KILLED else None for _ in range(count)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--changes", type=int, default=60, help="in each run")
    parser.add_argument("--mixes", type=int, default=4, help="for each cut")
    parser.add_argument("--seed", type=int, default=0, help="of the first run")
    parser.add_argument("--lax", action="store_true", help="promise less of the disk, and allow a repair")
    parser.add_argument("--no-sync", action="store_true", help="open the store with sync=False, which fails")
    options, counts = parser.parse_args(), Counter()
    for seed in range(options.seed, options.seed + options.runs):
        kinds, old = left_to_chance(options.changes, seed), (None, *OLD)[seed % (len(OLD) + 1)]
        counts += run(kinds, old, seed, options.mixes, sync=not options.no_sync, lax=options.lax)
    totals = [counts.pop(name, 0) for name in ("cuts", "calls", "changes", "kills", "repairs")]
    print(
        "{} cuts, no fault. {} system calls in {} changes, of which {} were killed. {} took a repair.".format(
            *totals
        ),
        f"Commits with {', '.join(f'{kind} {count}' for kind, count in counts.most_common())}.",
    )


if __name__ == "__main__":
    main()
