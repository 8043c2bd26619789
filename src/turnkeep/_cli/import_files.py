"""import: histories from a file, or all of a coding agent's, into the store."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import Annotated

import typer

import turnkeep
from turnkeep import Conflict, InvalidInput, Session, Store
from turnkeep._api.session import session_on
from turnkeep._api.store import catalogue_of
from turnkeep._cli import batch, files, terminal
from turnkeep._cli.options import FILE_HELP, FromOption, NewIdOption, StoreOption
from turnkeep._ingest.history import Source
from turnkeep._model.arguments import counted
from turnkeep._operations import import_history as importing
from turnkeep._operations.program_sessions import programs, sessions_of
from turnkeep._operations.read_sources import Found, read_subagents
from turnkeep._transcripts.transcript import Transcript


def import_history(
    file: Annotated[str | None, typer.Argument(metavar="FILE", help=FILE_HELP, show_default=False)] = None,
    source_format: FromOption = None,
    every: Annotated[
        bool, typer.Option("--all", help="Import every session of the coding agent that --from names.")
    ] = False,
    new_id: NewIdOption = None,
    title: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The session's title, by default the file's name.")
    ] = None,
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Who the session belongs to.")] = None,
    store: StoreOption = None,
) -> None:
    """Store a history file as a session, and print its id.

    A broken history is stored as it is. Importing the same history again prints the same id and keeps the
    title, and adds any messages that a coding agent's session has gained. In a file of many conversations,
    each one becomes a session.

    Examples:
      turnkeep import request.json --id support-42
      turnkeep import codex:last
      turnkeep import --from claude-code --all
    """
    if every and (file or new_id or title or source_format not in programs()):
        raise InvalidInput(f"--all takes no file, id or title, and a --from of {', '.join(programs())}")
    if every:
        return _import_program(source_format, owner, store)
    if file is None:
        raise InvalidInput("name a FILE, or a program with --from PROGRAM --all")
    if not isinstance(source := files.load_all(file, source_format), Source):
        if new_id is not None:
            raise InvalidInput(f"{file} holds many conversations, and --id can name only one")
        return _import_many(source, file, title, owner, store)
    with turnkeep.open(store) as opened:
        importer = Importer(opened, owner)
        session, created = importer.add(source, new_id, title_for(file, source) if title is None else title)
        messages = counted(len(session), "message")
        again = f"This history was imported before; its session has {messages}."
        terminal.remark(
            f"Imported {messages} from the {source.format.name} format." if created else again, "dim"
        )
        if subagents := importer.counts.total() - 1:
            terminal.remark(f"It has {counted(subagents, 'child session')}, of its subagents.", "dim")
        terminal.say(session.id)
    raise typer.Exit(bool(importer.failures))


def title_for(file: str, source: Source) -> str | None:
    titled = isinstance(source.format, Transcript) and source.format.has_titles
    return None if file == files.STANDARD or titled else os.path.basename(file)


class Importer:
    """Imports sessions with their subagents, and keeps count."""

    def __init__(self, store: Store, owner: str | None = None) -> None:
        self._catalogue, self._owner = catalogue_of(store), owner
        # The sessions that were created, under True, and those that were there already, under False.
        self.counts: Counter[bool] = Counter()
        self.failures = 0
        self._seen: set[str] = set()

    def add(
        self, source: Source, new_id: str | None = None, title: str | None = None, parent: str | None = None
    ) -> tuple[Session, bool]:
        engine, created = importing.import_history(
            self._catalogue, source, new_id, title, self._owner, parent
        )
        # One session of a program may be in several files, or come up again as a subagent's.
        is_first = engine.id not in self._seen
        self.counts[created] += is_first
        if source.tree is not None:
            self._seen.add(engine.id)
        for child in read_subagents(source) if is_first or parent is None else ():
            try:
                files.report_problems(child.source)
                name = child.source.tree.id if new_id and child.source.tree else None
                self.add(child.source, name and f"{new_id}-{name}", parent=engine.id)
            except (InvalidInput, Conflict) as error:
                self.fail(error)
        return session_on(self._catalogue, engine), created

    def fail(self, error: Exception) -> None:
        terminal.complain(str(error))
        self.failures += 1

    @property
    def summary(self) -> str:
        before = f"; {self.counts[False]:,} had been imported before" * bool(self.counts[False])
        return f"Imported {counted(self.counts[True], 'new session')}{before}."


def _import_many(
    many: Iterator[Found], file: str, title: str | None, owner: str | None, store: str | None
) -> None:
    def add(found: Found) -> None:
        name = title_for(file, found.source)
        own = found.name or (name and f"{name}, {found.place}")
        terminal.say(importer.add(found.source, title=own if title is None else title)[0].id)

    with turnkeep.open(store) as opened:
        importer = Importer(opened, owner)
        files.for_each(many, add, lambda: importer.summary)


def _import_program(program: str | None, owner: str | None, store: str | None) -> None:
    sessions = sessions_of(program)
    # A child needs its parent to be there.
    listed = sorted(map(sessions.described, sessions.listed()), key=lambda one: one.parent is not None)
    by_name = {one.path or one.id: one for one in listed}
    if not listed:
        terminal.remark(f"{sessions.program.title} has no session in {sessions.where}.", "dim")
        return
    ids: dict[str, str] = {}

    def add(name: str) -> None:
        try:
            files.report_problems(source := sessions.read(kept := by_name[name]))
            if source.messages or (source.tree and source.tree.messages):
                ids[kept.id] = importer.add(source, parent=ids.get(kept.parent or ""))[0].id
        except InvalidInput as error:
            importer.fail(error)

    with turnkeep.open(store) as opened:
        importer = Importer(opened, owner)
        failures = batch.for_each(list(by_name), "Importing", add)[1] + importer.failures
    for session_id in ids.values():
        terminal.say(session_id)
    terminal.remark(importer.summary + f" {failures:,} failed." * bool(failures), "dim")
    raise typer.Exit(bool(failures))


def in_memory(file: str, source: Source) -> Session:
    """For a command that needs a session, and is to store none."""
    catalogue = catalogue_of(turnkeep.open("memory:"))
    engine, _ = importing.import_history(catalogue, source, None, title_for(file, source), None)
    return session_on(catalogue, engine)
