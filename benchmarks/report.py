"""The sections of the report, as Markdown."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Section:
    """A table and how it was measured. The first row is its heading, and a blank line ends a paragraph."""

    title: str
    method: str
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        method = [textwrap.fill(one, 110, break_on_hyphens=False) for one in self.method.split("\n\n")]
        return "\n\n".join([f"## {self.title}", *method, table(self.rows)]) + "\n"


def table(rows: Sequence[Sequence[str]]) -> str:
    heading, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *body])


def ms(seconds: float) -> str:
    value = seconds * 1000
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2 if value >= 0.1 else 3}f} ms"


def mb(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"
