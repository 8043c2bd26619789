"""Runs a command beside a model on loopback: mock_model.py REQUESTS COMMAND...

It speaks Messages and Responses, and appends each request to the file. It acts on a word in the prompt.
"""

import http.server
import json
import re
import subprocess
import sys
import threading
import uuid
from pathlib import Path
from typing import NamedTuple

from tests.transcripts.namespace import enter_loopback

PORT = 8902
THOUGHT = "Let me see."
SUMMARY = "In short, the user is sorting fruit."
# The sums keep what a command prints apart from its text.
COMMANDS = ("echo kiwi-$((6*7))", "echo plum-$((7*8)) >&2; exit 3")

_SHELLS = {"Bash": ["command"], "bash": ["command"], "exec_command": ["cmd"]}
_VIEWERS = {"Read": ["file_path"], "view_image": ["path"], "read": ["path", "filePath"]}
_DELEGATORS = {"Agent": {"run_in_background": False}, "task": {"subagent_type": "general"}}


class Plan(NamedTuple):
    text: str
    calls: tuple = ()
    prompt_tokens: int = 1000


def _call(request, tools, value):
    tool = next(one for one in request["tools"] if one.get("name") in tools)
    known = (tool.get("input_schema") or tool["parameters"])["properties"]
    arguments = {key: value for key in tools[tool["name"]] if key in known}
    return tool["name"], arguments | {"description": "A step"} if "description" in known else arguments


def _plan(request):
    turns = request.get("messages") or request["input"]
    since = next((at for at in range(len(turns), 0, -1) if turns[at - 1].get("role") == "assistant"), 0)
    last = json.dumps(turns[since:])
    if re.search(r"(?i)(create|produce|write)[^.]{0,60} summary", last) and "Answer " not in last[-200:]:
        return Plan(SUMMARY)
    orders = re.findall(r"(WORK|DELEGATE|HANG|FILL|Answer) (\w+)", last)
    if not orders or not request.get("tools"):
        return Plan(f"That is done ({uuid.uuid4().hex[:6]}).")
    order, word = orders[-1]
    if order == "WORK":
        shell = [_call(request, _SHELLS, command.replace("-", f"-{word}-")) for command in COMMANDS]
        return Plan(
            f"Working on {word}.", (*shell, _call(request, _VIEWERS, str(Path("seen.png").resolve())))
        )
    if order == "HANG":
        return Plan(f"Waiting for {word}.", (_call(request, _SHELLS, "touch hanging; sleep 8"),))
    if order == "DELEGATE":
        name = next((one["name"] for one in request["tools"] if one.get("name") in _DELEGATORS), None)
        task = {"description": "Ask a subagent", "prompt": f"Answer {word}"} | _DELEGATORS.get(name, {})
        return Plan(
            "Handing over.", ((name, task) if name else ("spawn_agent", {"message": task["prompt"]}),)
        )
    # A prompt that fills the window makes each program compact.
    return Plan(f"Grüße, 你好, {word}.", prompt_tokens=1_900_000 if order == "FILL" else 1000)


def _messages(request, plan):
    usage = {"input_tokens": plan.prompt_tokens, "cache_read_input_tokens": 200, "output_tokens": 1}
    start = {"id": _named("msg"), "type": "message", "role": "assistant", "model": request["model"]}
    yield {"type": "message_start", "message": start | {"content": [], "usage": usage}}
    thought = [
        {"type": "thinking_delta", "thinking": THOUGHT},
        {"type": "signature_delta", "signature": "c2lnbmVk"},
    ]
    blocks = [
        ({"type": "thinking", "thinking": ""}, thought),
        ({"type": "text", "text": ""}, [{"type": "text_delta", "text": plan.text}]),
    ]
    for name, arguments in plan.calls:
        use = {"type": "tool_use", "id": _named("toolu"), "name": name, "input": {}}
        blocks.append((use, [{"type": "input_json_delta", "partial_json": json.dumps(arguments)}]))
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": "tool_use" if plan.calls else "end_turn"}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 50}}
    yield {"type": "message_stop"}


def _responses(request, plan):
    summary, text = [{"type": "summary_text", "text": THOUGHT}], [{"type": "output_text", "text": plan.text}]
    items = [
        {"type": "reasoning", "id": _named("rs"), "summary": summary, "encrypted_content": "c2VhbGVk"},
        {"type": "message", "id": _named("msg"), "role": "assistant", "content": text},
    ]
    for name, arguments in plan.calls:
        call = {"type": "function_call", "id": _named("fc"), "call_id": _named("call"), "name": name}
        space = {"namespace": "multi_agent_v1"} if name == "spawn_agent" else {}
        items.append(call | space | {"arguments": json.dumps(arguments)})
    response = {"id": _named("resp"), "model": request["model"]}
    yield {"type": "response.created", "response": response}
    for index, item in enumerate(items):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    prompt = plan.prompt_tokens + 200
    usage = {"input_tokens": prompt, "output_tokens": 50, "total_tokens": prompt + 50}
    usage |= {"input_tokens_details": {"cached_tokens": 200}}
    yield {"type": "response.completed", "response": response | {"output": items, "usage": usage}}


def _named(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        endpoint = self.path.partition("?")[0].rpartition("/")[2]
        if (events := {"messages": _messages, "responses": _responses}.get(endpoint)) is None:
            return self.send_error(404)
        with self.server.requests.open("a") as log:
            log.write(json.dumps(request) + "\n")
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in events(request, _plan(request)):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, *args):
        pass


def main(requests, *command):
    enter_loopback()
    server = http.server.ThreadingHTTPServer(("127.0.0.1", PORT), _Handler)
    server.requests = Path(requests)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.run(command).returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
