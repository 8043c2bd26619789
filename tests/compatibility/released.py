"""The released code itself, from the project's history, in a process that does as it is told."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

COMMIT = "35ce0463ebe80cd793e906f24770c75c12f2e08a"

_OBEY = """
import json, sys, turnkeep
assert turnkeep.__file__.startswith(sys.argv[1])
names = {"turnkeep": turnkeep}
for line in sys.stdin:
    code, values = json.loads(line)
    names.update(values, answer=None)
    try:
        exec(code, names)
        print(json.dumps([names["answer"], None], default=repr), flush=True)
    except Exception as error:
        print(json.dumps([None, f"{type(error).__name__}: {error}"]), flush=True)
"""


class Raised(Exception):
    """What the released code raised, with the name of its class."""


def unpack(folder):
    """The folder with its source, or None if this checkout has no history."""
    command = ["git", "-C", Path(__file__).parents[2], "archive", COMMIT, "src"]
    try:
        archive = subprocess.run(command, check=True, capture_output=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return Path(folder, "src")


class Released:
    def __init__(self, source):
        self._process = subprocess.Popen(
            [sys.executable, "-c", _OBEY, source],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": str(source)},
        )

    def __call__(self, code, **values):
        """Runs statements, whose names last from call to call. Returns what they leave in `answer`."""
        print(json.dumps([code, values]), file=self._process.stdin, flush=True)
        answer, error = json.loads(self._process.stdout.readline())
        if error is not None:
            raise Raised(error)
        return answer

    def close(self):
        self._process.kill()
        self._process.communicate()
