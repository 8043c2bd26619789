"""verify: looking for damage in a store."""

import os
from typing import Annotated

import typer

from turnkeep import NotFound
from turnkeep._api.store import catalogue_of
from turnkeep._cli import session_lookup, terminal
from turnkeep._cli.batch import for_each
from turnkeep._cli.options import JsonOption, StoreOption, session_argument
from turnkeep._model.arguments import counted
from turnkeep._operations import verify as verifying


def verify(
    names: Annotated[
        list[str] | None, session_argument("The sessions to check, by default all of them.")
    ] = None,
    repair: Annotated[
        bool,
        typer.Option(
            "--repair", help="Set damaged data aside, so that the rest of the session can be opened."
        ),
    ] = False,
    accept_edits: Annotated[
        bool,
        typer.Option(
            "--accept-edits", help="Accept data that you edited on purpose, and renew its checksum."
        ),
    ] = False,
    json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Look for damage in the store.

    This reads everything that is stored, and compares it with its checksums. The command exits with 1 if any
    damage remains.

    Examples:
      turnkeep verify
      turnkeep verify support-42 --repair
      turnkeep verify support-42 --accept-edits
    """
    if (path := session_lookup.missing_path(store)) is not None and (
        store or os.environ.get("TURNKEEP_STORE")
    ):
        raise NotFound(f"there is no store at {path}")
    with session_lookup.existing(store) as opened:
        ids = session_lookup.chosen_ids(opened, names)
        results, failed = for_each(
            ids, "Verifying", lambda one: verifying.verify(catalogue_of(opened), one, repair, accept_edits)
        )
        damage = {session_id: problems for session_id, problems in results.items() if problems}
        mends = repair or accept_edits
        mended = {one for one in damage if mends and not verifying.verify(catalogue_of(opened), one, False)}
    if json:
        terminal.say_json(
            [{"session": one, "problems": found, "repaired": one in mended} for one, found in results.items()]
        )
    else:
        for session_id, problems in damage.items():
            for problem in problems:
                terminal.say(f"{session_id}: {problem}", "red")
        verdict = f"{len(damage)} damaged" if damage else "no damage"
        if damage:
            verdict += f", {len(mended)} repaired" if mends else ""
        if len(mended) < len(damage) and not repair:
            verdict += (
                "; --repair sets the damage aside"
                + ", and --accept-edits takes an edit that was meant" * (not accept_edits)
            )
        terminal.say(f"Verified {counted(len(results), 'session')}: {verdict}.")
    raise typer.Exit(bool(failed) or len(mended) < len(damage))
