"""What a public value says, as JSON. It reads documented members alone, and no prices."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import turnkeep

_PART = "id type"

# The other fields of a message and its parts belong to the stored format, and are no part of the API.
MESSAGE_MEMBERS = {
    "Message": "id role text tool_calls parts status model stop_reason usage info",
    "TextPart": f"{_PART} text synthetic",
    "ReasoningPart": f"{_PART} text",
    "FilePart": f"{_PART} mime url filename",
    "ToolPart": f"{_PART} call_id tool call state",
    "ResultPart": f"{_PART} call_id tool result",
    "ProviderPart": f"{_PART} kind text",
    "CompactionPart": f"{_PART} tail_start_id",
    "StepFinishPart": f"{_PART} reason tokens",
    "UnknownPart": f"{_PART} kind extra",
}
_MEMBERS = MESSAGE_MEMBERS | {
    "Branch": "id after messages",
    "Conversation": "system_prompt tools rounds max_rounds finished runaway needs_reply "
    "last_assistant_content pending_tool_calls usage messages",
    "Outcome": "reason text pending",
    "Profile": "issuer prefill assistant_first repeated_roles user_after_result later_system developer_role "
    "text_after_calls text_beside_calls free_ids unknown_keys reasoning binds_reasoning call_signatures "
    "call_ids server_parts result_media result_status cache_points media",
    "Repair": "rule place problem action",
    "SearchHit": "session_id message_id role snippet current",
    "SessionInfo": "id title owner metadata created updated length forked_from problem",
    "ToolCall": "id name input status approved",
    "Usage": "input output reasoning cache_read cache_write total",
}
# These members hold values whose types have no public name.
_INNER = {
    "info": "time finish summary",
    "info.time": "created completed",
    "state": "status input output error attachments time",
    "state.time": "start end",
    "result": "text",
}


def describe(value):
    if isinstance(value, turnkeep.Request):
        return {"$": "Request", "body": describe(dict(value)), "repairs": describe(value.repairs)}
    for name, members in _MEMBERS.items():
        if isinstance(value, getattr(turnkeep, name)):
            return {"$": name, **_members(value, members)}
    if isinstance(value, Mapping):
        return {key: describe(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [describe(item) for item in value]
    return value.isoformat() if isinstance(value, datetime) else value


def _members(value, names, within=""):
    found = {}
    for name in names.split():
        member, inner = getattr(value, name), _INNER.get(within + name)
        nested = inner is not None and member is not None
        found[name] = _members(member, inner, f"{within}{name}.") if nested else describe(member)
    return found
