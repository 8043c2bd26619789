"""delete and redact: the two commands that erase for good."""

import sys
from datetime import UTC, datetime
from typing import Annotated

import typer

from turnkeep import Conflict, InvalidInput, NotFound, Store
from turnkeep._api.store import catalogue_of
from turnkeep._cli import files, session_lookup, terminal
from turnkeep._cli.batch import for_each
from turnkeep._cli.options import OwnerOption, StoreOption, parse_age, session_argument
from turnkeep._ingest import json_text
from turnkeep._model.arguments import counted
from turnkeep._model.ids import LAST
from turnkeep._operations import redact as redacting


def delete(
    names: Annotated[list[str] | None, session_argument()] = None,
    older_than: Annotated[
        str | None,
        typer.Option(
            metavar="AGE",
            help="Delete every session that has not changed for this long, such as 12h, 30d or 8w.",
        ),
    ] = None,
    owner: OwnerOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the ids without deleting anything.")
    ] = False,
    no_scrub: Annotated[
        bool,
        typer.Option(
            "--no-scrub",
            help="Skip the slow rewrite of an SQLite file. The deleted bytes then stay in it until a later "
            "delete or redact.",
        ),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
    store: StoreOption = None,
) -> None:
    """Permanently delete sessions, and print their ids.

    Their child sessions are deleted too. On a terminal it asks first. In a script, give each id in full or
    pass --yes.

    Examples:
      turnkeep delete support-42
      turnkeep delete --older-than 90d --dry-run
    """
    if bool(names) == (older_than is not None):
        raise InvalidInput("name the sessions to delete, or give --older-than, but not both")
    if no_scrub and older_than is not None:
        raise InvalidInput("--older-than always scrubs, so it does not go with --no-scrub")
    age, began = None if older_than is None else parse_age(older_than), datetime.now(UTC)
    with session_lookup.existing(store) as whole:
        opened = whole if owner is None else whole.scoped(owner)
        if age is None:
            ids = session_lookup.chosen_ids(opened, names)
        else:
            old = [info for info in opened.sessions() if began - info.updated > age]
            ids = [info.id for info in old if not info.problem]
            for info in (info for info in old if info.problem):
                terminal.remark(f"{info.id} is passed over, as its age is unsure: {info.problem}", "yellow")
        catalogue, chosen = catalogue_of(opened), ids
        families = ([one, *catalogue.dependants(one, catalogue.owner_of(one))] for one in chosen)
        ids = list(dict.fromkeys(member for family in families for member in family))
        if ids and not (yes or dry_run):
            _expect_consent(ids, [name for name in names or () if name not in (*ids, LAST)])
        if age is not None and not dry_run:
            # The cut-off stays where it was when the question was put, however long the answer took.
            ids = opened.expire(age + (datetime.now(UTC) - began))
        elif not dry_run:
            for session_id in chosen:
                catalogue.delete(session_id)
            if not no_scrub:
                catalogue.erase()
    for session_id in ids:
        terminal.say(session_id)
    terminal.remark(f"{'Would delete' if dry_run else 'Deleted'} {counted(len(ids), 'session')}.", "dim")


def _expect_consent(ids: list[str], abbreviated: list[str]) -> None:
    if terminal.is_interactive():
        shown = ", ".join(ids) if len(ids) <= 5 else counted(len(ids), "session")
        if not terminal.confirm(f"Delete {shown} for good?"):
            raise Conflict("nothing was deleted")
    elif abbreviated:
        # A script that runs twice would otherwise take `job-10` once `job-1` is gone.
        raise InvalidInput(f"{abbreviated[0]!r} is only the start of an id; give it whole, or add --yes")


def redact(
    name: Annotated[
        str | None, session_argument("The session to redact. Leave it out if you pass --all.")
    ] = None,
    secret: Annotated[
        str | None,
        typer.Argument(
            metavar="SECRET",
            help="The text to erase. By default it is asked for, or read from stdin.",
            show_default=False,
        ),
    ] = None,
    everywhere: Annotated[bool, typer.Option("--all", help="Redact every session in the store.")] = False,
    store: StoreOption = None,
) -> None:
    """Permanently erase a secret from every branch.

    A secret that you give as an argument stays in the shell's history, so prefer the prompt or stdin. The
    command exits with 1 if the secret is not found.

    Examples:
      turnkeep redact last
      printenv OLD_API_KEY | turnkeep redact --all
    """
    if (secret is not None) if everywhere else (name is None):
        raise InvalidInput("name one session, or give --all, but not both")
    with session_lookup.existing(store) as opened:
        if name is None or everywhere:
            ids, secret = session_lookup.chosen_ids(opened, None), name
        else:
            ids = [session_lookup.find(opened, name).id]
        text = _read_secret() if secret is None or secret == files.STANDARD else secret
        catalogue = catalogue_of(opened)
        counts, failed = for_each(ids, "Redacting", lambda one: redacting.redact(catalogue.engine(one), text))
        catalogue.erase()
        for session_id, count in counts.items():
            if count:
                terminal.say(f"{session_id}: redacted {counted(count, 'occurrence')}")
        if not failed and not any(counts.values()):
            raise NotFound("the secret was not found; it must match exactly, in letter case too")
        if not everywhere and (relatives := _relatives(opened, ids[0])):
            terminal.remark(
                f"It may also be in {', '.join(relatives)}, related by a fork or a parent; --all covers them."
            )
    raise typer.Exit(bool(failed))


def _read_secret() -> str:
    if terminal.is_interactive():
        import getpass

        return getpass.getpass("Secret (not shown): ").strip()
    try:
        return json_text.decode(sys.stdin.buffer.read() if sys.stdin else b"").strip()
    except InvalidInput:
        raise InvalidInput("the secret on standard input is not UTF-8 text") from None


def _relatives(store: Store, session_id: str) -> list[str]:
    sessions = store.sessions()
    links = {(info.id, info.forked_from[0]) for info in sessions if info.forked_from}
    links |= {(info.id, info.parent) for info in sessions if info.parent}
    return [info.id for info in sessions if {(info.id, session_id), (session_id, info.id)} & links]
