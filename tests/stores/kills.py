"""Kills a writer at random instants, and checks what each store then holds.

    python -m tests.stores.kills --kills 1000 [--store files|sqlite|postgres] [--seed N] [--no-sync]

The writer announces each change before it makes it, and acknowledges it afterwards. The same changes are
made to a session in memory. After a kill the store must equal that, with or without the one change that
was under way. The seed fixes the changes and the delays; where a delay ends is up to the scheduler.

Two kills in ten are on a copy of what the release stored, in format 1. They are aimed at the opening that
upgrades a database's schema, and at the write that upgrades a session.
"""

import argparse
import contextlib
import json
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter

import turnkeep
from tests import internals, postgres
from tests.stores.changes import apply, choose, kinds_in
from tests.stores.old_stores import UPGRADED, format_of, released_beside, schema_of
from tests.stores.support import at_a_glance, fingerprint, is_sql, sql
from tests.support import assert_valid
from turnkeep._api.session import engine_of

STORES = ("files", "sqlite", "postgres")
KILLS_PER_SESSION, KILLS_PER_OLD_STORE = 8, 2
LONGEST_DELAY = 0.03
OPENING = ["open", "", 0]


def write_until_killed(target, name, sync, seed, pipe, first):
    """`first` is the kind of the first change, if that is not left to chance."""

    @contextlib.contextmanager
    def announced(change):
        os.write(pipe, json.dumps(change).encode() + b"\n")
        yield
        os.write(pipe, b"null\n")

    chance = random.Random(seed)
    with announced(OPENING) if first == "open" else contextlib.nullcontext():
        store = turnkeep.open(target, sync=sync)
    if first == "open":
        signal.pause()
    session = store.session(name, create=False)
    while True:
        change, first = choose(session, chance, first), None
        with announced(change):
            apply(session, *change)


def kill_a_writer(target, name, sync, chance, longest_delay=LONGEST_DELAY, first=None):
    """Returns the changes that it acknowledged, and the one that was under way, if any."""
    seed, delay = chance.getrandbits(64), chance.uniform(0, longest_delay)
    reading, writing = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            os.environ["PGAPPNAME"] = f"killed-{os.getpid()}"
            write_until_killed(target, name, sync, seed, writing, first)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        try:
            announcement = pipe.readline()
            time.sleep(delay)
        finally:
            os.kill(pid, signal.SIGKILL)
            status = os.waitpid(pid, 0)[1]
        assert os.WIFSIGNALED(status), "the writer failed before it was killed"
        lines = [json.loads(line) for line in [announcement, *pipe]]
    # The server may still be carrying out a commit that reached it.
    still_there = "SELECT 1 FROM pg_stat_activity WHERE application_name = ?"
    while target.startswith("postgres") and sql(target, still_there, f"killed-{pid}"):
        time.sleep(0.002)
    changes = lines[::2]
    return (changes, None) if lines[-1] is None else (changes[:-1], changes[-1])


def check(target, watcher, model, under_way, chance):
    """Returns whether the change that was under way is stored."""
    # Whoever looks first has to finish a half-made commit: a new handle, or one that was open all along.
    seen_first = fingerprint(watcher) if chance.random() < 0.5 else None
    with turnkeep.open(target) as store:
        session = store.session(watcher.id, create=False)
        glance, found = at_a_glance(session), fingerprint(session)
        stored = under_way is not None and found != fingerprint(model)
        if stored:
            apply(model, *under_way)
        assert found == fingerprint(model), f"a change is lost or half made; under way: {under_way}"
        assert glance == at_a_glance(model), "the outline disagrees"
        assert found == (seen_first or fingerprint(watcher)), "an open handle and a new one disagree"
        listed = [info.length for info in store.sessions() if info.id == session.id]
        assert listed == [len(model)], "the catalogue disagrees"
        assert internals.verify(store, session.id, False) == []
        assert_valid(session)
    return stored


