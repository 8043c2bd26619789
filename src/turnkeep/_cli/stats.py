"""stats: the tokens that were spent, and what they cost."""

import importlib.util
from collections.abc import Iterable
from typing import Annotated, Any, Literal

import typer

from turnkeep import Damaged, InvalidInput, NotFound, Session, SessionInfo, StoreUnavailable, Usage
from turnkeep._cli import session_lookup, terminal
from turnkeep._cli.options import JsonOption, OwnerOption, StoreOption, session_argument
from turnkeep._model.usage import calls_in, usage_of

_COUNTS = ("input", "cache_read", "cache_write", "output", "reasoning", "total")


def stats(
    name: Annotated[str | None, session_argument("By default the whole store.")] = None,
    by: Annotated[Literal["model", "session", "message"], typer.Option(help="What a row is.")] = "model",
    owner: OwnerOption = None,
    json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Show tokens, cache hits and cost.

    Branches that were left count as spent. In the whole store, what a fork inherited counts once.

    Examples:
      turnkeep stats last
      turnkeep stats --by session --json
    """
    if by == "message" and name is None:
        raise InvalidInput("--by message needs a session, such as `last`")
    rows: dict[str, Usage] = {}
    damaged = False
    with session_lookup.existing(store) as whole:
        opened = whole if owner is None else whole.scoped(owner)
        if name is not None:
            session = session_lookup.find(opened, name)
            rows = _by_message(session) if by == "message" else {session.id: session.usage}
        sessions = opened.sessions() if name is None else []
        for info in sessions:
            try:
                rows[info.id] = opened.session(info.id, create=False).usage
            except NotFound:
                continue
            except (Damaged, StoreUnavailable) as error:
                terminal.complain(f"{info.id} is not counted: {error}")
                damaged = True
    rows |= _forks_own(sessions, rows)
    total = _sum(rows.values())
    rows = total.by_model if by == "model" else rows
    if json:
        listed = [{by: key, **_figures(usage)} for key, usage in rows.items()]
        terminal.say_json({**_figures(total), f"{by}s": listed})
    else:
        _print(by, rows, total)
    raise typer.Exit(damaged)


def _forks_own(sessions: list[SessionInfo], rows: dict[str, Usage]) -> dict[str, Usage]:
    """A fork inherits replies that were paid for once."""
    own = {}
    seen: set[object] = set()
    for info in sorted((one for one in sessions if one.id in rows), key=lambda one: one.created):
        if info.forked_from:
            own[info.id] = usage_of(call for call in calls_in(rows[info.id]) if call not in seen)
        seen.update(calls_in(rows[info.id]))
    return own


def _by_message(session: Session) -> dict[str, Usage]:
    left = [message for branch in session.branches() for message in branch.messages]
    return {one.id: one.usage for one in (*session.messages, *left) if one.info.tokens is not None}


def _sum(usages: Iterable[Usage]) -> Usage:
    """Adding them one by one would copy every call once per session."""
    return usage_of(call for usage in usages for call in calls_in(usage))


def _figures(usage: Usage) -> dict[str, Any]:
    return {name: getattr(usage, name) for name in (*_COUNTS, "cache_hit_rate", "cost")}


def _print(by: str, rows: dict[str, Usage], total: Usage) -> None:
    headings = [name.replace("_", " ").upper() for name in (by, *_COUNTS, "hits", "cost")]
    lines = [_line(name, usage) for name, usage in (*rows.items(), ("total", total))]
    terminal.columns(headings, lines, numeric=True)
    if lines[-1][-1] == "unknown" and importlib.util.find_spec("genai_prices") is None:
        terminal.remark("Prices need an extra: pip install 'turnkeep[prices]'", "dim")


def _line(name: str, usage: Usage) -> list[str]:
    rate, cost = usage.cache_hit_rate, usage.cost
    return [
        terminal.one_line(name),
        *(f"{getattr(usage, count):,}" for count in _COUNTS),
        "-" if rate is None else f"{rate:.0%}",
        "unknown" if cost is None else f"${cost:,.4f}",
    ]
