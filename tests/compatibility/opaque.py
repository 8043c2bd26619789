"""The reasoning and opaque data in a request, wherever in it they are."""

import base64
import json

_KEYS = {
    *("thinking", "signature", "encrypted_content", "encrypted_index", "citations", "annotations"),
    *("reasoning", "reasoning_content", "reasoning_details", "extra_content", "summary", "phase"),
    *("thoughtSignature", "executableCode", "reasoningContent", "file_id"),
}
_TYPES = {"redacted_thinking", "server_tool_use", "web_search_call"}
_ITEM_IDS = ("rs_", "fc_", "msg_")


def opaque_in(value):
    """Each piece as JSON text, under the key that it has in the request."""
    if isinstance(value, list):
        return {piece for item in value for piece in opaque_in(item)}
    if not isinstance(value, dict):
        return set()
    if str(value.get("type")) in _TYPES or value.get("thought"):
        return {_text(value)}
    pieces = {
        _text({key: item})
        for key, item in value.items()
        if item and (key in _KEYS or (key == "id" and str(item).startswith(_ITEM_IDS)))
    }
    return pieces | opaque_in(list(value.values()))


def sent_back(source, format, model, profile=None):
    """What a session or a conversation sends to a model."""
    return opaque_in(source.request(format, model=model, profile=profile))


def not_sent_back(source, expected):
    """What the release sent to each model, and `source` does not."""
    return [
        (issuer["to"], piece)
        for issuer in expected
        for piece in sorted(set(issuer["pieces"]) - sent_back(source, *issuer["to"]))
    ]


def _text(value):
    return json.dumps(value, sort_keys=True, default=lambda data: base64.b64encode(data).decode())
