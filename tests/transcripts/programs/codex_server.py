"""Codex's app server, which does what its own screen does: list, show, name, fork and revert."""

import contextlib
import json


class Server:
    def __init__(self, process):
        self._process = process

    def call(self, method, **params):
        self._process.stdin.write(json.dumps({"id": 1, "method": method, "params": params}) + "\n")
        self._process.stdin.flush()
        answer = self._next(lambda line: "method" not in line)
        assert "error" not in answer, answer
        return answer["result"]

    def turn(self, thread, text):
        """Returns the turn's id once it has ended."""
        self.call("turn/start", threadId=thread, input=[{"type": "text", "text": text}])
        return self.ended_turn()

    def ended_turn(self):
        return self._next(lambda line: line.get("method") == "turn/completed")["params"]["turn"]["id"]

    def _next(self, is_wanted):
        return next(filter(is_wanted, map(json.loads, self._process.stdout)))


@contextlib.contextmanager
def codex_server(machine):
    with machine.started("timeout", "60", "codex", "app-server") as process:
        server = Server(process)
        server.call("initialize", clientInfo={"name": "tests", "version": "1"})
        yield server
        process.communicate(timeout=30)
