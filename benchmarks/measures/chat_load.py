"""The example chat under load: what is added to the first token and to a follower, and where it gives out."""

import asyncio
import contextlib
import json
import multiprocessing
import os
import re
import statistics
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import turnkeep
from benchmarks.bench import POSTGRES, Bench
from benchmarks.report import Section, ms
from tests.web.ports import connection_to, free_port

_THINK_SECONDS, _PIECES, _PIECES_A_SECOND = 0.3, 400, 20
_REPLY_SECONDS = _THINK_SECONDS + _PIECES / _PIECES_A_SECOND
_TURNS, _USER = 3, "load"
# A piece is its number, and when it was due. All the processes share one monotonic clock.
_PIECE = re.compile(rb"<(\d+)@([\d.]+)>")


async def _model(**request: object) -> AsyncIterator[dict[str, Any]]:
    """A piece bears the time that it was due, so a worker that is late to read it counts as delay."""
    from examples.web.scripted import chunk

    first = time.monotonic() + _THINK_SECONDS
    for number in range(_PIECES):
        # As from a socket, the pieces that are overdue come at once.
        if (wait := (due := first + number / _PIECES_A_SECOND) - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        yield chunk({"content": f"<{number}@{due:.4f}>"})
    yield chunk({}, "stop")


def _serve(target: str, port: int, folder: Path) -> None:
    import uvicorn

    from examples.web.app import create_app
    from examples.web.models import Model
    from examples.web.shop import Shop

    app = create_app(target, Model(_model, {"format": "openai-chat", "model": "gpt-4.1"}), Shop(folder))
    uvicorn.run(app, port=port, log_level="warning")


class Reading(asyncio.Protocol):
    """One response. It does little as the bytes come, as it shares the machine with what it measures."""

    def __init__(self) -> None:
        self.sent, self.arrivals = time.monotonic(), list[tuple[float, bytes]]()
        self.has_text, self.ended = asyncio.Event(), asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self.arrivals.append((time.monotonic(), data))
        if not self.has_text.is_set() and b"text-delta" in data:
            self.has_text.set()

    def connection_lost(self, error: Exception | None) -> None:
        self.has_text.set()
        self.ended.set()

    def pieces(self) -> Iterator[tuple[bytes, float, float]]:
        """Each piece, when it was due and when it came."""
        rest = b""
        for came, data in self.arrivals:
            lines, _, rest = (rest + data).rpartition(b"\n")
            yield from ((found[0], float(found[2]), came) for found in _PIECE.finditer(lines))


async def _request(port: int, line: str, body: object = None) -> Reading:
    reading, data = Reading(), b"" if body is None else json.dumps(body).encode()
    transport, _ = await asyncio.get_running_loop().create_connection(lambda: reading, "127.0.0.1", port)
    head = f"{line} HTTP/1.1\r\nhost: chat\r\ncookie: user={_USER}\r\nconnection: close\r\n"
    transport.write(f"{head}content-length: {len(data)}\r\n\r\n".encode() + data)
    return reading


@dataclass
class Level:
    """What so many chats at once came to."""

    chats: int
    first: list[float] = field(default_factory=list)
    sender: list[float] = field(default_factory=list)
    follower: list[float] = field(default_factory=list)
    replies: int = 0
    wrong: int = 0
    connections: int = 0
    worker_cores: float = 0
    busy: float = 0


async def _chat(name: str, ports: list[int], pause: float) -> list[tuple[Reading, Reading]]:
    await asyncio.sleep(pause)
    turns = []
    for turn in range(_TURNS):
        message = {"id": f"u{turn}", "role": "user", "parts": [{"type": "text", "text": "Tell me more."}]}
        sender = await _request(ports[0], f"POST /api/chats/{name}/messages", {"message": message})
        await sender.has_text.wait()
        follower = await _request(ports[1], f"GET /api/chats/{name}/stream")
        await sender.ended.wait()
        turns.append((sender, follower))
    await turns[-1][1].ended.wait()
    return turns


def _ticks(workers: list[int]) -> tuple[int, int, int]:
    """Those that the workers have used, and the machine's idle ones and all."""
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in workers]
    machine = list(map(int, Path("/proc/stat").read_text().split()[1:9]))
    return sum(int(one[11]) + int(one[12]) for one in fields), machine[3] + machine[4], sum(machine)


