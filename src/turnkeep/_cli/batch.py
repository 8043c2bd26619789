"""Doing one job for many sessions."""

import contextlib
import sys
from collections.abc import Callable, Generator
from typing import TypeVar

from turnkeep import Conflict, Damaged, NotFound, StoreUnavailable, TurnkeepError
from turnkeep._cli import terminal

T = TypeVar("T")

# When this many sessions in a row are out of reach, the whole store is taken to be.
_GIVE_UP_AFTER = 5


def for_each(ids: list[str], doing: str, job: Callable[[str], T]) -> tuple[dict[str, T], int]:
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
