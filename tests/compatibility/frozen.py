"""A release's folder of data, and scratch copies of its stores."""

import gzip
import json
import shutil

import psycopg

from tests.support import DATA

KINDS = ("files", "sqlite", "postgres")


class Frozen:
    def __init__(self, root):
        self.root = root
        self.folder = root / "folder"
        self.sqlite = root / "store.sqlite"
        self.dump = root / "postgres.sql"
        self.histories = root / "histories"
        self.pickles = root / "pickles"

    def expected(self, name):
        (path,) = (self.root / "expected").glob(f"{name}.json*")
        return json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())

    def restore(self, kind, target):
        """Fills the empty store at `target`, which is what `turnkeep.open` takes."""
        if kind == "files":
            shutil.copytree(self.folder, target)
        elif kind == "sqlite":
            shutil.copyfile(self.sqlite, target.removeprefix("sqlite:///"))
        else:
            with psycopg.connect(target, client_encoding="utf8") as connection:
                connection.execute(self.dump.read_bytes())
        return target


RELEASE = Frozen(DATA / "release-1")
