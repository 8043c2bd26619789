"""The example chat as it would be deployed: worker processes behind a proxy, all on loopback."""

import contextlib
import json
import select
import socketserver
import subprocess
import sys
import threading
from pathlib import Path

from tests.agent.support import until
from tests.web.ports import connection_to, free_port

ROOT = Path(__file__).parents[2]


class Worker:
    def __init__(self, *options):
        self.port, self._options, self.process = free_port(), options, None

    def start(self):
        if self.process is None or self.process.poll() is not None:
            command = [sys.executable, "-m", "examples.web", "--workers=1", f"--port={self.port}"]
            self.process = subprocess.Popen([*command, *self._options], cwd=ROOT, stdout=subprocess.DEVNULL)

    def wait_until_up(self):
        until(lambda: connection_to(self.port)).close()

    def kill(self):
        self.process.kill()
        self.process.wait()


class _Relay(socketserver.BaseRequestHandler):
    """It gives each request a connection of its own, so that a change of route holds from the next one."""

    def handle(self):
        with contextlib.suppress(ConnectionError):
            head = b""
            while b"\r\n\r\n" not in head:
                if not (piece := self.request.recv(65536)):
                    return
                head += piece
            for worker in self.server.workers:
                if upstream := connection_to(worker.port):
                    self.server.served.append((worker, head.split(b" HTTP")[0].decode()))
                    with upstream:
                        upstream.sendall(head.replace(b"Connection: keep-alive", b"Connection: close"))
                        return self._copy({upstream: self.request, self.request: upstream})

    def _copy(self, ends):
        while True:
            for end in select.select(list(ends), [], [])[0]:
                if not (data := end.recv(65536)):
                    return
                ends[end].sendall(data)


class Deployment(socketserver.ThreadingTCPServer):
    """A request goes to the first of `workers` that is up."""

    daemon_threads = True

    def __init__(self, target, folder):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.url, self.folder, self.served = f"http://127.0.0.1:{self.server_address[1]}", folder, []
        self.workers = [Worker(f"--store={target}", f"--data={folder}") for _ in range(2)]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def start(self):
        for step in (Worker.start, Worker.wait_until_up):
            for worker in self.workers:
                step(worker)

    def swap(self):
        self.workers = self.workers[::-1]

    def who_served(self, ending):
        return [worker for worker, request in self.served if request.endswith(ending)][-1]

    def refunds_to(self, customer):
        ledger = self.folder / "refunds.jsonl"
        lines = map(json.loads, ledger.read_text().splitlines() if ledger.exists() else ())
        return [line["euros"] for line in lines if line["customer"] == customer]

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
        for worker in self.workers:
            worker.kill()
