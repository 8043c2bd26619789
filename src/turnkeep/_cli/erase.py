"""Looking after a store: delete, redact, copy and verify."""

import codecs
import contextlib
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Generator
from datetime import UTC, datetime, timedelta
from typing import Annotated, TypeVar

import typer

import turnkeep
from turnkeep import Conflict, Damaged, InvalidInput, NotFound, Store, StoreUnavailable, TurnkeepError
from turnkeep._cli import files, terminal
from turnkeep._cli import session_lookup as finding
from turnkeep._cli.options import JsonOption, OwnerOption, StoreOption, session_argument
from turnkeep._operations import copy as maintenance

T = TypeVar("T")

# So many sessions in a row that are out of reach mean that the store is.
_GIVE_UP_AFTER = 5
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def delete(
    names: Annotated[list[str] | None, session_argument()] = None,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="All that have not changed for so long: 12h, 30d, 8w.")
    ] = None,
    owner: OwnerOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the ids.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    store: StoreOption = None,
) -> None:
    """Erase sessions for good, and print their ids.

    On a terminal it asks first. Elsewhere, the mere start of an id needs --yes.

    Examples:
      turnkeep delete support-42
      turnkeep delete --older-than 90d --dry-run
    """
    if bool(names) == (older_than is not None):
        raise InvalidInput("name the sessions to delete, or give --older-than, but not both")
    age, began = None if older_than is None else _age(older_than), datetime.now(UTC)
    with finding.existing(store) as whole:
        opened = whole if owner is None else whole.scoped(owner)
        if age is None:
            ids = finding.chosen_ids(opened, names)
        else:
            old = [info for info in opened.sessions() if began - info.updated > age]
            ids = [info.id for info in old if not info.problem]
            for info in (info for info in old if info.problem):
                terminal.remark(f"{info.id} is passed over, as its age is unsure: {info.problem}", "yellow")
        if ids and not (yes or dry_run):
            _expect_consent(ids, [name for name in names or () if name not in (*ids, finding.LAST)])
        if age is not None and not dry_run:
            # The cut-off stays where it was when the question was put, however long the answer took.
            ids = opened.expire(age + (datetime.now(UTC) - began))
        for session_id in ids if age is None and not dry_run else ():
            opened.delete(session_id)
    for session_id in ids:
        terminal.say(session_id)
    terminal.remark(
        f"{'Would delete' if dry_run else 'Deleted'} {terminal.counted(len(ids), 'session')}.", "dim"
    )


def _age(text: str) -> timedelta:
    found = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?([a-z]+)", text.strip())
    units = _UNITS | {spelled: name for name in _UNITS.values() for spelled in (name, name[:-1])}
    if found is None or found[2] not in units:
        raise InvalidInput(f"{text!r} is not an age; write a number and s, m, h, d or w, such as 30d")
    return timedelta(**{units[found[2]]: float(found[1])})


def _expect_consent(ids: list[str], abbreviated: list[str]) -> None:
    if terminal.is_interactive():
        shown = ", ".join(ids) if len(ids) <= 5 else terminal.counted(len(ids), "session")
        if not terminal.confirm(f"Delete {shown} for good?"):
            raise Conflict("nothing was deleted")
    elif abbreviated:
        # A script that runs twice would otherwise take `job-10` once `job-1` is gone.
        raise InvalidInput(f"{abbreviated[0]!r} is only the start of an id; give it whole, or add --yes")


def redact(
    name: Annotated[str | None, session_argument("Leave it out with --all.")] = None,
    secret: Annotated[
        str | None,
        typer.Argument(metavar="SECRET", help="By default from a prompt or stdin.", show_default=False),
    ] = None,
    everywhere: Annotated[bool, typer.Option("--all", help="In every session of the store.")] = False,
    store: StoreOption = None,
) -> None:
    """Erase a secret from every branch, for good.

    A secret given as an argument stays in the shell's history, so prefer the prompt or stdin. It exits
    with 1 if the secret is not found.

    Examples:
      turnkeep redact last
      printenv OLD_API_KEY | turnkeep redact --all
    """
    if (secret is not None) if everywhere else (name is None):
        raise InvalidInput("name one session, or give --all, but not both")
    with finding.existing(store) as opened:
        if name is None or everywhere:
            ids, secret = finding.chosen_ids(opened, None), name
        else:
            ids = [finding.find(opened, name).id]
        text = _read_secret() if secret is None or secret == files.STANDARD else secret
        counts, failed = _each(ids, "Redacting", lambda one: opened.session(one, create=False).redact(text))
        for session_id, count in counts.items():
            if count:
                terminal.say(f"{session_id}: redacted {terminal.counted(count, 'occurrence')}")
        if not failed and not any(counts.values()):
            raise NotFound("the secret was not found; it must match exactly, in letter case too")
        if not everywhere and (relatives := _relatives(opened, ids[0])):
            terminal.remark(
                f"It may also be in {', '.join(relatives)}, related by a fork; --all covers them."
            )
    raise typer.Exit(bool(failed))


