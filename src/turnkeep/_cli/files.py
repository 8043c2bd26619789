"""The files that a command is told to read or write. `-` is the standard stream."""

import contextlib
import io
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import typer

from turnkeep._cli import terminal
from turnkeep._errors import InvalidInput
from turnkeep._ingest.history import Source
from turnkeep._operations.program_sessions import programs, sessions_of
from turnkeep._operations.read_sources import Found, read_sources
from turnkeep._operations.source_file import open_stream

STANDARD = "-"
BAD_INPUT = 2


def is_file(name: str) -> bool:
    """Whether the name is something for `load`, and not a stored session's id."""
    return name == STANDARD or os.path.basename(name) != name or os.path.isfile(name) or _is_in_program(name)


def _is_in_program(name: str) -> bool:
    """Whether it has the form PROGRAM:ID."""
    program, colon, _ = name.partition(":")
    return bool(colon) and program in programs() and not os.path.exists(name)


def _found_in(file: str, format: str | None) -> Iterator[Found]:
    if _is_in_program(file):
        program, _, session = file.partition(":")
        yield Found(sessions_of(program).find(session))
    elif file == STANDARD:
        with open_stream(sys.stdin.buffer if sys.stdin else io.BytesIO(), "standard input") as stream:
            yield from read_sources(stream, format)
    else:
        yield from read_sources(Path(file), format)


def load_all(file: str, format: str | None = None) -> Source | Iterator[Found]:
    """The file's one history, or an iterator if it holds several."""
    found = _found_in(file, format)
    first = next(found)
    if (second := next(found, None)) is not None:
        return itertools.chain([first, second], found)
    report_problems(first.source)
    return first.source


def load(file: str, format: str | None = None) -> Source:
    if not isinstance(source := load_all(file, format), Source):
        raise InvalidInput(f"{file} holds many conversations; `turnkeep import` makes a session of each")
    return source


def report_problems(source: Source) -> None:
    for problem in source.problems:
        terminal.remark(problem, "yellow")


def for_each(many: Iterator[Found], job: Callable[[Found], object], summary: Callable[[], str]) -> None:
    """A conversation that cannot be read does not stop the rest, but the command fails in the end."""
    unread = 0
    for found in many:
        try:
            job(found)
        except InvalidInput as error:
            terminal.complain(str(error) if error is found.outcome else f"{found.place}: {error}")
            unread += 1
    terminal.remark(summary() + f" {unread:,} could not be read." * bool(unread), "dim")
    if unread:
        raise typer.Exit(BAD_INPUT)


def expect_apart(file: str, output: str | None) -> None:
    if output and os.path.exists(file) and os.path.exists(output) and os.path.samefile(file, output):
        raise InvalidInput(f"{output} is the file being read; write to another, so that the original stays")


@contextlib.contextmanager
def writing(output: str | None) -> Iterator[Callable[[str], object]]:
    """A new file is private, as the store's own are."""
    if output is None or output == STANDARD:
        yield terminal.emit
        return
    try:
        with open(output, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            yield lambda text: file.write(text.encode("utf-8", "backslashreplace"))
    except OSError as error:
        raise OSError(error.errno, f"cannot be written: {error.strerror}", output) from None


def write(text: str, output: str | None) -> None:
    with writing(output) as put:
        put(text)
