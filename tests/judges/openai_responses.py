"""OpenAI Responses: rules R1-R17, and DeepSeek's D2 and D3."""

import json

from . import models
from .common import blank, dicts, stray_keys, walk

KEYS = {
    "message": "type role content id status phase?",
    "reasoning": "type id summary content encrypted_content? status",
    "function_call": "type id call_id name arguments status namespace caller? async",
    "function_call_output": "type id? call_id output status? name? namespace? caller?",
    "compaction": "type id? encrypted_content",
}
PART_KEYS = {
    "input_text": "type text prompt_cache_breakpoint?",
    "input_image": "type detail? file_id? image_url? prompt_cache_breakpoint?",
    "input_file": "type detail file_data? file_id? file_url? filename? prompt_cache_breakpoint?",
    "output_text": "type text annotations logprobs",
    "refusal": "type refusal",
}
ASSISTANT_PARTS = ("output_text", "refusal")
CHAT_PARTS = ("text", "image_url", "file")
ID_PREFIXES = {"message": "msg", "function_call": "fc", "custom_tool_call": "ctc", "reasoning": "rs"}
CALLS = ("function_call", "custom_tool_call", "computer_call", "shell_call", "apply_patch_call")
OUTPUTS = tuple(f"{call}_output" for call in CALLS)


def judge(request, model):
    items = request.get("input")
    if isinstance(items, str):
        return
    if not dicts(items):
        yield "R0: input is neither text nor a list of objects"
        return
    continues = bool(request.get("previous_response_id") or request.get("conversation"))
    if model and not items and not continues:
        yield "R0: input is empty"
    for i, item in enumerate(items):
        yield from _item(f"input[{i}]", item)
    yield from _ids(items)
    yield from _pairs(items, continues)
    yield from _reasoning(items, request, model)
    if models.deepseek(model):
        yield from _deepseek(items)


def _kind(item):
    return item.get("type") or ("message" if "role" in item else "item_reference")


def _item(where, item):
    kind = _kind(item)
    if kind in KEYS:
        yield from stray_keys("R10", where, item, KEYS[kind])
    if kind == "message":
        if item.get("role") not in ("user", "assistant", "system", "developer"):
            yield f"R0: {where} has the role {item.get('role')!r}"
        yield from _parts(f"{where}.content", item.get("content"), item.get("role") == "assistant")
    elif kind == "function_call_output":
        yield from _parts(f"{where}.output", item.get("output"), False)
    elif kind == "function_call":
        yield from _call(where, item)
    elif kind == "reasoning" and not isinstance(item.get("summary"), list):
        yield f"R10: {where} has no summary list"
    elif kind == "compaction" and blank(item.get("encrypted_content")):
        yield f"R17: {where} has no encrypted_content"
    if kind in CALLS or kind in OUTPUTS:
        if blank(item.get("call_id")):
            yield f"R0: {where} has no call_id"
        elif len(item["call_id"]) > 64:
            yield f"R8: {where} has a call_id of more than 64 characters"


def _parts(where, content, from_assistant):
    if isinstance(content, str):
        return
    if not dicts(content):
        yield f"R0: {where} is neither text nor a list of parts"
        return
    for j, part in enumerate(content):
        kind = part.get("type")
        if kind in PART_KEYS:
            yield from stray_keys("R10", f"{where}[{j}]", part, PART_KEYS[kind])
        if kind in CHAT_PARTS or (kind in PART_KEYS and (kind in ASSISTANT_PARTS) != from_assistant):
            yield f"R11: {where}[{j}] has the type {kind!r}, which does not fit its role"


def _call(where, item):
    if blank(item.get("name")):
        yield f"R15: {where} has no name"
    arguments = item.get("arguments")
    if not isinstance(arguments, str):
        yield f"R0: {where}.arguments is not a string"
        return
    if len(arguments) > 1_048_576:
        yield f"R15: {where}.arguments is over 1,048,576 characters"
    try:
        parsed = json.loads(arguments)
    except ValueError:
        return
    if any(len(key) > 256 for _, value in walk(parsed) if isinstance(value, dict) for key in value):
        yield f"R15: {where}.arguments has a key of more than 256 characters"


def _ids(items):
    used = set()
    for i, item in enumerate(items):
        if (item_id := item.get("id")) is None:
            continue
        if not item_id.startswith(ID_PREFIXES.get(_kind(item), "")) or len(item_id) > 64:
            yield f"R7: input[{i}] has the id {item_id!r}, too long or with the wrong prefix"
        if item_id in used:
            yield f"R9: input[{i}] repeats the id {item_id!r}"
        used.add(item_id)


def _pairs(items, continues):
    called, waiting = set(), []
    for i, item in enumerate(items):
        kind, call = _kind(item), item.get("call_id")
        if kind in CALLS:
            called.add((f"{kind}_output", call))
            if not item.get("async"):
                waiting.append((i, f"{kind}_output", call))
        elif kind in OUTPUTS:
            if (kind, call) not in called and not continues:
                yield f"R2: input[{i}] answers {call!r}, which no earlier item calls"
            if answered := [entry for entry in waiting if entry[1:] == (kind, call)]:
                waiting.remove(answered[-1])
    for i, _, call in waiting:
        yield f"R1: input[{i}] calls {call!r}, which has no output"


def _from_model(item):
    kind = _kind(item)
    if kind == "message":
        return item.get("role") == "assistant"
    return not kind.endswith(("_output", "_response"))


def _reasoning(items, request, model):
    unstored = request.get("store") is False
    for i, item in enumerate(items):
        if _kind(item) == "item_reference" and unstored:
            yield f"R5: input[{i}] refers to a stored item, but store is false"
        if _kind(item) != "reasoning":
            continue
        if i + 1 == len(items) or not _from_model(items[i + 1]):
            yield f"R3: input[{i}] is reasoning without the item it produced"
        readable = item.get("content") and not models.openai(model)
        if unstored and not item.get("encrypted_content") and not readable:
            yield f"R5: input[{i}] is reasoning without encrypted_content, but store is false"
        if models.refuses_reasoning_items(model):
            yield f"R14: input[{i}] is reasoning, which {model} does not take"


def _deepseek(items):
    used, waiting = set(), set()
    for i, item in enumerate(items):
        kind, call = _kind(item), item.get("call_id")
        if kind in CALLS:
            if call in used:
                yield f"D2: input[{i}] repeats the call id {call!r}"
            used.add(call)
            waiting.add(call)
        elif kind in OUTPUTS:
            waiting.discard(call)
        elif kind == "message" and waiting:
            yield f"D3: input[{i}] is a message between a call and its output"
