"""Loads each pickle in a process that has not imported Turnkeep, and prints what they all say.

python -m tests.compatibility.unpickling SCRATCH_FOLDER PICKLE...
"""

import json
import multiprocessing
import pickle
import sys
from pathlib import Path

# The processes are forks of this one, so they need not each import it.
import msgspec  # noqa: F401


def load(path):
    assert "turnkeep" not in sys.modules
    value = pickle.loads(Path(path).read_bytes())
    from tests.compatibility.reading import describe

    return describe(value)


if __name__ == "__main__":
    if sys.dont_write_bytecode:
        # Without a cache, each process would compile the whole package.
        sys.dont_write_bytecode, sys.pycache_prefix = False, sys.argv[1]
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        print(json.dumps(pool.map(load, sys.argv[2:], chunksize=1)))
