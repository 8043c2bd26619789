"""The time that an import takes in a new interpreter."""

import statistics
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.report import Section, ms


def _time(module: str) -> float:
    program = f"from time import perf_counter as now; start = now(); import {module}; print(now() - start)"
    # -I, so that the first import leaves its bytecode whatever the environment says.
    return float(subprocess.run([sys.executable, "-Ic", program], stdout=subprocess.PIPE, check=True).stdout)


def importing(bench: Bench) -> Iterator[Section]:
    laps = [(_time("turnkeep"), _time("agents")) for _ in range((bench.samples or 5) + 1)]
    ours, theirs = map(statistics.median, zip(*laps[1:], strict=True))
    rows = [
        ["Statement", "Time", "Times Turnkeep's"],
        ["`import turnkeep`", ms(ours), "1.00"],
        ["`import agents`", ms(theirs), f"{theirs / ours:.2f}"],
    ]
    method = (
        "Each import runs in a new interpreter, with its bytecode cached. `agents` is the OpenAI Agents SDK."
    )
    yield Section("Importing the library", method, rows)
