"""The time that an import takes in a new interpreter."""

import statistics
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.report import Section, Target, ms


def _time(module: str) -> float:
    program = f"from time import perf_counter as now; start = now(); import {module}; print(now() - start)"
    # -I, so that the first import leaves its bytecode whatever the environment says.
    return float(subprocess.run([sys.executable, "-Ic", program], stdout=subprocess.PIPE, check=True).stdout)


def importing(bench: Bench) -> Iterator[Section]:
    laps = [(_time("turnkeep"), _time("agents")) for _ in range((bench.samples or 5) + 1)]
    ours, theirs = map(statistics.median, zip(*laps[1:], strict=True))
    yield Section(
        "Import",
        "In a new interpreter, with the bytecode cached.",
        [["Statement", "Median"], ["`import turnkeep`", ms(ours)], ["`import agents`", ms(theirs)]],
        [Target("`import turnkeep`: times as fast as `import agents`", theirs / ours, at_least=10)],
    )
