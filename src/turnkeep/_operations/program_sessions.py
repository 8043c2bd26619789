"""The sessions that a coding agent keeps on this machine: finding them, and giving it a new one."""

import contextlib
import functools
import glob
import itertools
import os
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from turnkeep._errors import InvalidInput, NotFound, TurnkeepError
from turnkeep._ingest import json_text
from turnkeep._ingest.history import Source
from turnkeep._model.arguments import expect_name
from turnkeep._model.ids import LAST
from turnkeep._model.values import dumps
from turnkeep._operations.read_sources import read_source
from turnkeep._operations.source_file import file_at, file_of
from turnkeep._transcripts.common.home import Commands, Folder
from turnkeep._transcripts.common.log import Log
from turnkeep._transcripts.common.log_file import LogInMemory
from turnkeep._transcripts.registry import TRANSCRIPTS
from turnkeep._transcripts.transcript import Occasion, Transcript, Written
from turnkeep._wire.fields import at

# So many records tell where a session was, and whose subagent it is.
_FIRST_RECORDS = 40
_PATIENCE = 600


class Kept(NamedTuple):
    id: str
    changed: float
    directory: str = ""
    parent: str | None = None
    # Its file, if it has one.
    path: str = ""


def programs() -> list[str]:
    return [name for name, one in TRANSCRIPTS.items() if one.home is not None]


def sessions_of(name: object) -> "ProgramSessions":
    program = TRANSCRIPTS[expect_name(name, programs(), "program")]
    if isinstance(home := program.home, Commands):
        return _ByCommands(program, home)
    assert isinstance(program, Log) and home is not None
    return _InFolder(program, home)


class ProgramSessions(ABC):
    def __init__(self, program: Transcript, resume: tuple[str, ...], where: str) -> None:
        self.program, self.resume, self.where = program, resume, where

    @abstractmethod
    def listed(self) -> list[Kept]:
        """Oldest first. Only `described` need know a session's folder and parent."""

    def described(self, kept: Kept) -> Kept:
        return kept

    @abstractmethod
    def read(self, kept: Kept) -> Source: ...

    @abstractmethod
    def add(self, written: Written, occasion: Occasion) -> str:
        """Returns where it has gone."""

    def find(self, name: str) -> Source:
        """`name` is an id, the start of one, or `LAST`, which prefers a session of the current folder."""
        listed = self.listed()[::-1]
        if name == LAST:
            return self._last(listed)
        found = [one for one in listed if one.id == name] or [
            one for one in listed if one.id.startswith(name)
        ]
        if not (name and found):
            raise NotFound(f"{self.program.title} has no session {name!r} in {self.where}")
        if len(ids := list(dict.fromkeys(one.id for one in found))) > 1:
            raise InvalidInput(f"{name!r} is the start of {len(ids)} ids, such as {ids[0]}; give more of it")
        return self.read(found[0])

    def _last(self, newest_first: list[Kept]) -> Source:
        here = os.path.realpath(os.curdir)
        own, others = itertools.tee(one for one in map(self.described, newest_first) if one.parent is None)
        for kept in itertools.chain((one for one in own if one.directory == here), others):
            if (source := self.read(kept)).messages:
                return source
        raise NotFound(f"{self.program.title} has no session in {self.where}")


class _InFolder(ProgramSessions):
    def __init__(self, program: Log, home: Folder) -> None:
        self._log, self._home = program, home
        self._flat = os.environ.get(home.flat_variable) if home.flat_variable else None
        root = self._flat or os.environ.get(home.variable) or home.default
        super().__init__(program, home.resume, os.path.abspath(os.path.expanduser(root)))

    def listed(self) -> list[Kept]:
        found = []
        for pattern in self._home.sessions:
            pattern = os.path.basename(pattern) if self._flat else pattern
            for path in glob.glob(os.path.join(glob.escape(self.where), pattern), recursive=True):
                named = self._home.id_in_name.fullmatch(os.path.basename(path))
                with contextlib.suppress(OSError):
                    if named and os.path.getsize(path):
                        found.append(Kept(named[1], os.path.getmtime(path), path=path))
        return sorted(found, key=lambda one: (one.changed, one.path))

    def described(self, kept: Kept) -> Kept:
        with contextlib.suppress(InvalidInput):
            first = LogInMemory(list(itertools.islice(file_at(kept.path).records([]), _FIRST_RECORDS)))
            if (tree := self._log.read_file(first).tree) is not None:
                return kept._replace(directory=tree.directory, parent=tree.parent)
        return kept

    def read(self, kept: Kept) -> Source:
        return read_source(file_at(kept.path), self.program.name)

    def add(self, written: Written, occasion: Occasion) -> str:
        place = self._home.place(written.id, occasion.directory, occasion.now)
        path = os.path.join(self.where, os.path.basename(place) if self._flat else place)
        os.makedirs(folder := os.path.dirname(path), 0o700, exist_ok=True)
        # The program must never find half a session. A link, unlike a rename, replaces nothing.
        with tempfile.NamedTemporaryFile(dir=folder, prefix=".turnkeep-") as file:
            file.writelines(dumps(record) + b"\n" for record in written.document)
            file.flush()
            os.fsync(file.fileno())
            os.link(file.name, path)
        return path


class _ByCommands(ProgramSessions):
    def __init__(self, program: Transcript, home: Commands) -> None:
        self._home = home
        super().__init__(program, home.resume, "its database")

    def listed(self) -> list[Kept]:
        rows = self._ask(*self._home.sessions)
        found = [Kept(row["id"], row["changed"], row["directory"], row["parent"]) for row in rows]
        return sorted(found, key=lambda one: one.changed)

    def read(self, kept: Kept) -> Source:
        return read_source(file_of(self._run(*self._home.get, kept.id), kept.id), self.program.name)

    def add(self, written: Written, occasion: Occasion) -> str:
        document = self._home.adapt(written.document, functools.partial(self._ask, folder=occasion.directory))
        with tempfile.TemporaryDirectory(prefix="turnkeep-") as folder:
            with open(path := os.path.join(folder, "session.json"), "wb") as file:
                file.write(dumps(document))
            self._run(*self._home.put, path, folder=occasion.directory)
        return f"{self.program.title}'s database"

    def _ask(self, *command: str, folder: str | None = None) -> Any:
        with at(f"what `{' '.join(command[:2])}` printed"):
            return json_text.parse(self._run(*command, folder=folder))

    def _run(self, name: str, *arguments: str, folder: str | None = None) -> bytes:
        if (command := shutil.which(name)) is None:
            raise NotFound(
                f"only `{name}` reaches {self.program.title}'s sessions, and it is not on the PATH"
            )
        # Into a pipe, a long output may be cut.
        with tempfile.TemporaryFile() as output:
            try:
                streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.PIPE}
                done = subprocess.run([command, *arguments], cwd=folder, timeout=_PATIENCE, **streams)  # type: ignore[call-overload]
            except subprocess.TimeoutExpired:
                raise TurnkeepError(f"`{name} {arguments[0]}` did not end in {_PATIENCE} seconds") from None
            output.seek(0)
            if done.returncode:
                said = (done.stderr or output.read()).decode(errors="replace").strip()[-500:]
                raise TurnkeepError(f"`{name} {arguments[0]}` failed: {said}")
            return output.read()