def _read_secret() -> str:
    if terminal.is_interactive():
        import getpass

        return getpass.getpass("Secret (not shown): ").strip()
    data = sys.stdin.buffer.read() if sys.stdin else b""
    # PowerShell's files are in UTF-16, or start with a byte order mark.
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return data.decode(encoding).strip()
    except UnicodeDecodeError:
        raise InvalidInput("the secret on standard input is not UTF-8 text") from None


def _relatives(store: Store, session_id: str) -> list[str]:
    sessions = store.sessions()
    forks = {(info.id, info.forked_from[0]) for info in sessions if info.forked_from}
    return [info.id for info in sessions if {(info.id, session_id), (session_id, info.id)} & forks]


def copy(
    first: Annotated[
        str, typer.Argument(metavar="FROM", help="The store to read. If alone, the one to fill.")
    ],
    second: Annotated[
        str | None, typer.Argument(metavar="TO", help="The store to fill.", show_default=False)
    ] = None,
    names: Annotated[
        list[str] | None, typer.Option("--session", metavar="SESSION", help="Only this one. Repeatable.")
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
    with finding.existing(origin) as source:
        if not (ids := finding.chosen_ids(source, names)):
            raise NotFound("the store to copy from has no sessions; is it the right one?")
        with turnkeep.open(destination) as target:
            results, failed = _each(ids, "Copying", lambda one: maintenance.copy(source, target, one))
    counts = Counter(results.values())
    told = [f"{counts[result]} {result}" for result in ("copied", "updated", "unchanged")]
    terminal.say(", ".join(told) + f", {failed} failed" * bool(failed))
    raise typer.Exit(bool(failed))


def verify(
    names: Annotated[list[str] | None, session_argument("By default all.")] = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Set damaged bytes aside, so that the rest opens.")
    ] = False,
    json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Look for damage in the store.

    It exits with 1 if damage remains.

    Examples:
      turnkeep verify
      turnkeep verify support-42 --repair
    """
    if (path := finding.missing_path(store)) is not None and (store or os.environ.get("TURNKEEP_STORE")):
        raise NotFound(f"there is no store at {path}")
    with finding.existing(store) as opened:
        ids = finding.chosen_ids(opened, names)
        results, failed = _each(ids, "Verifying", lambda one: maintenance.verify(opened, one, repair))
        damage = {session_id: problems for session_id, problems in results.items() if problems}
        mended = {one for one in damage if repair and not maintenance.verify(opened, one, False)}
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
            verdict += f", {len(mended)} repaired" if repair else "; --repair sets the damage aside"
        terminal.say(f"Verified {terminal.counted(len(results), 'session')}: {verdict}.")
    raise typer.Exit(bool(failed) or len(mended) < len(damage))


def _each(ids: list[str], doing: str, job: Callable[[str], T]) -> tuple[dict[str, T], int]:
    """The results, and how many failed. One bad session does not stop the rest, but a lost store does."""
    results: dict[str, T] = {}
    errors: list[TurnkeepError] = []
    unavailable = 0
    try:
        with contextlib.closing(_with_progress(ids, doing)) as steps:
            for session_id in steps:
                try:
                    results[session_id], unavailable = job(session_id), 0
                except StoreUnavailable as error:
                    if (unavailable := unavailable + 1) == _GIVE_UP_AFTER:
                        raise
                    errors.append(error)
                except (Conflict, Damaged, NotFound) as error:
                    errors.append(error)
    finally:
        for failure in errors:
            terminal.complain(str(failure))
    return results, len(errors)


def _with_progress(ids: list[str], doing: str) -> Generator[str, None, None]:
    if not sys.stderr.isatty() or len(ids) < 2:
        yield from ids
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        yield from progress.track(ids, description=doing)
