"""Which file in a session's folder is which."""

import itertools
import math
import os
import re
from collections.abc import Collection
from typing import Any

from turnkeep._model.values import loads
from turnkeep._stores import disk
from turnkeep._stores.contract import Row
from turnkeep._stores.files import journal

META = "session.meta.json"
NO_HEADER = b"{}"
STAGED = ".staged-"

# For a wider range of numbers, listing the folder is quicker than trying each.
_MOST_TRIED = 1024
_NUMBERED = re.compile(r"msg_(\d{4}|[1-9]\d{4,17})\.json", re.ASCII)
_STREAM = re.compile(r"stream_(\d+)\.jsonl", re.ASCII)
# The Ruby original keeps another library's state beside its messages.
_CONTEXT = "context.json"
_NOT_MESSAGES = (META, _CONTEXT)


class Folder:
    def __init__(self, path: str, sync: bool) -> None:
        self.path, self.sync = path, sync
        self.meta = f"{path}{os.sep}{META}"
        self.journal = f"{path}{os.sep}{journal.NAME}"
        self.context = f"{path}{os.sep}{_CONTEXT}"
        self.branches = f"{path}{os.sep}branches"
        self.damaged = f"{path}{os.sep}damaged"
        self.attachments = f"{path}{os.sep}attachments"
        self.index = f"{path}{os.sep}index.txt"
        self.names: dict[int, str] = {}

    def file(self, number: int, current: bool) -> str:
        return self._path_of(self.names.get(number) or f"msg_{number:04d}.json", current)

    def attachment(self, digest: str) -> str:
        return f"{self.attachments}{os.sep}{digest}"

    def stream(self, number: int) -> str:
        return f"{self.path}{os.sep}stream_{number:04d}.jsonl"

    def staged(self, offset: int, index: int | str) -> str:
        """The journal's offset ties a staged file to the one commit that may use it."""
        return f"{self.path}{os.sep}{STAGED}{offset}-{index}"

    def json_files(self) -> list[tuple[str, bool]]:
        """The files that may be messages, and whether each is on the current branch."""
        return [
            (name, current)
            for folder, current in ((self.path, True), (self.branches, False))
            for name in disk.names_in(folder)
            if name.endswith(".json") and name not in _NOT_MESSAGES and name[0] != "."
        ]

    def _path_of(self, name: str, current: bool) -> str:
        return f"{self.path if current else self.branches}{os.sep}{name}"

    def _numbered(self) -> list[tuple[int, bool, str]]:
        """Each file's number, or 0 if it has none or its number is another file's."""
        numbers = {name: number for number, name in self.names.items()}
        return [
            (numbers.get(name) or (0 if (own := number_in(name)) in self.names else own), current, name)
            for name, current in self.json_files()
        ]

    def rows(self, first: int = 1, last: float = math.inf) -> list[Row]:
        """Those in a range of numbers, in order."""
        folders = self._path_of("", False), self._path_of("", True)
        if last - first > _MOST_TRIED or self.names:
            files = [file for file in sorted(self._numbered()) if max(first, 1) <= file[0] <= last]
        else:
            sides = (False, True) if os.path.isdir(self.branches) else (True,)
            numbers = range(max(first, 1), int(last) + 1)
            files = [(number, current, f"msg_{number:04d}.json") for number in numbers for current in sides]
        return [
            (number, current, data)
            for number, current, name in files
            if (data := disk.read_if_there(folders[current] + name)) is not None
        ]

    def has(self, number: int) -> bool:
        return os.path.lexists(self.file(number, True)) or os.path.lexists(self.file(number, False))

    def strays(self) -> list[str]:
        """Messages that another program has added, under names that give them no place in the order."""
        paths = [self._path_of(name, current) for number, current, name in self._numbered() if not number]
        return [path for path in paths if _is_message(os.path.basename(path), _parsed(disk.read(path)))]

    def _stats(self) -> list[tuple[str, os.stat_result]]:
        return [(name, os.stat(self._path_of(name, current))) for name, current in self.json_files()]

    def listing(self) -> tuple[int, int]:
        """The cursor of a folder that has no journal."""
        stats = self._stats() + ([(META, os.stat(self.meta))] if os.path.exists(self.meta) else [])
        return hash(frozenset((name, stat.st_mtime_ns, stat.st_size) for name, stat in stats)), -1

    def modified(self) -> int:
        """When it last changed, in microseconds, for want of a commit to say so."""
        stats = [stat for _, stat in self._stats()] or [os.stat(self.meta)]
        return max(stat.st_mtime_ns for stat in stats) // 1000

    def streams(self, numbers: list[int] | None = None) -> list[tuple[int, str]]:
        """Each stream's number and path. Pass `numbers` to save a listing of the folder."""
        if numbers is not None:
            return [(number, path) for number in numbers if os.path.exists(path := self.stream(number))]
        return [
            (int(match[1]), self._path_of(name, True))
            for name in disk.names_in(self.path)
            if name[0] == "s" and (match := _STREAM.fullmatch(name))
        ]

    def adopt(self) -> list[Row]:
        """Numbers the messages of a folder that has no journal, in the order of `time.created`."""
        found = []
        ours = True
        for name, current in self.json_files():
            data = disk.read(self._path_of(name, current))
            if _is_message(name, message := _parsed(data)):
                ours = ours and isinstance(message, dict) and "turnkeep" in message
                found.append((_order(message), number_in(name), name, current, data))
        all_numbered = all(file[1] for file in found)
        # Within a millisecond, numbered names are in order. Our own files are in that order throughout.
        found.sort(key=lambda file: (0 if ours else file[0][0], file[1]) if all_numbered else file[:3])
        numbers = [file[1] for file in found]
        if not all_numbered or numbers != sorted(numbers):
            numbers = list(range(1, len(found) + 1))
        pairs = list(zip(numbers, found, strict=True))
        self.names = {number: file[2] for number, file in pairs if number != file[1]}
        return [(number, file[3], file[4]) for number, file in pairs]

    def last_number(self, rows: list[Row]) -> int:
        """No new file may take a name or a number that an adopted one has."""
        return max([rows[-1][0] if rows else 0, *self.names, *map(number_in, self.names.values())])

    def put(self, path: str, data: bytes) -> None:
        """Writes one file, whole or not at all, outside any commit."""
        staged = self.staged(0, "file")
        try:
            disk.write(staged, data, self.sync)
            os.replace(staged, path)
        finally:
            disk.remove(staged)

    def spare_name(self, path: str) -> str:
        """Where to set a file aside, so that it replaces none that was set aside before."""
        disk.make_folder(self.damaged, self.sync)
        name = os.path.basename(path).lstrip(".")
        spares = (f"{self.damaged}{os.sep}{name}.{count}" for count in itertools.count(1))
        return next(spare for spare in spares if not os.path.lexists(spare))

    def staged_files(self) -> list[str]:
        return [self._path_of(name, True) for name in disk.names_in(self.path) if name.startswith(STAGED)]

    def sweep(self) -> None:
        """Removes what writers had staged when they were killed."""
        for path in self.staged_files():
            disk.remove(path)

    def drop_attachments(self, kept: Collection[str] = ()) -> None:
        for name in disk.names_in(self.attachments):
            if name not in kept:
                disk.remove(self.attachment(name))

    def flush_all(self) -> None:
        for path in (self.damaged, self.attachments, self.branches, self.path):
            if self.sync and os.path.isdir(path):
                disk.flush_folder(path)
        # A line must not outlast the files that it names.
        if self.sync and os.path.exists(self.journal):
            disk.flush_file(self.journal)


def _parsed(data: bytes) -> Any:
    try:
        return loads(data)
    except ValueError:
        # It keeps a place, to be reported as damaged when it is decoded.
        return {"info": None, "turnkeep": None}


def _is_message(name: str, content: Any) -> bool:
    return name.startswith("msg_") or (isinstance(content, dict) and "info" in content)


def number_in(name: str) -> int:
    match = _NUMBERED.fullmatch(name)
    return int(match[1]) if match else 0


def _order(message: Any) -> tuple[float, float]:
    """Messages of one millisecond are told apart by their parts, which the Ruby original numbers in turn."""
    try:
        created = float(message["info"]["time"]["created"])
    except (LookupError, TypeError, ValueError):
        return float("inf"), 0
    try:
        return created, int(message["parts"][0]["id"].removeprefix("prt_"))
    except (LookupError, TypeError, ValueError, AttributeError):
        return created, float("inf")
