"""The hardware, the versions, the method that all measures share, and a process's memory."""

import os
import platform
import re
import sqlite3
import subprocess
from importlib import metadata
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.report import Section

_PACKAGES = (
    "turnkeep",
    "msgspec",
    "psycopg",
    "openai-agents",
    "langgraph",
    "langgraph-checkpoint-sqlite",
    "pydantic-ai-harness",
    "pydantic-ai-slim",
    "litellm",
)
_METHOD = (
    "`python3 dev.py bench` prints everything from this heading on. It needs Linux and takes up to an hour. "
    "Name measures to run only those; `--help` lists them."
    "\n\n"
    "Each store runs in a process of its own, in the best set-up that its documentation gives, and all flush "
    "to disk equally often. The stores take turns, the figures are medians, and every history is read back "
    "to check that it is whole. The garbage collector is on. A shared virtual machine's speed can vary by a "
    "factor of two, so compare figures within a table rather than across tables."
    "\n\n"
    "A round is a model's reply with 200 characters and one tool call, followed by a result of 2 KB. "
    "`SQLiteSession` is the OpenAI Agents SDK's store, and `SqliteConversationStore` is that of "
    'pydantic-ai-harness. Rows marked "raw" do the job without these libraries, as a baseline.'
)


def _field(file: str, name: str) -> str:
    found = re.search(rf"^{name}\s*:\s*(.+)$", Path(file).read_text(), re.MULTILINE)
    return found[1] if found else ""


def resident_bytes(peak: bool = False) -> int:
    # getrusage would not do: a new process inherits its parent's peak.
    return int(_field("/proc/self/status", "VmHWM" if peak else "VmRSS").split()[0]) * 1024


def _version(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"{package} (not installed)"


def _postgres(bench: Bench) -> str:
    if bench.cluster is None:
        return "not used"
    import psycopg

    with psycopg.connect(bench.cluster.url()) as connection:
        settings = connection.execute(
            "SELECT name || ' ' || setting FROM pg_settings "
            "WHERE name IN ('server_version', 'fsync', 'synchronous_commit') ORDER BY name"
        )
        return ", ".join(setting for (setting,) in settings) + "; on a local socket"


def describe(bench: Bench) -> Section:
    processor = _field("/proc/cpuinfo", "model name") or platform.machine()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    disk = subprocess.run(["df", "-PT", bench.folder], capture_output=True, text=True, check=True).stdout
    rows = [
        ["Part", "Used"],
        ["Hardware", f"{processor}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB"],
        ["System", f"{platform.system()} {platform.release()}, {disk.splitlines()[1].split()[1]}"],
        ["Load average at the start", f"{os.getloadavg()[0]:.2f}"],
        ["Python", f"{platform.python_version()}, with SQLite {sqlite3.sqlite_version}"],
        ["PostgreSQL", _postgres(bench)],
        ["Packages", ", ".join(map(_version, _PACKAGES))],
    ]
    return Section("Hardware and method", _METHOD, rows)
