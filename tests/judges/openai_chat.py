"""OpenAI Chat Completions (C), and the servers that imitate it: Mistral (M), DeepSeek (D), local (L)."""

import json
from itertools import pairwise

from . import models
from .common import blank, dicts, matches, stray_keys

NAME = r"[a-zA-Z0-9_-]+"
SYSTEM = ("system", "developer")
MEDIA = ("image_url", "input_audio", "file")
MISTRAL_KEYS = {
    "system": "role content",
    "user": "role content",
    "assistant": "role content? tool_calls? prefix",
    "tool": "role content tool_call_id name?",
}


def judge(request, model):
    messages = request.get("messages")
    if malformed := list(_shape(messages, model)):
        yield from malformed
        return
    options = {**request, **(request.get("extra_body") or {})}
    for i, message in enumerate(messages):
        yield from _message(f"messages[{i}]", message)
    yield from _pairs(messages)

    if models.mistral(model):
        yield from _mistral(messages, model)
    elif models.deepseek(model):
        yield from _deepseek(messages, options, model)
    elif models.qwen(model):
        yield from _qwen(messages, model)
    elif models.gemini(model):
        yield from _gemini(messages, model)
    else:
        for where, call in _calls(messages):
            if len(call["id"]) > 40:
                yield f"C3: {where} has an id of more than 40 characters"
    if not models.openai(model):
        yield from _local(messages, options, model)


def _calls(messages):
    for i, message in enumerate(messages):
        for j, call in enumerate(message.get("tool_calls") or []):
            yield f"messages[{i}].tool_calls[{j}]", call


def _shape(messages, model):
    if not dicts(messages):
        yield "C0: messages is not a list of objects"
        return
    if model and not messages:
        yield "C0: messages is empty"
    for i, message in enumerate(messages):
        role, content, calls = (message.get(key) for key in ("role", "content", "tool_calls"))
        if role not in (*SYSTEM, "user", "assistant", "tool", "function"):
            yield f"C0: messages[{i}] has the role {role!r}"
        if not isinstance(content, str | None) and not dicts(content):
            yield f"C0: messages[{i}].content is neither text nor a list of parts"
        if calls and not (dicts(calls) and all(isinstance(call.get("id"), str) for call in calls)):
            yield f"C0: messages[{i}].tool_calls is not a list of calls with ids"
        if calls and role != "assistant":
            yield f"C0: messages[{i}] is a {role} message with calls"


def _message(where, message):
    content = message.get("content")
    stands_in = any(message.get(key) for key in ("tool_calls", "function_call", "audio"))
    if content == [] or (content is None and not stands_in):
        yield f"C4: {where}.content is {json.dumps(content)}"
    if message.get("tool_calls") == []:
        yield f"C5: {where}.tool_calls is empty"
    if message.get("name") is not None and not matches(NAME, message["name"]):
        yield f"C6: {where} has the malformed name {message['name']!r}"
    for j, call in enumerate(message.get("tool_calls") or []):
        if call.get("type", "function") != "function":
            continue
        function = call.get("function") or {}
        if not matches(NAME, function.get("name")):
            yield f"C6: {where}.tool_calls[{j}] has the malformed name {function.get('name')!r}"
        if not isinstance(function.get("arguments"), str):
            yield f"C0: {where}.tool_calls[{j}] has arguments that are not a string"
    if message["role"] != "user" and dicts(content) and any(part.get("type") in MEDIA for part in content):
        yield f"C7: {where} is a {message['role']} message with media"


def _pairs(messages):
    waiting, asked_at = [], None
    for i, message in enumerate([*messages, {"role": "end"}]):
        if message["role"] != "tool":
            for call in waiting:
                yield f"C1: messages[{asked_at}] calls {call!r}, and no tool message for it follows directly"
            waiting, asked_at = [call["id"] for call in message.get("tool_calls") or []], i
        elif message.get("tool_call_id") in waiting:
            waiting.remove(message["tool_call_id"])
        else:
            yield f"C2: messages[{i}] answers {message.get('tool_call_id')!r}, which is not an open call"


