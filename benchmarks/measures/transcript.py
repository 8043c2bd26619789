"""Importing a coding agent's longest session."""

import json
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

import turnkeep
from benchmarks import workload
from benchmarks.bench import FILES, SQLITE, Bench, target_at
from benchmarks.report import Section, mb

PROGRAMS = ("claude-code", "codex", "pi")
SIZE = 200_000_000

_TRIAL_ROUNDS = 1000
_IMPORT = "from turnkeep._cli import main; assert main(sys.argv[1:]) == 0"
_PARSE = "import json\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"
_PEAK = "print(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"


def _run(program: str, *arguments: object) -> tuple[float, int]:
    """The seconds from its start to its end, and its peak memory in bytes."""
    start = perf_counter()
    command = [sys.executable, "-Ic", f"import sys\n{program}\n{_PEAK}", *map(str, arguments)]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    return perf_counter() - start, int(printed.split()[-1]) * 1024


def _write(folder: Path, program: str, rounds: int) -> Path:
    messages = []
    for turn in workload.turns(0, rounds):
        messages.append({"role": "user", "content": turn.question})
        for one in turn.rounds:
            call = {"id": one.call_id, "function": {"name": "read", "arguments": one.arguments}}
            messages.append({"role": "assistant", "content": one.text, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": one.call_id, "content": one.result})
    (history := folder / "history.json").write_text(json.dumps(messages))
    _run(_IMPORT, "convert", history, "--to", program, "--output", plain := folder / "plain.jsonl")
    with plain.open() as lines, (file := folder / f"{program}.jsonl").open("w") as out:
        for line in lines:
            out.writelines(
                json.dumps(one, separators=(",", ":")) + "\n" for one in _as_saved(json.loads(line))
            )
    return file


def _as_saved(record: dict) -> list[dict]:
    """Claude Code saves each block of a reply apart, and it and Codex save each result a second time."""
    blocks = record.get("message", {}).get("content")
    if record["type"] == "assistant":
        text, call = ({**record, "message": record["message"] | {"content": [block]}} for block in blocks)
        return [text | {"uuid": (link := record["uuid"][::-1])}, call | {"parentUuid": link}]
    if record["type"] == "user" and isinstance(blocks, list):
        return [record | {"toolUseResult": {"stdout": blocks[0]["content"], "stderr": ""}}]
    if (item := record.get("payload", {})).get("type") == "function_call_output":
        command = {"type": "CommandExecution", "id": item["call_id"], "aggregated_output": item["output"]}
        return [
            record | {"type": "event_msg", "payload": {"type": "item_completed", "item": command}},
            record,
        ]
    return [record]


def _import(bench: Bench, file: Path, store: str, rounds: int) -> tuple[float, int]:
    target = target_at(store, place := bench.place(store))
    figures = _run(_IMPORT, "import", file, "--id", "long", "--store", target)
    with turnkeep.open(target) as opened:
        session = opened.session("long", create=False)
        assert len(session) == rounds + rounds // workload.ROUNDS_PER_TURN
        assert session.recent_messages(1)[0].parts[-1].state.output == workload.round_at(rounds - 1).result
    shutil.rmtree(place)
    return figures


def transcript(bench: Bench) -> Iterator[Section]:
    rows = [["File", "Rounds", "Store", "Speed", "Times as long as parsing", "Peak memory"]]
    for program in PROGRAMS:
        trial = _write(bench.folder, program, _TRIAL_ROUNDS).stat().st_size
        file = _write(bench.folder, program, rounds := round(SIZE * _TRIAL_ROUNDS // trial, -1))
        size, parsing = file.stat().st_size, _run(_PARSE, file)[0]
        for store in (FILES, SQLITE):
            laps = [_import(bench, file, store, rounds) for _ in range(bench.samples or 3)]
            seconds, peak = map(statistics.median, zip(*laps, strict=True))
            speed, memory = f"{size / 1e6 / seconds:.1f} MB/s", f"{mb(peak)} ({peak / size:.2f})"
            rows.append([f"`{program}`", f"{rounds:,}", store, speed, f"{seconds / parsing:.1f}", memory])
        file.unlink()
    method = (
        f"`turnkeep import` reads a file of {mb(SIZE)}, and is timed from the start of the process to its "
        "end. Claude Code and Codex save each result twice, so their files hold fewer rounds. The time is "
        "compared with that of only parsing the file, with `json.loads` on each line. The number in "
        "brackets is the peak memory divided by the size of the file."
    )
    yield Section("Importing a coding agent's session", method, rows)
