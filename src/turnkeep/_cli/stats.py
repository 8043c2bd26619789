"""stats: the tokens that were spent, and what they cost."""

import importlib.util
from typing import Annotated, Any, Literal

import typer

from turnkeep import InvalidInput, Session, TurnkeepError, Usage
from turnkeep._api.session import engine_of
from turnkeep._api.store import catalogue_of
from turnkeep._cli import session_lookup, terminal
from turnkeep._cli.options import JsonOption, OwnerOption, StoreOption, parse_age, session_argument
from turnkeep._ingest import json_text
from turnkeep._model.arguments import counted
from turnkeep._model.usage import calls_in, known_cost, usage_of
from turnkeep._operations.branch import branches
from turnkeep._operations.rounds import Round, rounds_of
from turnkeep._operations.source_file import open_path
from turnkeep._operations.store_usage import milliseconds, total_of, usage_by_session

_COUNTS = ("input", "cache_read", "cache_write", "output", "reasoning", "total")


def stats(
    name: Annotated[
        str | None, session_argument("The session to add up. By default it is the whole store.")
    ] = None,
    by: Annotated[
        Literal["model", "session", "message"],
        typer.Option(help="Give a row to each model, session or message."),
    ] = "model",
    owner: OwnerOption = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Count only the replies within this age, such as 12h, 30d or 8w."),
    ] = None,
    prices: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="A JSON file of your own prices by model, as `Usage.priced` takes them."
        ),
    ] = None,
    json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Show tokens, cache hits and cost.

    For one session, it also lists the rounds in which the cache missed, each with the cause that the record
    shows. Branches that were left count as spent. In the whole store, what a fork inherited counts once.

    Examples:
      turnkeep stats last
      turnkeep stats --by session --json
      turnkeep stats --since 30d --prices prices.json
    """
    if by == "message" and name is None:
        raise InvalidInput("--by message needs a session, such as `last`")
    age = None if since is None else parse_age(since)
    own_prices = {} if prices is None else _own_prices(prices)
    damaged = []
    misses: list[Round] | None = None

    def complain(session_id: str, error: TurnkeepError) -> None:
        terminal.complain(f"{session_id} is not counted: {error}")
        damaged.append(session_id)

    with session_lookup.existing(store) as whole:
        opened = whole if owner is None else whole.scoped(owner)
        if name is None:
            rows = usage_by_session(catalogue_of(opened), None, age, complain)
        else:
            session, start = session_lookup.find(opened, name), milliseconds(age)
            misses = _misses(session, start)
            if by == "message":
                rows = _by_message(session, start)
            else:
                rows = {session.id: usage_of(one for one in calls_in(session.usage) if one.at >= start)}
    rows = {key: row.priced(own_prices) for key, row in rows.items()}
    total = total_of(rows.values())
    rows = total.by_model if by == "model" else rows
    if json:
        listed = [{by: key, **_figures(usage)} for key, usage in rows.items()]
        missed = {} if misses is None else {"cache_misses": list(map(_plain_miss, misses))}
        terminal.say_json({**_figures(total), f"{by}s": listed, **missed})
    else:
        _print(by, rows, total)
        _print_misses(misses or [])
    raise typer.Exit(bool(damaged))


def _own_prices(name: str) -> Any:
    try:
        with open_path(name) as file:
            prices = json_text.parse(file.whole(), "prices")
        # This checks the prices now, while an error can still name their file.
        Usage().priced(prices)
    except InvalidInput as error:
        raise InvalidInput(f"{name}: {error}") from None
    return prices


def _by_message(session: Session, start: float) -> dict[str, Usage]:
    left = [message for branch in session.branches() for message in branch.messages]
    replies = (one for one in (*session.messages, *left) if one.info.tokens is not None)
    return {one.id: one.usage for one in replies if one.info.time.created >= start}


def _misses(session: Session, start: float) -> list[Round]:
    rounds = engine_of(session).read(
        lambda tree: rounds_of(list(tree.history.whole()), tree.header.setup, branches(tree))
    )
    return [one for one in rounds if one.missed and one.reply.info.time.created >= start]


def _plain_miss(miss: Round) -> dict[str, Any]:
    causes = list(dict.fromkeys(one.cause for one in miss.causes))
    return {
        "round": miss.number,
        "message": miss.reply.id,
        "tokens": miss.missed,
        "causes": causes,
        "why": miss.why_missed,
    }


def _print_misses(misses: list[Round]) -> None:
    if misses:
        lost = sum(miss.missed for miss in misses)
        terminal.say(f"\nThe cache missed in {counted(len(misses), 'round')}, by {lost:,} tokens in all.")
    for miss in misses:
        why = terminal.one_line(miss.why_missed)
        terminal.say(f"Round {miss.number} ({miss.reply.id}), {miss.missed:,} tokens: {why}")


def _figures(usage: Usage) -> dict[str, Any]:
    figures = {name: getattr(usage, name) for name in (*_COUNTS, "cache_hit_rate", "cost")}
    return figures | {"known_cost": known_cost(usage) if figures["cost"] is None else figures["cost"]}


def _print(by: str, rows: dict[str, Usage], total: Usage) -> None:
    headings = [name.replace("_", " ").upper() for name in (by, *_COUNTS, "hits", "cost")]
    lines = [_line(name, usage) for name, usage in (*rows.items(), ("total", total))]
    terminal.columns(headings, lines, numeric=True)
    if lines[-1][-1] != "unknown":
        return
    if known := known_cost(total):
        terminal.remark(
            f"The replies whose price is known cost ${known:,.4f}; --prices gives the others one.", "dim"
        )
    if importlib.util.find_spec("genai_prices") is None:
        terminal.remark("Prices need an extra: pip install 'turnkeep[prices]'", "dim")


def _line(name: str, usage: Usage) -> list[str]:
    rate, cost = usage.cache_hit_rate, usage.cost
    return [
        terminal.one_line(name),
        *(f"{getattr(usage, count):,}" for count in _COUNTS),
        "-" if rate is None else f"{rate:.0%}",
        "unknown" if cost is None else f"${cost:,.4f}",
    ]