def _mistral(messages, model):
    tokenizer = models.mistral_tokenizer(model)
    for where, call in _calls(messages):
        if call["id"] in ("", "null") or (tokenizer < 13 and not matches(r"[a-zA-Z0-9]{9}", call["id"])):
            yield f"M1: {where} has the id {call['id']!r}, which {model} refuses"
        yield from stray_keys("M6", where, call, "id type function index")
        yield from stray_keys("M6", f"{where}.function", call.get("function") or {}, "name arguments")
    for i, message in enumerate(messages):
        where, role = f"messages[{i}]", message["role"]
        if role in MISTRAL_KEYS:
            yield from stray_keys("M6", where, message, MISTRAL_KEYS[role])
        else:
            yield f"M6: {where} has the role {role!r}, which Mistral does not know"
        ids = [call["id"] for call in message.get("tool_calls") or []]
        if tokenizer >= 11 and len(set(ids)) < len(ids):
            yield f"M2: {where} repeats a call id"
        if role == "assistant" and not ids and not message.get("content"):
            yield f"M7: {where} is an empty assistant message"
        if tokenizer == 3 and ids and message.get("content"):
            yield f"M7: {where} has both text and calls"
    for i, (before, role) in enumerate(pairwise(message["role"] for message in messages), 1):
        if (before, role) == ("tool", "user") and models.mistral_template(model):
            yield f"M3: messages[{i}] is a user message straight after a tool message"
        if role in SYSTEM and before in ("assistant", "tool"):
            yield f"M4: messages[{i}] is a system message after the role {before!r}"
    last = messages[-1]
    lone_system = len(messages) == 1 and last["role"] == "system"
    if last["role"] not in ("user", "tool") and not last.get("prefix") and not lone_system:
        yield f"M5: messages[{len(messages) - 1}] ends the history on the role {last['role']!r}"
    if models.mistral_template(model):
        yield from _alternation(messages)


def _alternation(messages):
    expected = "user"
    for i, message in enumerate(messages):
        if message["role"] in ("user", "assistant") and not message.get("tool_calls"):
            if message["role"] != expected:
                yield f"L4: messages[{i}] breaks the alternation of user and assistant"
            expected = "assistant" if message["role"] == "user" else "user"


def _deepseek(messages, options, model):
    default = "enabled" if models.deepseek_thinks(model) else "disabled"
    if (options.get("thinking") or {}).get("type", default) != "disabled":
        for i, message in enumerate(messages):
            if message.get("tool_calls") and not isinstance(message.get("reasoning_content"), str):
                yield f"D1: messages[{i}] has calls but no reasoning_content"
    used = set()
    for where, call in _calls(messages):
        if call["id"] in used:
            yield f"D2: {where} repeats the id {call['id']!r}"
        used.add(call["id"])


def _qwen(messages, model):
    if models.qwen(model) >= (3, 5):
        for i, message in enumerate(messages):
            if i and message["role"] in SYSTEM:
                yield f"L2: messages[{i}] is a system message that is not first"
    if not any(message["role"] == "user" for message in messages):
        yield "L3: messages holds no user message"


def _gemini(messages, model):
    if models.gemini(model) < (3, 0):
        return
    start = max((i for i, message in enumerate(messages) if message["role"] == "user"), default=0)
    for i, message in enumerate(messages[start:], start):
        for call in (message.get("tool_calls") or [])[:1]:
            if blank(((call.get("extra_content") or {}).get("google") or {}).get("thought_signature")):
                yield f"G14: messages[{i}] has no signature in its first call's extra_content"


def _local(messages, options, model):
    for where, call in _calls(messages):
        arguments = (call.get("function") or {}).get("arguments")
        if isinstance(arguments, str) and not _is_json_object(arguments):
            yield f"L1: {where} has arguments that are not a JSON object"
    if model and messages[-1]["role"] == "assistant":
        if len(messages) > 1 and messages[-2]["role"] == "assistant":
            yield "L5: messages ends on two assistant messages"
        if (options.get("chat_template_kwargs") or {}).get("enable_thinking"):
            yield "L5: messages ends on the assistant while thinking is on"


def _is_json_object(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    try:
        return isinstance(json.loads(text, parse_constant=refuse), dict)
    except ValueError:
        return False
