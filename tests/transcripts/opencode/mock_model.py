"""A model on loopback that answers every request alike, in the Messages or the Chat stream format."""

import http.server
import json
import threading

ANSWER = "Carrying on."


def _messages_stream(model):
    usage = {"input_tokens": 10, "output_tokens": 3}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": []}
    events = [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": ANSWER}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _chat_stream(model):
    choice = {"index": 0, "delta": {"content": ANSWER}, "finish_reason": "stop"}
    chunk = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": model, "choices": [choice]}
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.append(body)
        stream = _messages_stream if self.path.endswith("/messages") else _chat_stream
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(stream(body["model"]).encode())

    def log_message(self, *args):
        pass


def start():
    """Returns the server. Its `seen` lists the bodies of the requests."""
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.seen = []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def opencode_config(server):
    model = {
        "reasoning": True,
        "tool_call": True,
        "attachment": True,
        "modalities": {"input": ["text", "image", "pdf"], "output": ["text"]},
        "limit": {"context": 2_000_000, "output": 8000},
    }
    options = {"baseURL": f"http://127.0.0.1:{server.server_port}/v1", "apiKey": "none"}
    return {
        "autoupdate": False,
        "share": "disabled",
        "lsp": False,
        "formatter": False,
        "snapshot": False,
        "compaction": {"auto": False, "prune": False},
        "enabled_providers": ["anthropic", "mockai"],
        "model": "mockai/mock-gpt",
        "provider": {
            "anthropic": {"npm": "@ai-sdk/anthropic", "options": options, "models": {"mock-claude": model}},
            "mockai": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"mock-gpt": model}},
        },
    }