class Harness:
    def __init__(self, target, seed, sync):
        self._target, self._chance, self._sync = target, random.Random(seed), sync
        self.counts = Counter()
        self._upgraded_schema, self._seconds = None, {}

    def _counting_commits(self, model):
        log = engine_of(model).log

        def commit(since, batch, commit=log.commit):
            self.counts.update(f"with {kind}" for kind in kinds_in(batch))
            return commit(since, batch)

        log.commit = commit

    def _kill(self, target, watcher, model, *aim):
        """Returns whether any change was stored."""
        acknowledged, under_way = kill_a_writer(target, watcher.id, self._sync, self._chance, *aim)
        for change in acknowledged:
            apply(model, *change)
        stored = check(target, watcher, model, under_way, self._chance)
        self.counts.update(kills=1, acknowledged=len(acknowledged))
        if under_way:
            during = "a session's upgrade" if aim and not acknowledged else under_way[0]
            self.counts.update(["stored" if stored else "absent", f"during {during}"])
        return stored or bool(acknowledged)

    def kill_in_a_new_session(self, store, kills):
        watcher, model = store.session(f"killed-{self.counts['kills']}"), turnkeep.Session()
        # Some start long enough to have settled, and some with a reply whose results are amendments.
        for kind in self._chance.choice([[], ["calls"], ["long"], ["long", "calls"]]):
            change = choose(model, self._chance, kind)
            apply(watcher, *change)
            apply(model, *change)
        self._counting_commits(model)
        for _ in range(kills):
            self._kill(self._target, watcher, model)
        store.delete(watcher.id)

    def kill_in_an_old_store(self, kills):
        if not self._seconds:
            self._time_an_upgrade()
        with released_beside(self._target) as target:
            if is_sql(target):
                self._kill_in_the_schemas_upgrade(target)
            with turnkeep.open(target) as store:
                for name in self._chance.sample(UPGRADED, kills - is_sql(target)):
                    self._kill_in_a_sessions_upgrade(target, store, name)

    def _time_an_upgrade(self):
        """So that kills land all through one, however quick the store is."""
        with released_beside(self._target) as target:
            with self._timing("open"):
                store = turnkeep.open(target, sync=self._sync)
            with store:
                for kind, name in zip(("user", "attachment", "undo", "long"), UPGRADED, strict=False):
                    session = store.session(name)
                    with self._timing(kind):
                        apply(session, kind, "timed", 1)
            self._upgraded_schema = is_sql(target) and schema_of(target)

    @contextlib.contextmanager
    def _timing(self, kind):
        began = time.perf_counter()
        yield
        # A forked writer is slower, as it copies each page that it touches.
        self._seconds[kind] = 1.5 * (time.perf_counter() - began) + 0.002

    def _kill_in_the_schemas_upgrade(self, target):
        before = schema_of(target)
        _, under_way = kill_a_writer(target, None, self._sync, self._chance, self._seconds["open"], "open")
        stored = (found := schema_of(target)) == self._upgraded_schema
        assert stored or (under_way and found == before), "the schema's upgrade is lost or half made"
        self.counts.update(kills=1, acknowledged=int(not under_way))
        if under_way:
            self.counts.update(["stored" if stored else "absent", "during the schema's upgrade"])

    def _kill_in_a_sessions_upgrade(self, target, store, name):
        kind, memory = self._chance.choice(sorted(self._seconds.keys() - {"open"})), turnkeep.open("memory:")
        internals.copy(store, memory, name)
        changed = self._kill(target, store.session(name), memory.session(name), self._seconds[kind], kind)
        assert format_of(target, name) == (2 if changed else 1), "an upgrade and its write have come apart"


def run(target, kills, seed=0, sync=True):
    """Raises AssertionError at the first fault. Returns counts of what happened."""
    harness = Harness(target, seed, sync)
    with turnkeep.open(target, sync=sync) as store:
        while left := kills - harness.counts["kills"]:
            harness.kill_in_a_new_session(store, min(KILLS_PER_SESSION, left))
            if left := kills - harness.counts["kills"]:
                harness.kill_in_an_old_store(min(KILLS_PER_OLD_STORE, left))
    return harness.counts


@contextlib.contextmanager
def scratch(kind):
    if kind == "postgres":
        with postgres.Cluster() as cluster:
            yield cluster.url()
    else:
        with tempfile.TemporaryDirectory(prefix="turnkeep-kills-") as folder:
            yield folder if kind == "files" else f"sqlite:///{folder}/store.db"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=1000, help="for each store")
    parser.add_argument("--store", choices=STORES, action="append", help="by default, all three")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-sync", action="store_true", help="open the store with sync=False")
    options = parser.parse_args()
    for kind in options.store or STORES:
        if kind == "postgres" and postgres.find_binaries() is None:
            sys.exit("PostgreSQL's server is not installed; install it, or choose a store with --store")
        with scratch(kind) as target:
            counts = run(target, options.kills, options.seed, not options.no_sync)
        during, commits = (
            ", ".join(f"{key[len(word) :]} {n}" for key, n in counts.most_common() if key.startswith(word))
            for word in ("during ", "with ")
        )
        print(
            f"{kind}: {counts['kills']} kills, no fault. {counts['acknowledged']} changes acknowledged. "
            f"Of those under way, {counts['stored']} whole and {counts['absent']} absent ({during}). "
            f"Stored commits had {commits}.",
            flush=True,
        )


if __name__ == "__main__":
    main()
