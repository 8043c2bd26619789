"""The command, run in this process on a scratch store."""

import io
import json
import sys
from typing import NamedTuple

import pytest

from turnkeep._cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def failed(self, status, *words):
        """One line on stderr that has the words, and nothing on stdout."""
        assert (self.status, self.out, self.err.count("\n")) == (status, "", 1), self
        assert self.err.startswith("turnkeep: ") and "unexpected" not in self.err
        assert [word for word in words if word not in self.err] == [], self.err


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TURNKEEP_STORE", str(tmp_path / "store"))

    def run(*arguments, stdin=b""):
        data = stdin if isinstance(stdin, bytes) else json.dumps(stdin).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return Ran(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return run
