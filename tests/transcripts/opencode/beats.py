"""What a Messages or Chat request tells the model, with the sender's habits of spelling taken out."""

import json

# Each program has its own words for these.
_WORDINGS = {
    "[Tool execution was interrupted]": "[interrupted]",
    "Attached media from tool result:": "[Attached to the result of",
}


def beats(request):
    """A flat list of (role, kind, content), without the system prompt."""
    return [beat for message in request["messages"] for beat in _of_message(message)]


def _of_message(message):
    role, content = message["role"], message.get("content") or []
    if role in ("system", "developer"):
        return []
    if role == "tool":
        return [("user", "result", message["tool_call_id"], _inside(content), None)]
    thoughts = [(role, "thinking", text, None) for text in [message.get("reasoning_content")] if text]
    said = [(role, *_of_block(block)) for block in _blocks(content)]
    calls = [
        (role, "call", call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))
        for call in message.get("tool_calls") or ()
    ]
    return thoughts + said + calls


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _inside(content):
    return [_of_block(block) for block in _blocks(content)]


def _of_block(block):
    match block["type"]:
        case "text":
            text = _WORDINGS.get(block["text"], block["text"])
            return "text", next((start for start in _WORDINGS.values() if text.startswith(start)), text)
        case "thinking":
            return "thinking", block["thinking"], block["signature"]
        case "redacted_thinking":
            return "redacted", block["data"]
        case "tool_use":
            return "call", block["id"], block["name"], block["input"]
        case "tool_result":
            inside = _inside(block.get("content", []))
            return "result", block["tool_use_id"], inside, bool(block.get("is_error"))
        case "image" | "document":
            return "file", block["source"].get("data")
        case "image_url":
            return "file", block["image_url"]["url"].partition(",")[2]
        case "file":
            return "file", block["file"].get("file_data", "").partition(",")[2]
    return block["type"], block
