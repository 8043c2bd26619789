"""A file, a stream or a text that is to be read, perhaps more than once and never all at once."""

import contextlib
import functools
import glob
import io
import json
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from typing import IO, TextIO

from turnkeep._errors import InvalidInput
from turnkeep._ingest import json_stream, json_text
from turnkeep._ingest.json_stream import Entry
from turnkeep._ingest.json_text import MAX_SOURCE_BYTES
from turnkeep._model.arguments import describe
from turnkeep._transcripts.common.log_file import LogFile, Record
from turnkeep._wire.fields import Json

_IN_MEMORY = 8 << 20


class SourceFile(LogFile):
    """Each reading opens it anew. `path` is where it lies, if it is a plain file."""

    def __init__(self, opener: Callable[[], IO[bytes]], name: str = "", path: str = "") -> None:
        self._opener, self.name, self.path = opener, name, path
        self.stem = os.path.splitext(os.path.basename(path))[0]

    @contextlib.contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with _reading(), self._opener() as file:
            yield file

    def expect_size_of_one(self) -> None:
        with self._opened() as file:
            json_text.expect_size(file.seek(0, os.SEEK_END))

    def whole(self) -> bytes:
        self.expect_size_of_one()
        with self._opened() as file:
            return file.read()

    def lines(self, longest: int = MAX_SOURCE_BYTES) -> Iterator[bytes]:
        """In UTF-8, which the parser takes as it is."""
        with self._opened() as file, _as_text(file) as text:
            is_utf_8 = text.encoding.startswith("utf-8")
            while line := (file if is_utf_8 else text).readline(longest + 1):
                if len(line) > longest:
                    raise InvalidInput(f"a line is over the limit of {longest >> 20:,} MiB")
                yield line if isinstance(line, bytes) else line.encode("utf-8", "surrogatepass")

    def listed(self) -> Iterator[Entry]:
        with self._opened() as file, _as_text(file) as text:
            yield from json_stream.of_list(text.read)

    def records(self, problems: list[str]) -> Iterator[Record]:
        for line, value, fault, is_torn in json_stream.of_lines(self.lines()):
            if type(value) is dict:
                yield line, value
            elif fault == json_stream.NOT_UTF_8:
                raise InvalidInput(f"line {line}: {fault}")
            elif is_torn:
                problems.append(f"line {line}, the last, is cut off, and was left out")
            else:
                problems.append(f"line {line} is damaged, and was left out ({fault or describe(value)})")

    def records_with(self, word: str) -> Iterator[Json]:
        lines = (line for line in self.lines() if word.encode("utf-8", "replace") in line)
        return (entry.value for entry in json_stream.of_lines(lines) if type(entry.value) is dict)

    def nearby(self, *patterns: str) -> Sequence[LogFile]:
        folder = glob.escape(os.path.dirname(os.path.abspath(self.path)))
        searches = (os.path.normpath(os.path.join(folder, one)) for one in patterns if self.path)
        found = (path for one in searches for path in sorted(glob.glob(one, recursive=True)))
        return [file_at(path) for path in dict.fromkeys(found) if os.path.isfile(path)]


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror or error}") from None


@contextlib.contextmanager
def _as_text(file: IO[bytes]) -> Iterator[TextIO]:
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    try:
        with io.TextIOWrapper(file, encoding, "surrogatepass", newline="\n") as text:
            yield text
    except UnicodeDecodeError:
        raise InvalidInput(f"not {encoding.upper().removesuffix('-SIG')} text; save it as UTF-8") from None


def _opener(path: str) -> Callable[[], IO[bytes]]:
    def opened() -> IO[bytes]:
        return open(path, "rb")

    return opened


def file_at(path: str) -> SourceFile:
    return SourceFile(_opener(path), path, path)


def file_of(data: bytes, name: str = "") -> SourceFile:
    return SourceFile(functools.partial(io.BytesIO, data), name)


@contextlib.contextmanager
def open_path(path: str) -> Iterator[SourceFile]:
    with contextlib.ExitStack() as stack:
        with _reading():
            is_plain = stat.S_ISREG(os.stat(path).st_mode)
            file = file_at(path) if is_plain else stack.enter_context(_open_pipe(path))
        yield file


@contextlib.contextmanager
def _open_pipe(path: str) -> Iterator[SourceFile]:
    with open(path, "rb") as pipe, open_stream(pipe, path) as file:
        yield file


@contextlib.contextmanager
def open_stream(stream: IO[bytes], name: str) -> Iterator[SourceFile]:
    """A pipe can be read only once, so a long one goes to a private file."""
    import tempfile

    if len(data := stream.read(_IN_MEMORY)) < _IN_MEMORY:
        yield file_of(data, name)
        return
    with tempfile.TemporaryDirectory(prefix="turnkeep-") as folder:
        with open(path := os.path.join(folder, "input"), "wb") as copy:
            while data:
                copy.write(data)
                json_text.expect_size(copy.tell())
                data = stream.read(_IN_MEMORY)
        yield SourceFile(_opener(path), name)
