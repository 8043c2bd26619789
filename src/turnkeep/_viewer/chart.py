"""The geometry of the chart: a stacked bar for each round, one unit wide and up to 100 high."""

from collections.abc import Sequence
from dataclasses import dataclass

from turnkeep._model.values import to_text
from turnkeep._operations.rounds import Round
from turnkeep._viewer.display import short_count

_LEAST_SLOTS = 16
# Beyond this many, gaps between the bars would only blur.
_MOST_SPACED = 120
# A share of the height that no screen would show.
_THINNEST = 0.001


@dataclass(frozen=True, slots=True)
class Chart:
    slots: int
    # The top of the scale and its middle.
    ticks: tuple[str, str]
    # Each series that occurs, as its class, its name and its SVG path.
    series: list[tuple[str, str, str]]
    compactions: str
    misses: str
    # JSON with, for each round, its context, cache read and cache write, and whether it is an estimate.
    data: str


def chart_of(rounds: Sequence[Round]) -> Chart | None:
    if not rounds:
        return None
    top = _round_up(max(one.context for one in rounds))
    gap = 0.12 if len(rounds) <= _MOST_SPACED else 0

    def path(spans: list[tuple[int, int]]) -> str:
        return "".join(
            f"M{at + gap:g} {100 - 100 * low / top:.3g}V{100 - 100 * high / top:.3g}"
            f"h{1 - 2 * gap:g}V{100 - 100 * low / top:.3g}z"
            for at, (low, high) in enumerate(spans)
            if high - low > top * _THINNEST
        )

    cached = [one.cache_read + one.cache_write for one in rounds]
    counted = [0 if one.estimated else one.context for one in rounds]
    series = [
        ("read", "Cache hit", path([(0, one.cache_read) for one in rounds])),
        ("write", "Cache write", path(list(zip([one.cache_read for one in rounds], cached, strict=True)))),
        ("fresh", "Not cached", path(list(zip(cached, counted, strict=True)))),
        ("guess", "Estimated", path([(0, one.context * one.estimated) for one in rounds])),
    ]
    return Chart(
        slots=max(len(rounds), _LEAST_SLOTS),
        ticks=(short_count(top), short_count(top / 2)),
        series=[one for one in series if one[2]],
        compactions="".join(f"M{at} 0V100" for at, one in enumerate(rounds) if _follows_compaction(one)),
        misses="".join(f"M{at + 0.5} -9h0" for at, one in enumerate(rounds) if one.missed),
        data=to_text([(one.context, one.cache_read, one.cache_write, int(one.estimated)) for one in rounds]),
    )


def _follows_compaction(one: Round) -> bool:
    return any(change.cause == "compaction" for change in one.changes)


def _round_up(peak: int) -> int:
    unit: int = 10 ** max(len(str(peak)) - 2, 0)
    return next(step * unit for step in (10, 12, 16, 20, 30, 40, 50, 60, 80, 100) if step * unit >= peak)
