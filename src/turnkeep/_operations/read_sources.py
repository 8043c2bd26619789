"""Reading the histories in a source: a single one, a session with its subagents, or many in a row."""

import contextlib
import itertools
import os
from collections.abc import Generator, Iterable, Iterator
from typing import NamedTuple

from turnkeep._errors import InvalidInput
from turnkeep._ingest import json_stream, json_text, many
from turnkeep._ingest.detect import AnyFormat
from turnkeep._ingest.history import Source, format_named, read_history, source_of
from turnkeep._ingest.json_stream import Entry
from turnkeep._operations.source_file import SourceFile, file_of, open_path
from turnkeep._transcripts.common.log import FIRST_RECORDS, Log
from turnkeep._transcripts.common.log_file import LogFile
from turnkeep._transcripts.registry import TRANSCRIPTS

_LONGEST_FIRST_LINE = 64 << 20


class Found(NamedTuple):
    """A conversation, or why it cannot be read. `place` is "" if it is all that its source holds."""

    outcome: Source | InvalidInput
    place: str = ""
    # What a batch calls it.
    name: str | None = None

    @property
    def source(self) -> Source:
        if isinstance(self.outcome, InvalidInput):
            raise self.outcome
        return self.outcome


def read_source(source: object, format: str | None = None) -> Source:
    with contextlib.closing(read_sources(source, format)) as found:
        first = next(found)
        if first.place and next(found, None) is not None:
            raise InvalidInput(_named(source, "it holds many conversations; read_all() goes through them"))
        return first.source


def read_sources(source: object, format: str | None = None) -> Generator[Found, None, None]:
    """A fault that ends the reading is raised. Errors and problems name the source."""
    given = None if format is None else format_named(format)
    try:
        for found in _of_anything(source, given):
            if isinstance(outcome := found.outcome, InvalidInput):
                yield found._replace(outcome=InvalidInput(_named(source, f"{found.place}: {outcome}")))
            else:
                yield found._replace(outcome=_with_problems_named(outcome, source))
    except InvalidInput as error:
        raise InvalidInput(_named(source, str(error))) from None


def read_subagents(source: Source) -> Iterator[Found]:
    """The sessions of the subagents that a program's session started."""
    if source.tree is None or not isinstance(log := source.format, Log):
        return
    for file in source.tree.children:
        try:
            child = _with_problems_named(source_of(log, log.read_file(file)), file)
        except InvalidInput as error:
            yield Found(InvalidInput(_named(file, str(error))))
            continue
        if child.tree and child.tree.parent == source.tree.id != child.tree.id:
            yield Found(child)


def _named(source: object, text: str) -> str:
    name = os.fsdecode(source) if isinstance(source, os.PathLike) else ""
    name = source.name if isinstance(source, LogFile) else name
    return f"{name}: {text}" if name else text


def _with_problems_named(found: Source, source: object) -> Source:
    return found._replace(problems=[_named(source, problem) for problem in found.problems])


def _of_anything(source: object, given: AnyFormat | None) -> Iterator[Found]:
    if isinstance(source, os.PathLike):
        with open_path(os.fsdecode(source)) as file:
            yield from _of_file(file, given)
    elif isinstance(source, SourceFile):
        yield from _of_file(source, given)
    elif isinstance(source, str):
        if source[-100:].rstrip().endswith((".json", ".jsonl")):
            raise InvalidInput("a str is read as JSON text, never as a path; pass a pathlib.Path")
        yield from _of_file(file_of(source.encode("utf-8", "surrogatepass")), given)
    elif isinstance(source, bytes | bytearray):
        yield from _of_file(file_of(bytes(source)), given)
    else:
        yield from _of_document(source, given)


def _of_file(file: SourceFile, given: AnyFormat | None) -> Iterator[Found]:
    if _is_list_of_conversations(file):
        yield from _each(file.listed(), given, "conversation {count}, at line {line}")
        return
    first = _first_lines(file)
    logs = [one for one in TRANSCRIPTS.values() if isinstance(one, Log) and given in (None, one)]
    if log := next((one for one in logs if one.claims(first)), None):
        file.expect_size_of_one()
        yield Found(source_of(log, log.read_file(file)))
    elif any(map(many.is_conversation, first[:1])) or 2 * sum(map(many.is_conversation, first)) > len(first):
        yield from _each(json_stream.of_lines(file.lines()), given, "line {line}")
    else:
        yield from _of_document(json_text.parse(file.whole()), given)


def _is_list_of_conversations(file: SourceFile) -> bool:
    with contextlib.suppress(InvalidInput):
        return any(many.is_conversation(entry.value) for entry in itertools.islice(file.listed(), 1))
    return False


def _first_lines(file: SourceFile) -> list[object]:
    """Their values, if it is JSON Lines. A document that is spread over lines has few that stand alone."""
    lines: list[bytes] = []
    with contextlib.suppress(InvalidInput):
        lines = list(itertools.islice(file.lines(_LONGEST_FIRST_LINE), FIRST_RECORDS))
    if sum(not line.isspace() for line in lines) < 2 or b"```" in lines[0][:10]:
        return []
    entries = list(json_stream.of_lines(lines))
    values: list[object] = [one.value for one in entries if one.value and isinstance(one.value, dict | list)]
    return values if 2 * len(values) >= len(entries) else []


def _of_document(document: object, given: AnyFormat | None) -> Iterator[Found]:
    if (listed := many.conversations_in(document)) is None:
        yield Found(read_history(document, given))
    else:
        yield from _each(itertools.starmap(Entry, enumerate(listed, 1)), given, "conversation {count}")


def _each(entries: Iterable[Entry], given: AnyFormat | None, pattern: str) -> Iterator[Found]:
    for count, entry in enumerate(entries, 1):
        outcome: Source | InvalidInput
        try:
            outcome = InvalidInput(entry.fault) if entry.fault else many.read_conversation(entry.value, given)
        except InvalidInput as error:
            outcome = error
        yield Found(outcome, pattern.format(count=count, line=entry.line), many.name_of(entry.value))
