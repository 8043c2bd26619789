"""Adding up what many sessions have spent."""

import warnings
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta

from turnkeep._engine import spending, spent_lines
from turnkeep._engine.catalogue import Catalogue
from turnkeep._errors import Damaged, InvalidInput, NotFound, StoreUnavailable, TurnkeepError
from turnkeep._model.arguments import describe
from turnkeep._model.usage import Spent, Usage, calls_in, usage_of


def store_usage(catalogue: Catalogue, owner: str | None, since: datetime | timedelta | None) -> Usage:
    def warn(session_id: str, error: TurnkeepError) -> None:
        if not isinstance(error, Damaged):
            raise error
        warnings.warn(f"session {session_id!r} is not counted: {error}", stacklevel=5)

    return total_of(usage_by_session(catalogue, owner, since, warn).values())


def total_of(usages: Iterable[Usage]) -> Usage:
    """Adding them one by one would copy every call once per session."""
    return usage_of(call for usage in usages for call in calls_in(usage))


def usage_by_session(
    catalogue: Catalogue,
    owner: str | None,
    since: datetime | timedelta | None,
    on_error: Callable[[str, TurnkeepError], object],
) -> dict[str, Usage]:
    """Newest first. A fork inherits replies that were paid for once, so only its own count."""
    start = milliseconds(since)
    listed = catalogue.listed(catalogue.owner(owner), None, None)
    sessions = [one for one in listed if one.problem or one.at >= start * 1000]
    own: dict[str, Usage] = {}
    seen: set[tuple[str, Spent]] = set()
    moments: set[tuple[float, tuple[int, ...]]] = set()
    for one in sorted(sessions, key=lambda one: one.header.created):
        engine = catalogue.engine(one.id)
        try:
            if one.problem:
                engine.read(lambda tree: None)
            spent = spent_lines.by_message(spending.lines_in(engine, one.header.version)).items()
        except NotFound:
            continue
        except (Damaged, StoreUnavailable) as error:
            on_error(one.id, error)
            continue
        inherited = seen if one.header.forked_from else ()
        # Another program's fork, or a carried session, has the same replies under other ids.
        repeated = moments if one.header.imported or one.header.opencode else ()
        own[one.id] = usage_of(
            call
            for name, call in spent
            if call.at >= start and (name, call) not in inherited and (call.at, call.counts) not in repeated
        )
        seen.update(spent)
        moments.update((call.at, call.counts) for _, call in spent)
    return {one.id: own[one.id] for one in sessions if one.id in own}


def milliseconds(since: datetime | timedelta | None) -> float:
    if since is None:
        return float("-inf")
    if isinstance(since, timedelta) and since >= timedelta(0):
        return (datetime.now(UTC).timestamp() - since.total_seconds()) * 1000 // 1
    if isinstance(since, datetime) and since.utcoffset() is not None:
        return (since - datetime.fromtimestamp(0, UTC)) // timedelta(milliseconds=1)
    given = "one without" if isinstance(since, datetime) else describe(since)
    raise InvalidInput(
        f"since takes a timedelta of zero or more, or a datetime with a time zone, not {given}"
    )
