"""copy: sessions from one store to another."""

from collections import Counter
from typing import Annotated

import typer

import turnkeep
from turnkeep import NotFound
from turnkeep._api.store import catalogue_of
from turnkeep._cli import session_lookup, terminal
from turnkeep._cli.batch import for_each
from turnkeep._cli.options import StoreOption
from turnkeep._operations import copy as copying


def copy(
    first: Annotated[
        str,
        typer.Argument(
            metavar="FROM",
            help="The store to copy from. If you name only one store, it is the destination, and --store is "
            "the source.",
        ),
    ],
    second: Annotated[
        str | None, typer.Argument(metavar="TO", help="The store to copy to.", show_default=False)
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option("--session", metavar="SESSION", help="Copy only this session. You can repeat this."),
    ] = None,
    store: StoreOption = None,
) -> None:
    """Copy sessions, with all their branches, to another store.

    Run it again to resume, or to bring the copies up to date. A copy that has changes of its own is
    reported and left alone.

    Examples:
      turnkeep copy sqlite:///agent.db
      turnkeep copy sqlite:///agent.db postgresql://localhost/agents
    """
    origin, destination = (store, first) if second is None else (first, second)
    with session_lookup.existing(origin) as source:
        if not (ids := session_lookup.chosen_ids(source, names)):
            raise NotFound("the store to copy from has no sessions; is it the right one?")
        with turnkeep.open(destination) as target:
            results, failed = for_each(
                ids, "Copying", lambda one: copying.copy(catalogue_of(source), catalogue_of(target), one)
            )
    counts = Counter(results.values())
    told = [f"{counts[result]} {result}" for result in ("copied", "updated", "unchanged")]
    terminal.say(", ".join(told) + f", {failed} failed" * bool(failed))
    raise typer.Exit(bool(failed))
