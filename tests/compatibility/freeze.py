"""Writes a release's test data. Run it once, with that release installed, into a folder that is not there.

python -m tests.compatibility.freeze tests/data/release-1
"""

import contextlib
import gzip
import itertools
import json
import os
import pickle
import sys
import tempfile
from pathlib import Path
from unittest import mock

import psycopg

import turnkeep
from tests import postgres
from tests.compatibility import flags, names, surveying
from tests.compatibility.comparing import losses
from tests.compatibility.dumping import dump
from tests.compatibility.frozen import KINDS, Frozen
from tests.compatibility.opaque import sent_back
from tests.compatibility.reading import describe
from tests.compatibility.writing import accidents, changes, formats, histories, values, vendors

_STORIES = (
    *(formats.five_formats, formats.edited_prefix, formats.set_aside, formats.filler, vendors.vendors),
    *(changes.settings, changes.media, changes.calls, changes.interruptions, changes.branches),
    *(changes.compaction, changes.pruning, changes.redaction, changes.message_store, changes.agents),
)
_ACCIDENTS = (accidents.killed_recorder, accidents.repaired, accidents.adopted_and_copied)
_LARGE = 50_000
_START = 1_760_000_000 * 10**9


@contextlib.contextmanager
def made_up_machine(hour):
    """The clock ticks when it is read, so all the stores get the same times. The host's name is made up."""
    ticks, readlink = itertools.count(_START + hour * 3600 * 10**9, 7_001_000), os.readlink

    def no_namespace(path, **options):
        # The recorder of a stream adds the boot id and the namespace to the name, if it can read both.
        if path == "/proc/self/ns/pid":
            raise OSError
        return readlink(path, **options)

    with (
        mock.patch("time.time_ns", ticks.__next__),
        mock.patch("socket.gethostname", lambda: "made-up-host"),
        mock.patch("os.readlink", no_namespace),
    ):
        yield


def fill(kind, target, frozen):
    """Returns the id that each history file got."""
    hours = itertools.count()
    for story in _STORIES:
        with made_up_machine(next(hours)), turnkeep.open(target) as store:
            story(store)
    for accident in _ACCIDENTS:
        with made_up_machine(next(hours)):
            accident(kind, target)
    with made_up_machine(next(hours)):
        imported = surveying.import_all(target, frozen.histories)
    with made_up_machine(next(hours)), turnkeep.open(target) as store:
        changes.partly_indexed(store)
    return imported


def returned(source, issuers):
    found = [{"to": list(issuer), "pieces": sorted(sent_back(source, *issuer))} for issuer in issuers]
    assert all(one["pieces"] for one in found), f"a model gets nothing back, which tests nothing: {found}"
    return found


def survey(target, imported):
    """It changes the store, which must be a copy."""
    issuers = formats.ISSUERS | vendors.ISSUERS | changes.ISSUERS
    issuers |= {imported[name]: models for name, models in histories.ISSUERS.items()}
    with turnkeep.open(target) as store:
        ids = sorted(info.id for info in store.sessions())
        return {
            "imported": imported,
            "catalogue": surveying.catalogue_of(store),
            "sessions": {name: surveying.session_in(store, target, name) for name in ids},
            "opaque": {name: returned(store.session(name), models) for name, models in issuers.items()},
            "flaws": surveying.flaws_in(store, imported),
            "agent-items": surveying.agent_items(store),
            "redo": {name: surveying.redo_all(store.session(name)) for name in ids},
        }


def write_pickles(frozen, target):
    frozen.pickles.mkdir()
    with turnkeep.open(target) as store, made_up_machine(100), mock.patch("os.getpid", return_value=4242):
        made = values.values(store, frozen.histories)
    for (name, value), protocol in itertools.product(made.items(), (2, 5)):
        (frozen.pickles / f"{name}.{protocol}.pickle").write_bytes(pickle.dumps(value, protocol))
    return {
        "pickles": {name: describe(value) for name, value in made.items()},
        "pickles-opaque": {name: returned(made[name], models) for name, models in values.ISSUERS.items()},
    }


def laid_out(value, depth):
    """JSON with a line for each item down to `depth`, which is small and still of use to grep."""
    if not (depth and value and isinstance(value, dict | list)):
        return json.dumps(value, separators=(",", ":"))
    if isinstance(value, list):
        return "[\n" + ",\n".join(laid_out(item, depth - 1) for item in value) + "\n]"
    lines = [f"{json.dumps(key)}:{laid_out(item, depth - 1)}" for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + "\n}"


def freeze(root):
    root.mkdir()
    frozen = Frozen(root)
    histories.write(frozen.histories)
    with postgres.Cluster() as cluster, tempfile.TemporaryDirectory() as scratch:
        targets = (str(frozen.folder), f"sqlite:///{frozen.sqlite}", cluster.url())
        imported = [fill(kind, target, frozen) for kind, target in zip(KINDS, targets, strict=True)]
        frozen.dump.write_bytes(dump(cluster.url()).encode())
        with psycopg.connect(cluster.url(), autocommit=True) as connection:
            connection.execute("CREATE DATABASE restored")
        copies = (f"{scratch}/folder", f"sqlite:///{scratch}/store.sqlite", cluster.url("restored"))
        first, *others = [
            survey(frozen.restore(kind, copy), ids)
            for kind, copy, ids in zip(KINDS, copies, imported, strict=True)
        ]
        for kind, other in zip(KINDS[1:], others, strict=True):
            assert other == first, f"{kind} reads differently from the folder: {losses(first, other)}"
        expected = first | write_pickles(frozen, frozen.restore("files", f"{scratch}/untouched"))
    (root / "expected").mkdir()
    for name, value in (expected | {"names": names.offered(), "flags": flags.offered()}).items():
        data = f"{laid_out(value, 3)}\n".encode()
        if len(data) > _LARGE:
            (root / "expected" / f"{name}.json.gz").write_bytes(gzip.compress(data, mtime=0))
        else:
            (root / "expected" / f"{name}.json").write_bytes(data)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    freeze(Path(sys.argv[1]).resolve())
