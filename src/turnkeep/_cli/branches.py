"""Moving through a session's history: undo, redo, branches, siblings, switch and fork."""

from typing import Annotated

import typer

from turnkeep import Conflict, NotFound, Session
from turnkeep._api.session import engine_of
from turnkeep._cli import session_lookup, terminal
from turnkeep._cli.options import JsonOption, NewIdOption, SessionArgument, StoreOption
from turnkeep._cli.printer import preview
from turnkeep._model.arguments import counted


def undo(name: SessionArgument, store: StoreOption = None) -> None:
    """Take back the last user message and everything after it.

    Nothing is erased. The messages remain as a branch, and `turnkeep redo` brings them back.

    Examples:
      turnkeep undo last
    """
    with session_lookup.opened(store, name) as session:
        terminal.say(undo_in(session))


def undo_in(session: Session) -> str:
    if not (taken := session.undo_last()):
        raise Conflict(f"session {session.id!r} has nothing to undo")
    return f"Took back {counted(len(taken), 'message')}: {preview(taken)}".removesuffix(": ")


def redo(name: SessionArgument, store: StoreOption = None) -> None:
    """Reverse the last undo or switch.

    Examples:
      turnkeep redo last
    """
    with session_lookup.opened(store, name) as session:
        terminal.say(redo_in(session))


def redo_in(session: Session) -> str:
    length, restored = len(session), session.redo()
    if restored:
        return f"Restored {counted(len(restored), 'message')}: {preview(restored)}".removesuffix(": ")
    if len(session) == length:
        raise Conflict(f"session {session.id!r} has nothing to redo; `turnkeep branches` lists what was left")
    return f"Went back to {counted(len(session), 'message')}."


def branches(name: SessionArgument, json: JsonOption = False, store: StoreOption = None) -> None:
    """List the branches that a session has left.

    Examples:
      turnkeep branches last
    """
    with session_lookup.opened(store, name) as session:
        found = session.branches()
    if json:
        terminal.say_json(
            [
                {"id": one.id, "after": one.after, "length": len(one.messages), "text": preview(one.messages)}
                for one in found
            ]
        )
    elif found:
        rows = [(one.id, one.after or "-", str(len(one.messages)), preview(one.messages)) for one in found]
        terminal.table(("BRANCH", "AFTER", "MESSAGES", "TEXT"), rows)
    else:
        terminal.remark("This session has left no branch.", "dim")


def siblings(
    name: SessionArgument,
    message: Annotated[str, typer.Argument(metavar="MESSAGE", help="A message's id.")],
    json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """List a message and its alternatives on other branches.

    Examples:
      turnkeep siblings last msg_0004
    """
    with session_lookup.opened(store, name) as session:
        found = session.siblings(message)
        current = engine_of(session).read(
            lambda tree: [tree.is_current(tree.number_of(one.id)) for one in found]
        )
    versions = zip(found, current, strict=True)
    if json:
        terminal.say_json([one.to_dict() | {"current": is_current} for one, is_current in versions])
    else:
        rows = [
            (one.id, one.role + " (left)" * (not is_current), preview([one])) for one, is_current in versions
        ]
        terminal.table(("MESSAGE", "ROLE", "TEXT"), rows)


def switch(
    name: SessionArgument,
    branch: Annotated[
        str, typer.Argument(metavar="BRANCH", help="A branch's id, or the id of the message to end on.")
    ],
    store: StoreOption = None,
) -> None:
    """Return to a branch, or rewind to a message.

    Examples:
      turnkeep switch last branch_4
      turnkeep switch last msg_0002
    """
    with session_lookup.opened(store, name) as session:
        try:
            session.switch(branch)
        except NotFound:
            raise NotFound(
                f"session {session.id!r} has no branch or message {branch!r}; `turnkeep branches` lists them"
            ) from None
        terminal.say(f"Switched to {branch}, with {counted(len(session), 'message')}.")


def fork(
    name: SessionArgument,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="MESSAGE", help="The last message to copy. By default the whole branch is copied."
        ),
    ] = None,
    new_id: NewIdOption = None,
    store: StoreOption = None,
) -> None:
    """Copy a session into a new one, and print the new id.

    Examples:
      turnkeep fork support-42 --at msg_0004 --id second-try
    """
    with session_lookup.opened(store, name) as session:
        terminal.say(session.fork(new_id, at=at).id)
