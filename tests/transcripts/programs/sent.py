"""What a request shows the model, alike for Messages and Responses. It shares no code with the library."""

import json
import re

from tests.judges import faults

_REMINDER = re.compile(r"\s*<system-reminder>.*?</system-reminder>\s*", re.DOTALL)


def faults_in(request):
    if "messages" in request:
        return faults("anthropic", request, request["model"])
    # Codex sends its own reasoning with a null content too.
    items = [{key: value for key, value in item.items() if value is not None} for item in request["input"]]
    return faults("openai-responses", request | {"input": items}, request["model"])


def sent_in(request):
    """In order: ("user", text), ("assistant", text), ("image", data), ("call", id, name, input) and
    ("result", id, text).
    """
    found = []
    for turn in request.get("messages") or request["input"]:
        if "role" not in turn:
            found += _of_block(turn, "")
        elif turn["role"] in ("user", "assistant"):
            found += [one for block in _blocks(turn["content"]) for one in _of_block(block, turn["role"])]
    return found


def texts_in(request, kind):
    return [one[-1] for one in sent_in(request) if one[0] == kind]


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _of_block(block, role):
    match block["type"]:
        case "text" | "input_text" | "output_text":
            return [(role, block["text"])]
        case "image":
            return [("image", block["source"]["data"])]
        case "input_image":
            return [("image", block["image_url"].partition(",")[2])]
        case "tool_use":
            return [("call", block["id"], block["name"], block["input"])]
        case "function_call":
            return [("call", block["call_id"], block["name"], json.loads(block["arguments"]))]
        case "tool_result" | "function_call_output":
            blocks = _blocks(block.get("content", block.get("output")) or "")
            inner = [one for part in blocks for one in _of_block(part, "text")]
            text = _REMINDER.sub("", "\n".join(one[1] for one in inner if one[0] == "text")).strip()
            result = ("result", block.get("tool_use_id") or block["call_id"], text)
            return [result, *(one for one in inner if one[0] == "image")]
    return []
