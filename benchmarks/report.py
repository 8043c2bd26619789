"""Figures and targets, as Markdown."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Target:
    what: str
    ratio: float
    at_least: float | None = None
    at_most: float | None = None

    def row(self) -> list[str]:
        if self.at_least is not None:
            bound, holds = f"at least {self.at_least:g}", self.ratio >= self.at_least
        else:
            assert self.at_most is not None
            bound, holds = f"at most {self.at_most:g}", self.ratio <= self.at_most
        return [self.what, f"{self.ratio:.2f}", bound, "yes" if holds else "**no**"]


@dataclass(frozen=True)
class Section:
    """The first row is the table's heading."""

    title: str
    method: str
    rows: Sequence[Sequence[str]]
    targets: list[Target] = field(default_factory=list)

    def __str__(self) -> str:
        method = textwrap.fill(self.method, 110, break_on_hyphens=False)
        return "\n\n".join(filter(None, [f"## {self.title}", method, table(self.rows)])) + "\n"


def table(rows: Sequence[Sequence[str]]) -> str:
    heading, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *body])


def summary(targets: Iterable[Target]) -> Section:
    return Section("Targets", "", [["Measure", "Ratio", "Target", "Holds"], *(one.row() for one in targets)])


def ms(seconds: float) -> str:
    value = seconds * 1000
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2 if value >= 0.1 else 3}f} ms"


def mb(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"
