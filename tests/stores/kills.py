"""Kills a writer at random instants, and checks what each store then holds.

    python -m tests.stores.kills --kills 1000 [--store files|sqlite|postgres] [--seed N] [--no-sync]

The writer announces each change before it makes it, and acknowledges it afterwards. The same changes are
made to a session in memory. After a kill the store must equal that, with or without the one change that
was under way. The seed fixes the changes and the delays; where a delay ends is up to the scheduler.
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
from tests.stores.support import fingerprint, sql
from tests.support import assert_valid, call

STORES = ("files", "sqlite", "postgres")
KILLS_PER_SESSION = 10
LONGEST_DELAY = 0.02
WEIGHTS = {"user": 5, "reply": 5, "undo": 4, "replace": 4, "redo": 2, "clear": 1, "title": 1, "redact": 0.3}


def choose(session, chance):
    """The next change, as JSON: its kind, a word that no other has, and a size."""
    word, size = f"w{chance.getrandbits(48):012x}", chance.choice([1, 1, 1, 20, 300, 5000])
    if (calls := session.pending_tool_calls) and chance.random() < 0.7:
        due = chance.choice(calls)
        return "start" if due.status == "pending" else "result", due.id, size
    (kind,) = chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
    if kind == "redact" and (said := [one.text[:13] for one in session.messages if one.text[:1] == "w"]):
        word = chance.choice(said)
    return kind, word, size


def apply(session, kind, word, size):
    text = f"{word} " * size
    match kind:
        case "user":
            session.add_user_message(text)
        case "reply":
            session.add_assistant_message(text, [call(f"call_{word[1:]}_{n}") for n in range(size % 3)])
        case "start":
            session.start_tool(word)
        case "result":
            session.add_tool_result(word, "stock", "in stock " * size)
        case "undo":
            session.undo_last()
        case "replace":
            turns = [{"role": ("user", "assistant")[n % 2], "content": f"{word} {n}"} for n in range(5)]
            session.replace([{"role": "system", "content": word}, *turns])
        case "redo":
            session.redo()
        case "clear":
            session.clear()
        case "title":
            session.configure(title=word)
        case "redact":
            session.redact(word)


def write_until_killed(target, name, sync, seed, pipe):
    chance = random.Random(seed)
    session = turnkeep.open(target, sync=sync).session(name, create=False)
    while True:
        change = choose(session, chance)
        os.write(pipe, json.dumps(change).encode() + b"\n")
        apply(session, *change)
        os.write(pipe, b"null\n")


def kill_a_writer(target, name, sync, chance):
    """Returns the changes that it acknowledged, and the one that was under way, if any."""
    seed, delay = chance.getrandbits(64), chance.uniform(0, LONGEST_DELAY)
    reading, writing = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            os.environ["PGAPPNAME"] = f"killed-{os.getpid()}"
            write_until_killed(target, name, sync, seed, writing)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        try:
            first = pipe.readline()
            time.sleep(delay)
        finally:
            os.kill(pid, signal.SIGKILL)
            status = os.waitpid(pid, 0)[1]
        assert os.WIFSIGNALED(status), "the writer failed before it was killed"
        lines = [json.loads(line) for line in [first, *pipe]]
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
        found = fingerprint(session)
        stored = under_way is not None and found != fingerprint(model)
        if stored:
            apply(model, *under_way)
        assert found == fingerprint(model), f"a change is lost or half made; under way: {under_way}"
        assert found == (seen_first or fingerprint(watcher)), "an open handle and a new one disagree"
        assert [info.length for info in store.sessions()] == [len(model)], "the catalogue disagrees"
        assert internals.verify(store, session.id, False) == []
        assert_valid(session)
    return stored


def run(target, kills, seed=0, sync=True):
    """Raises AssertionError at the first fault. Returns counts of what happened."""
    chance, counts = random.Random(seed), Counter()
    with turnkeep.open(target, sync=sync) as store:
        for first in range(0, kills, KILLS_PER_SESSION):
            watcher, model = store.session(f"killed-{first}"), turnkeep.Session()
            for _ in range(min(KILLS_PER_SESSION, kills - first)):
                acknowledged, under_way = kill_a_writer(target, watcher.id, sync, chance)
                for change in acknowledged:
                    apply(model, *change)
                stored = check(target, watcher, model, under_way, chance)
                counts.update(kills=1, acknowledged=len(acknowledged))
                if under_way:
                    counts.update(["stored" if stored else "absent", f"during {under_way[0]}"])
            store.delete(watcher.id)
    return counts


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
        during = ", ".join(f"{key[7:]} {count}" for key, count in counts.most_common() if "during" in key)
        print(
            f"{kind}: {counts['kills']} kills, no fault. {counts['acknowledged']} changes acknowledged. "
            f"Of those under way, {counts['stored']} whole and {counts['absent']} absent ({during}).",
            flush=True,
        )


if __name__ == "__main__":
    main()
