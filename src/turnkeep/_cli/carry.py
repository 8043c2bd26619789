"""carry: a session from anywhere, as a new one of a coding agent."""

import os
import shlex
from typing import Annotated

import typer

from turnkeep import InvalidInput, NotFound, Session
from turnkeep._api.session import engine_of
from turnkeep._cli import files, session_lookup, terminal
from turnkeep._cli.import_files import in_memory
from turnkeep._cli.options import FromOption, StoreOption, format_option, session_argument
from turnkeep._operations import export as exporting
from turnkeep._operations.program_sessions import ProgramSessions, programs, sessions_of


def carry(
    source: Annotated[
        str, session_argument("A stored session, a file, PROGRAM:ID or PROGRAM:last.", "SOURCE")
    ],
    to: Annotated[str, format_option("--to", "The coding agent to continue in.", programs(), "PROGRAM")],
    source_format: FromOption = None,
    directory: Annotated[
        str | None,
        typer.Option(
            metavar="FOLDER",
            help="The folder that the agent will work in. The default is the session's own folder if it "
            "exists here, or else the current one.",
        ),
    ] = None,
    store: StoreOption = None,
) -> None:
    """Carry a session into a coding agent.

    This creates a new session in that program, and prints the command that resumes it there. The source is
    not changed, and anything that could not be carried over is listed.

    Examples:
      turnkeep carry claude-code:last --to codex
      turnkeep carry support-42 --to pi --directory ~/shop
    """
    target = sessions_of(to)
    if directory is not None and not os.path.isdir(directory):
        raise InvalidInput(f"--directory: there is no folder {directory}")
    if files.is_file(source):
        found = files.load(source, source_format)
        return _carry(
            in_memory(source, found), len(found.tree.children) if found.tree else 0, target, directory
        )
    with session_lookup.existing(store) as opened:
        try:
            session = session_lookup.find(opened, source)
        except NotFound:
            forms = f"nor PROGRAM:ID with one of {', '.join(programs())}"
            raise NotFound(f"{source!r} is no file, no session in this store, {forms}") from None
        return _carry(session, len(opened.sessions(parent=session.id)), target, directory)


def _carry(session: Session, children: int, target: ProgramSessions, directory: str | None) -> None:
    if not len(session):
        raise InvalidInput("the session has no messages to carry")
    occasion = exporting.new_occasion(engine := engine_of(session), directory)
    written = exporting.export(engine, target.program, occasion, anew=True)
    place = target.add(written, occasion)
    for sentence in written.left_out:
        terminal.remark(sentence, "yellow")
    if children:
        terminal.remark(
            f"Left out: subagents' own sessions, though not what they reported ({children:,}).", "yellow"
        )
    title = engine.read(lambda tree: tree.header.title)
    named = f" {title!r}" if title else " the session"
    terminal.remark(f"Carried{named} to {place}. Resume it with:", "dim")
    is_here = occasion.directory == os.path.realpath(os.curdir)
    going = "" if is_here else f"cd {shlex.quote(occasion.directory)} && "
    terminal.say(going + shlex.join([*target.resume, written.id]))
