"""annotate: your own notes on a message."""

from typing import Annotated

import typer

from turnkeep._cli import session_lookup, terminal
from turnkeep._cli.options import SessionArgument, StoreOption, parse_pairs


def annotate(
    name: SessionArgument,
    message: Annotated[str, typer.Argument(metavar="MESSAGE", help="A message's id.")],
    pairs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="KEY=VALUE",
            help="A note to set. The value is JSON or text, and null removes the key.",
            show_default=False,
        ),
    ] = None,
    store: StoreOption = None,
) -> None:
    """Set notes on a message, and print all its notes.

    Notes are your own data, such as a rating. They are never sent to a model.

    Examples:
      turnkeep annotate last msg_0004 rating=1 reason=outdated
    """
    values = parse_pairs(pairs, "a note", "rating=1")
    with session_lookup.opened(store, name) as session:
        terminal.say_json(session.annotate(message, values).metadata)
