"""Anthropic Messages: rules A1-A29."""

from . import models
from .common import blank, dicts, inspect_image, matches, merge, stray_keys

KEYS = {
    "text": "type text cache_control? citations?",
    "image": "type source cache_control? transformations?",
    "document": "type source cache_control? citations? context? title?",
    "search_result": "type content source title cache_control? citations",
    "thinking": "type thinking signature",
    "redacted_thinking": "type data",
    "tool_use": "type id name input cache_control? caller toolset_name?",
    "tool_result": "type tool_use_id content is_error status cache_control? toolset_name?",
    "tool_reference": "type tool_name cache_control?",
    "server_tool_use": "type id name input cache_control? caller",
    "web_search_tool_result": "type tool_use_id content cache_control? caller",
    "web_fetch_tool_result": "type tool_use_id content cache_control? caller",
    "compaction": "type content? encrypted_content? signature? tool_changes? cache_control?",
}
THINKING = ("thinking", "redacted_thinking")
SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
ONLY_FROM = {
    "tool_result": "user",
    **dict.fromkeys(("tool_use", *THINKING, *SERVER_CALLS), "assistant"),
}


def judge(request, model):
    messages = request.get("messages")
    if malformed := list(_shape(messages, model)):
        yield from malformed
        return
    turns = merge(messages, lambda message: _blocks(message.get("content")))
    system = [(f"system[{i}]", block) for i, block in enumerate(_blocks(request.get("system")))]
    blocks = system + [pair for turn in turns for pair in _with_nested(turn.blocks)]
    tools = request.get("tools") or []

    yield from _messages(messages)
    for where, block in blocks:
        yield from _block(where, block)
    yield from _sides(turns)
    yield from _client_calls(turns, tools)
    yield from _server_calls(turns)
    yield from _declared_tools(blocks, tools)
    yield from _cache_marks(request, tools, blocks)
    yield from _system_messages(turns, model)
    yield from _images(blocks)
    yield from _compactions(turns)
    if model and turns[-1].role == "assistant" and turns[-1].blocks:
        yield from _prefill(turns[-1], request, model)


