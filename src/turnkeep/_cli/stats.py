"""stats: the tokens that were spent, and what they cost."""

import importlib.util
from typing import Annotated, Any, Literal

import typer

from turnkeep import InvalidInput, Session, TurnkeepError, Usage
from turnkeep._api.store import catalogue_of
from turnkeep._cli import session_lookup, terminal
from turnkeep._cli.options import JsonOption, OwnerOption, StoreOption, parse_age, session_argument
from turnkeep._ingest import json_text
from turnkeep._model.usage import calls_in, usage_of
from turnkeep._operations.source_file import open_path
from turnkeep._operations.store_usage import milliseconds, total_of, usage_by_session

_COUNTS = ("input", "cache_read", "cache_write", "output", "reasoning", "total")


def stats(
    name: Annotated[str | None, session_argument("By default the whole store.")] = None,
    by: Annotated[Literal["model", "session", "message"], typer.Option(help="What a row is.")] = "model",
    owner: OwnerOption = None,
    since: Annotated[
        str | None, typer.Option(metavar="AGE", help="Only the replies of the last 12h, 30d, 8w.")
    ] = None,
    prices: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Your own prices by model, in JSON, as `Usage.priced` takes."),
    ] = None,
    json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Show tokens, cache hits and cost.

    Branches that were left count as spent. In the whole store, what a fork inherited counts once.

    Examples:
      turnkeep stats last
      turnkeep stats --by session --json
      turnkeep stats --since 30d --prices prices.json
    """
    if by == "message" and name is None:
        raise InvalidInput("--by message needs a session, such as `last`")
    age, own_prices = (
        None if since is None else parse_age(since),
        {} if prices is None else _own_prices(prices),
    )
    damaged = []

    def complain(session_id: str, error: TurnkeepError) -> None:
        terminal.complain(f"{session_id} is not counted: {error}")
        damaged.append(session_id)

    with session_lookup.existing(store) as whole:
        opened = whole if owner is None else whole.scoped(owner)
        if name is None:
            rows = usage_by_session(catalogue_of(opened), None, age, complain)
        else:
            session, start = session_lookup.find(opened, name), milliseconds(age)
            if by == "message":
                rows = _by_message(session, start)
            else:
                rows = {session.id: usage_of(one for one in calls_in(session.usage) if one.at >= start)}
    rows = {key: row.priced(own_prices) for key, row in rows.items()}
    total = total_of(rows.values())
    rows = total.by_model if by == "model" else rows
    if json:
        listed = [{by: key, **_figures(usage)} for key, usage in rows.items()]
        terminal.say_json({**_figures(total), f"{by}s": listed})
    else:
        _print(by, rows, total)
    raise typer.Exit(bool(damaged))


def _own_prices(name: str) -> Any:
    try:
        with open_path(name) as file:
            Usage().priced(prices := json_text.parse(file.whole(), "prices"))
    except InvalidInput as error:
        raise InvalidInput(f"{name}: {error}") from None
    return prices


def _by_message(session: Session, start: float) -> dict[str, Usage]:
    left = [message for branch in session.branches() for message in branch.messages]
    counted = (one for one in (*session.messages, *left) if one.info.tokens is not None)
    return {one.id: one.usage for one in counted if one.info.time.created >= start}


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
