"""The command. The report goes to standard output as Markdown, and progress to standard error."""

import argparse
import contextlib
import sys
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

if sys.platform != "linux":
    sys.exit("the benchmarks need Linux: they read /proc, and elsewhere the peers do not flush alike")

from benchmarks import machine
from benchmarks.bench import Bench
from benchmarks.measures import (
    chat_load,
    conversion,
    followers,
    importing,
    listing,
    long_run,
    loop,
    scaling,
    stores,
    transcript,
    viewer,
    web_request,
    writers,
)
from tests.postgres import Cluster, find_binaries
from tests.viewer.browsers import find_chromium

MEASURES = {
    "web": web_request.web_request,
    "step": stores.step,
    "append": stores.append,
    "resume": stores.resume,
    "disk": stores.disk,
    "scaling": scaling.scaling,
    "convert": conversion.convert,
    "list": listing.listing,
    "import": importing.importing,
    "transcript": transcript.transcript,
    "writers": writers.writers,
    "loop": loop.loop,
    "followers": followers.followers,
    "chat": chat_load.chat_load,
    "long-run": long_run.long_run,
    "viewer": viewer.viewer,
}
_WITHOUT_POSTGRES = {"scaling", "convert", "import", "transcript", "long-run", "viewer"}
_WITHOUT_PEERS = {
    "scaling",
    "list",
    "writers",
    "loop",
    "followers",
    "chat",
    "transcript",
    "long-run",
    "viewer",
}
_PEER_MODULES = ("agents", "langgraph", "pydantic_ai_harness", "litellm")


def _count(least: int, step: int = 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least or int(text) % step:
            kind = "a whole number" if step == 1 else f"a multiple of {step}"
            raise argparse.ArgumentTypeError(f"{text!r} is not {kind} from {least} up")
        return int(text)

    return parse


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description="Measures Turnkeep beside its peers, and prints the tables of docs/performance.md.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    names = f"any of {', '.join(MEASURES)}; resume also gives the peak memory"
    add("measures", nargs="*", default=list(MEASURES), help=names)
    add("--sizes", nargs="+", type=_count(20, 10), default=[100, 1000, 10_000], metavar="N", help="rounds")
    add(
        "--web-sizes",
        nargs="+",
        type=_count(100, 10),
        default=[100, 10_000, 100_000],
        metavar="N",
        help="rounds in web",
    )
    add("--sessions", nargs=2, type=_count(100), default=[1000, 100_000], metavar="N", help="for list")
    add("--long-run", type=_count(100, 100), default=10_000, metavar="N", help="rounds in long-run")
    add(
        "--chats",
        nargs="+",
        type=_count(2),
        default=[20, 50, 100, 200],
        metavar="N",
        help="at once, in chat",
    )
    add(
        "--samples", type=_count(1), metavar="N", help="for each median, in place of the measure's own number"
    )
    add("--no-postgres", action="store_true", help="leave PostgreSQL out")
    parser.epilog = "The stores are made in TMPDIR. Point that at a real disk, as tmpfs ignores flushes."
    options = parser.parse_args()
    chosen = set(options.measures)
    if unknown := sorted(chosen - MEASURES.keys()):
        parser.error(f"there is no measure {unknown[0]!r}; there are: {', '.join(MEASURES)}")
    if chosen - _WITHOUT_PEERS and (missing := [name for name in _PEER_MODULES if not find_spec(name)]):
        parser.error(f"cannot import {', '.join(missing)}; install the dependency group `bench`")
    if chosen <= {"writers", "chat"} and options.no_postgres:
        parser.error("writers and chat measure PostgreSQL alone, so they cannot go with --no-postgres")
    if "chat" in chosen and not options.no_postgres and not all(map(find_spec, ("fastapi", "uvloop"))):
        parser.error("chat serves the example; install the dependency group `web`")
    if "viewer" in chosen and not (find_chromium() and find_spec("playwright")):
        parser.error("viewer drives a browser; install Chromium, and the dependency group `bench`")
    options.postgres = bool(chosen - _WITHOUT_POSTGRES) and not options.no_postgres
    if options.postgres and not (find_binaries() and find_spec("psycopg")):
        parser.error("install PostgreSQL's initdb and turnkeep[postgres], or pass --no-postgres")
    return options


def main() -> None:
    options = _options()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="turnkeep-bench-")))
        if cluster := Cluster() if options.postgres else None:
            stack.callback(cluster.remove)
        sizes, sessions = sorted(set(options.sizes)), sorted(options.sessions)
        bench = Bench(
            sizes,
            sorted(set(options.web_sizes)),
            sessions,
            options.long_run,
            sorted(set(options.chats)),
            options.samples,
            folder,
            cluster,
        )
        print(machine.describe(bench), flush=True)
        for name in dict.fromkeys(options.measures):
            start = perf_counter()
            for section in MEASURES[name](bench):
                print(section, flush=True)
            print(f"{name} took {perf_counter() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
