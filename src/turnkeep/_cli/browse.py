"""Looking at what is stored: list, show and search."""

import dataclasses
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import typer

from turnkeep import InvalidInput, Message, Session, SessionInfo
from turnkeep._api.session import engine_of
from turnkeep._cli import session_lookup, terminal
from turnkeep._cli.options import (
    JsonOption,
    OwnerOption,
    SessionArgument,
    StoreOption,
)
from turnkeep._cli.printer import Printer, changed
from turnkeep._model import codec
from turnkeep._model.values import loads

_POLL_SECONDS = 0.2


def list_sessions(
    owner: OwnerOption = None,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", metavar="N", help="List at most N sessions.")
    ] = None,
    after: Annotated[
        str | None, typer.Option(metavar="CURSOR", help="List the next page, after a cursor from --json.")
    ] = None,
    parent: Annotated[
        str | None, typer.Option(metavar="SESSION", help="List only this session's children.")
    ] = None,
    interrupted: Annotated[
        bool, typer.Option("--interrupted", help="List only sessions whose run died.")
    ] = False,
    json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """List the sessions, newest first.

    Examples:
      turnkeep list -n 10
      turnkeep list --store sqlite:///agent.db --json
    """
    with session_lookup.existing(store) as opened:
        parent = None if parent is None else session_lookup.find(opened, parent).id
        sessions = opened.sessions(
            owner=owner, limit=limit, after=after, parent=parent, interrupted=interrupted
        )
    if json:
        terminal.say_json([dataclasses.asdict(info) | {"cursor": info.cursor} for info in sessions])
    elif sessions:
        terminal.table(("ID", "UPDATED", "MESSAGES", "TITLE"), map(_row, sessions))
        if len(sessions) == limit and sys.stdout.isatty():
            terminal.remark(f"There may be more; add --after {sessions[-1].cursor}", "dim")
    elif sys.stdout.isatty():
        terminal.remark("No sessions. `turnkeep import` and `turnkeep chat` make them.", "dim")


def _row(info: SessionInfo) -> tuple[str, ...]:
    title = f"[{info.problem}]" if info.problem else info.title or ""
    return info.id, terminal.local_time(info.updated), str(info.length), title


def show(
    name: SessionArgument,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing what is added.")] = False,
    last: Annotated[
        int | None, typer.Option("--last", "-n", metavar="N", min=0, help="Print only the newest N messages.")
    ] = None,
    before: Annotated[
        str | None,
        typer.Option(
            metavar="MESSAGE", help="Print the 50 messages before this one, or as many as --last says."
        ),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Shorten nothing, even on a terminal.")] = False,
    json: Annotated[
        bool, typer.Option("--json", help="Print the messages as stored; with --follow, one line per change.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Print a session's current branch.

    Examples:
      turnkeep show last
      turnkeep show support-42 --follow
      turnkeep show support-42 --last 20 --before msg_0120
    """
    paged = last is not None or before is not None
    if follow and paged:
        raise InvalidInput("--follow prints the whole branch, so it does not go with --last or --before")
    with session_lookup.opened(store, name) as session:
        page = session.recent_messages(50 if last is None else last, before=before) if paged else None
        versions = _versions(session) if follow else iter([session.messages if page is None else page])
        if json and not follow:
            terminal.say_json([_as_stored(message) for message in next(versions)])
        elif json:
            shown: Sequence[Message] = ()
            for messages in versions:
                for message in changed(shown, messages):
                    terminal.say_json(_as_stored(message), indent=None)
                shown = messages
        else:
            _print_session(session, versions, Printer(brief=sys.stdout.isatty() and not full))


def _print_session(session: Session, versions: Iterator[Sequence[Message]], printer: Printer) -> None:
    terminal.say(f"{session.id}  {terminal.one_line(session.info.title or '')}".rstrip(), "bold")
    for message in engine_of(session).read(lambda tree: tree.header.setup.system):
        printer.add(message)
    try:
        for messages in versions:
            printer.update(messages)
    finally:
        printer.end_line()


def _versions(session: Session) -> Iterator[Sequence[Message]]:
    """The messages, now and each time that they change."""
    last = None
    while True:
        if (messages := session.messages) is not last:
            yield (last := messages)
        time.sleep(_POLL_SECONDS)


def _as_stored(message: Message) -> Any:
    return loads(codec.encode(message))


def search(
    words: Annotated[
        list[str], typer.Argument(metavar="WORD", help="The words to find. A message must have them all.")
    ],
    owner: OwnerOption = None,
    limit: Annotated[int, typer.Option("--limit", "-n", metavar="N", help="List at most N messages.")] = 50,
    json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Find messages by their text or tool output.

    Case and accents do not matter. Branches that were left are searched too.

    Examples:
      turnkeep search refund order 17
    """
    with session_lookup.existing(store) as opened:
        hits = opened.search(" ".join(words), owner=owner, limit=limit)
    if json:
        terminal.say_json([dataclasses.asdict(hit) for hit in hits])
        return
    rows = [
        (hit.session_id, hit.message_id, hit.role + " (left)" * (not hit.current), hit.snippet)
        for hit in hits
    ]
    # The match is in the middle of a snippet, so cutting its end could hide it.
    terminal.table(("SESSION", "MESSAGE", "ROLE", "TEXT"), rows, wrap=True)
    if len(hits) == limit:
        terminal.remark("There may be more; --limit raises the limit.", "dim")
    elif not hits:
        terminal.remark("No message has all of those words.", "dim")
