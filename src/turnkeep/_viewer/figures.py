"""The figures at the head of a transcript: its size, its tokens and their cost."""

from collections.abc import Iterator, Sequence

from turnkeep._model.messages import Message, is_reply
from turnkeep._model.parts import ToolPart
from turnkeep._model.usage import Usage, known_cost
from turnkeep._viewer.display import dollars, duration, one_line, short_count


def figures_of(messages: Sequence[Message], usage: Usage) -> Iterator[tuple[str, str]]:
    yield "Rounds", f"{sum(map(is_reply, messages)):,}"
    yield "Tool calls", f"{sum(type(part) is ToolPart for one in messages for part in one.parts):,}"
    if messages:
        last = messages[-1].info.time
        if took := duration(messages[0].info.time.created, last.completed or last.created):
            yield "Duration", took
    if usage.total:
        yield "Tokens", short_count(usage.total)
        if (rate := usage.cache_hit_rate) is not None:
            yield "Cache hits", f"{rate:.0%}"
        if cost := cost_of(usage):
            yield "Cost", cost


def cost_of(usage: Usage) -> str:
    """Empty if no part of it is known."""
    if (cost := usage.cost) is not None and usage.complete:
        return dollars(cost)
    return f"at least {dollars(known)}" if (known := cost or known_cost(usage)) else ""


def usage_table(usage: Usage) -> list[list[str]]:
    """A row of headings, then one for each model. Empty if no usage was reported."""
    rows = []
    for model, used in usage.by_model.items():
        counts = (used.input, used.cache_read, used.cache_write, used.output, used.reasoning)
        rows.append([one_line(model), *(f"{tokens:,}" for tokens in counts), cost_of(used) or "unknown"])
    headings = ["Model", "Input", "Cache read", "Cache write", "Output", "Reasoning", "Cost"]
    return [headings, *rows] if rows else []
