"""Which file in a session's folder is which."""

import os
import re
from typing import Any

from turnkeep._model.values import loads
from turnkeep._stores.contract import Chunk, Row
from turnkeep._stores.files import disk

META = "session.meta.json"
BRANCHES = "branches"
DAMAGED = "damaged"
STAGED = ".staged-"

_NUMBERED = re.compile(r"msg_(\d{4}|[1-9]\d{4,17})\.json")
_STREAM = re.compile(r"stream_(\d+)\.jsonl")
# The Ruby original keeps another library's state beside its messages.
_NOT_MESSAGES = (META, "context.json")


class Folder:
    def __init__(self, path: str) -> None:
        self.path = path
        self.meta = os.path.join(path, META)
        self.branches = os.path.join(path, BRANCHES)
        self.names: dict[int, str] = {}

    def file(self, number: int, current: bool) -> str:
        name = self.names.get(number) or f"msg_{number:04d}.json"
        return f"{self.path if current else self.branches}{os.sep}{name}"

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
            if name.endswith(".json") and name not in _NOT_MESSAGES and not name.startswith(".")
        ]

    def rows(self) -> list[Row]:
        numbers = {name: number for number, name in self.names.items()}
        found = [(numbers.get(name) or number_in(name), current) for name, current in self.json_files()]
        return [
            (number, current, disk.read(self.file(number, current)))
            for number, current in sorted(found)
            if number
        ]

    def chunks(self) -> list[Chunk]:
        streams = [
            match
            for name in disk.names_in(self.path)
            if name[0] == "s" and (match := _STREAM.fullmatch(name))
        ]
        return [
            (int(match[1]), line)
            for match in streams
            for line in disk.read(os.path.join(self.path, match[0])).split(b"\n")[:-1]
        ]

    def adopt(self) -> list[Row]:
        """Numbers the messages of a folder that has no journal, in the order of `time.created`."""
        found = []
        ours = True
        for name, current in self.json_files():
            data = disk.read(os.path.join(self.path if current else self.branches, name))
            try:
                message = loads(data)
            except ValueError:
                # It keeps a place, to be reported as damaged when it is decoded.
                message = {"info": None, "turnkeep": None}
            if name.startswith("msg_") or (isinstance(message, dict) and "info" in message):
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

    def set_aside(self, path: str, sync: bool) -> None:
        if os.path.lexists(path):
            kept = os.path.join(self.path, DAMAGED)
            disk.make_folder(kept, sync)
            os.replace(path, os.path.join(kept, f"{os.path.basename(path)}.{len(os.listdir(kept)) + 1}"))

    def sweep(self) -> None:
        """Removes what writers had staged when they were killed."""
        for name in disk.names_in(self.path):
            if name.startswith(STAGED):
                disk.remove(os.path.join(self.path, name))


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