def _blocks(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content if dicts(content) else []


def _with_nested(pairs):
    for where, block in pairs:
        if block.get("type") == "tool_result" and dicts(block.get("content")):
            yield from ((f"{where}.content[{i}]", inner) for i, inner in enumerate(block["content"]))
        yield where, block


def _shape(messages, model):
    if not dicts(messages):
        yield "A0: messages is not a list of objects"
        return
    if model and not messages:
        yield "A0: messages is empty"
    for i, message in enumerate(messages):
        if message.get("role") not in ("user", "assistant", "system"):
            yield f"A0: messages[{i}] has the role {message.get('role')!r}"
        content = message.get("content", "")
        if not isinstance(content, str) and not (dicts(content) and all("type" in b for b in content)):
            yield f"A0: messages[{i}].content is neither text nor a list of typed blocks"


def _messages(messages):
    if len(messages) > 100_000:
        yield "A11: there are more than 100,000 messages"
    for i, message in enumerate(messages):
        extra = " clear_at? output_config?" if message["role"] == "system" else ""
        yield from stray_keys("A25", f"messages[{i}]", message, "role content" + extra)
        if not message.get("content") and not message.get("output_config"):
            yield f"A7: messages[{i}] is empty"


def _block(where, block):
    kind = block.get("type")
    if kind in KEYS:
        yield from stray_keys("A25", where, block, KEYS[kind])
    if kind == "text" and blank(block.get("text")):
        yield f"A7: {where} is blank text"
    elif kind == "thinking":
        if blank(block.get("signature")) or not isinstance(block.get("thinking"), str):
            yield f"A13: {where} lacks its signature or its thinking"
    elif kind == "redacted_thinking" and blank(block.get("data")):
        yield f"A13: {where} lacks its data"
    elif kind == "tool_use":
        if not matches(r"[a-zA-Z0-9_-]+", block.get("id")):
            yield f"A6: {where} has the malformed id {block.get('id')!r}"
        if not isinstance(block.get("input"), dict):
            yield f"A12: {where}.input is not an object"
        if blank(block.get("name")):
            yield f"A0: {where} has no name"
    elif kind == "tool_result":
        yield from _result(where, block)
    elif kind == "server_tool_use" and not matches(r"srvtoolu_[a-zA-Z0-9_]+", block.get("id")):
        yield f"A21: {where} has the foreign id {block.get('id')!r}"
    elif kind == "web_search_tool_result" and dicts(block.get("content")):
        if any(blank(hit.get("encrypted_content")) for hit in block["content"]):
            yield f"A21: {where} has a search result without encrypted_content"
    elif kind == "compaction" and block.get("content") == "":
        yield f"A27: {where} has an empty summary"


def _result(where, block):
    content = block.get("content", "")
    if not isinstance(content, str) and not dicts(content):
        yield f"A0: {where}.content is neither text nor a list of blocks"
    if "status" in block and "is_error" in block:
        yield f"A29: {where} has both status and is_error"
    if block.get("is_error") or block.get("status") == "failed":
        if not content:
            yield f"A8: {where} is an error without content"
        if any(inner.get("type") != "text" for inner in _blocks(content)):
            yield f"A8: {where} is an error that holds more than text"


def _sides(turns):
    for turn in turns:
        for where, block in turn.blocks:
            if ONLY_FROM.get(block["type"], turn.role) != turn.role:
                yield f"A0: {where} is a {block['type']} block in a {turn.role} message"
        if turn.role == "assistant" and turn.blocks and turn.blocks[-1][1]["type"] in THINKING:
            yield f"A19: {turn.where} ends on thinking"


def _client_calls(turns, tools):
    can_wait = any(tool.get("type") == "wait_20261101" for tool in tools)
    used, running, waiting = set(), set(), {}
    for turn in turns:
        due, waiting = waiting, {}
        answered, other_content = set(), False
        for where, block in turn.blocks:
            if block["type"] == "tool_use":
                if block.get("id") in used:
                    yield f"A4: {where} repeats the id {block.get('id')!r}"
                used.add(block.get("id"))
                waiting[block.get("id")] = where
            if block["type"] != "tool_result" or turn.role != "user":
                other_content = True
                continue
            call = block.get("tool_use_id")
            if other_content:
                yield f"A3: {where} is a result that follows other content"
            if call in answered:
                yield f"A5: {where} is a second result for {call!r}"
            elif call not in due and call not in running:
                yield f"A2: {where} answers {call!r}, which the turn before did not call"
            answered.add(call)
            running.discard(call)
            if block.get("status") == "running":
                running.add(call)
                if not can_wait:
                    yield f"A29: {where} is running, but the wait tool is not declared"
        for call, where in due.items():
            if call not in answered:
                yield f"A1: {where} calls {call!r}, which the next turn does not answer"
    for call, where in waiting.items():
        yield f"A1: {where} calls {call!r}, and no turn follows"


def _server_calls(turns):
    waiting = {}
    for i, turn in enumerate(turns):
        for where, block in turn.blocks:
            if block["type"] in SERVER_CALLS:
                waiting[block.get("id")] = where, i
            elif block["type"].endswith("_tool_result"):
                if turn.role != "assistant":
                    yield f"A20: {where} is a server result outside an assistant message"
                elif not waiting.pop(block.get("tool_use_id"), None):
                    yield f"A20: {where} is a server result without its call"
    for where, i in waiting.values():
        later = (block for turn in turns[i + 1 :] if turn.role != "assistant" for _, block in turn.blocks)
        if any(block["type"] != "tool_result" for block in later):
            yield f"A20: {where} is a server call without its result"


def _declared_tools(blocks, tools):
    names = {tool.get("name") for tool in tools}
    has_advisor = any(str(tool.get("type")).startswith("advisor") for tool in tools)
    for where, block in blocks:
        kind = block.get("type")
        references = [block] if kind == "tool_reference" else []
        if kind == "tool_search_tool_result" and isinstance(block.get("content"), dict):
            references = block["content"].get("tool_references") or []
        for reference in references:
            if reference.get("tool_name") not in names:
                yield f"A22: {where} refers to the undeclared tool {reference.get('tool_name')!r}"
        advises = kind == "advisor_tool_result" or (kind, block.get("name")) == ("server_tool_use", "advisor")
        if advises and not has_advisor:
            yield f"A22: {where} needs the advisor tool to be declared"


def _cache_marks(request, tools, blocks):
    holders = [*((f"tools[{i}]", tool) for i, tool in enumerate(tools)), *blocks, ("the request", request)]
    marked = [(where, holder) for where, holder in holders if holder.get("cache_control")]
    if len(marked) > 4:
        yield f"A23: there are {len(marked)} cache marks, and 4 are allowed"
    short_seen = False
    for where, holder in marked:
        if holder.get("type") in THINKING:
            yield f"A23: {where} is thinking with a cache mark"
        if holder["cache_control"].get("ttl") != "1h":
            short_seen = True
        elif short_seen:
            yield f"A23: {where} has a 1h mark after a 5m mark"


def _system_messages(turns, model):
    for i, turn in enumerate(turns):
        if turn.role != "system":
            continue
        if models.refuses_system_messages(model):
            yield f"A24: {turn.where} is a system message, which {model} does not take"
        if i == 0 or turns[i - 1].role != "user":
            yield f"A24: {turn.where} is a system message that does not follow a user turn"
        if i + 1 < len(turns) and turns[i + 1].role != "assistant":
            yield f"A24: {turn.where} is a system message ahead of a user turn"


def _images(blocks):
    images = [(where, block.get("source") or {}) for where, block in blocks if block.get("type") == "image"]
    limit = 2000 if len(images) > 20 else 8000
    for where, source in images:
        if source.get("type") != "base64":
            continue
        actual, side = inspect_image(source.get("data"))
        if actual != source.get("media_type"):
            yield f"A26: {where} is declared {source.get('media_type')} but is {actual or 'unreadable'}"
        elif actual not in ("image/png", "image/jpeg", "image/gif", "image/webp"):
            yield f"A26: {where} has the unsupported type {actual}"
        if side > limit:
            yield f"A26: {where} is {side} px, over the limit of {limit} for {len(images)} image(s)"


def _compactions(turns):
    for i, (where, block) in enumerate(pair for turn in turns for pair in turn.blocks):
        if i and block["type"] == "compaction" and block.get("signature"):
            yield f"A27: {where} is a signed compaction block that is not first"


def _prefill(turn, request, model):
    where, last = turn.blocks[-1]
    if last["type"] in SERVER_CALLS:
        return  # A paused turn is sent back as it is, to be resumed.
    if models.refuses_prefill(model):
        yield f"A9: {turn.where} ends the history on the assistant, which {model} refuses"
    text = last.get("text")
    if last["type"] == "text" and isinstance(text, str) and text != text.rstrip():
        yield f"A10: {where} is a prefill that ends in whitespace"
    thinking_off = (request.get("thinking") or {}).get("type", "disabled") == "disabled"
    if thinking_off and any(block["type"] in THINKING for _, block in turn.blocks):
        yield f"A19: {turn.where} is a final assistant turn with thinking, but thinking is off"