async def _drive(level: Level, target: str, ports: list[int], workers: list[int]) -> None:
    import psycopg

    with turnkeep.open(target) as store:
        names = [store.session(owner=_USER, system_prompt="Be brief.").id for _ in range(level.chats)]
    pauses = [_REPLY_SECONDS * number / level.chats for number in range(level.chats)]
    chats = asyncio.gather(
        *(_chat(name, ports[:: (-1) ** at], pauses[at]) for at, name in enumerate(names)),
    )
    # Only the time in which all the chats are under way counts.
    await asyncio.sleep(_REPLY_SECONDS)
    began, before = time.monotonic(), _ticks(workers)
    count = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"
    with psycopg.connect(target, autocommit=True) as connection:
        while (ended := time.monotonic()) < began + _REPLY_SECONDS * (_TURNS - 1):
            row = await asyncio.to_thread(lambda: connection.execute(count).fetchall()[0])
            level.connections = max(level.connections, row[0])
            await asyncio.sleep(1)
    used, idle, ticks = (now - then for now, then in zip(_ticks(workers), before, strict=True))
    level.worker_cores, level.busy = used / os.sysconf("SC_CLK_TCK") / (ended - began), 1 - idle / ticks
    heard = await chats
    with turnkeep.open(target) as store:
        for name, turns in zip(names, heard, strict=True):
            replies = [one.text.encode() for one in store.session(name).messages if one.role == "assistant"]
            for at, turn in enumerate(turns):
                _count(level, *turn, replies[at] if len(replies) == _TURNS else b"", began, ended)


def _count(level: Level, sender: Reading, follower: Reading, stored: bytes, began: float, end: float) -> None:
    sent, followed = list(sender.pieces()), list(follower.pieces())
    is_whole = [int(number) for number, _ in _PIECE.findall(stored)] == list(range(_PIECES))
    texts = {stored, *(b"".join(piece for piece, _, _ in pieces) for pieces in (sent, followed))}
    level.replies += 1
    level.wrong += not is_whole or len(texts) != 1
    if sent and began <= sender.sent <= end:
        level.first.append(sent[0][2] - sender.sent - _THINK_SECONDS)
    level.sender += [came - due for _, due, came in sent if began <= due <= end]
    level.follower += [came - due for _, due, came in followed if max(began, follower.sent) <= due <= end]


def _measure(bench: Bench, chats: int) -> Level:
    target, ports, level = bench.place(POSTGRES), [free_port(), free_port()], Level(chats)
    spawn = multiprocessing.get_context("spawn")
    with contextlib.ExitStack() as stack:
        workers = [spawn.Process(target=_serve, args=(target, port, bench.folder)) for port in ports]
        for worker, port in zip(workers, ports, strict=True):
            worker.start()
            stack.callback(worker.join)
            stack.callback(worker.kill)
            while (connection := connection_to(port)) is None:
                assert worker.is_alive(), "a worker did not start"
                time.sleep(0.05)
            connection.close()
        import uvloop

        uvloop.run(_drive(level, target, ports, [worker.pid or 0 for worker in workers]))
    return level


def _spread(delays: list[float]) -> str:
    if len(delays) < 2:
        return "none in time"
    return (
        f"{ms(statistics.median(delays))} / {ms(statistics.quantiles(delays, n=100, method='inclusive')[-1])}"
    )


def chat_load(bench: Bench) -> Iterator[Section]:
    if bench.cluster is None:
        return
    heading = ["Chats", "First token", "Later tokens", "Follower", "Connections", "Workers' cores"]
    rows = [[*heading, "Machine busy", "Replies whole"]]
    for level in (_measure(bench, chats) for chats in bench.chats):
        delays = map(_spread, (level.first, level.sender, level.follower))
        use = str(level.connections), f"{level.worker_cores:.2f}", f"{level.busy:.0%}"
        rows.append([str(level.chats), *delays, *use, f"{level.replies - level.wrong} of {level.replies}"])
    setting = (
        "The example chat runs as two workers on PostgreSQL, and they share the machine with the database "
        f"and the clients. A scripted model thinks for {_THINK_SECONDS:g} seconds, and then sends {_PIECES} "
        f"pieces of text at {_PIECES_A_SECOND} per second. Each chat takes {_TURNS} turns without a pause, "
        "and the chats start at times spread over the length of one reply. Each reply also has a follower "
        "on the other worker."
    )
    figures = (
        "Each delay is given as its median and its 99th percentile, over the period in which all the chats "
        "are under way. The first token's delay runs from just before the POST, less the model's thinking "
        "time, so it includes HTTP, opening the session, `accept` and starting the run. The other delays "
        "run from when a piece was due until a client has it. A reply is whole if the sender, the follower "
        "and the store each have every piece once and in order."
    )
    yield Section("A chat under load", f"{setting}\n\n{figures}", rows)
