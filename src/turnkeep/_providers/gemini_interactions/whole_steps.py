"""Steps that are kept whole: those of the server's own tools, and those of types yet to come."""

from turnkeep._model.parts import ProviderPart, Wire
from turnkeep._model.values import freeze, to_text
from turnkeep._providers.gemini_interactions.body import FORMAT
from turnkeep._wire.fields import Json, text_at, without_nulls

# The forms of such a part: any step, half of a call that a cut reply left, and a result whose call only the
# server has.
STEP, HALF, CONTINUING = "step", "half", "continuing"

# A stream leaves these out when they are empty, but the SDK refuses a request without them.
_REQUIRED: dict[str, Json] = {
    **{f"{tool}_result": {"result": []} for tool in ("google_search", "google_maps", "url_context")},
    **{f"{tool}_result": {"result": ""} for tool in ("code_execution", "mcp_server_tool", "function")},
    **{f"{tool}_call": {"arguments": {}} for tool in ("google_search", "retrieval", "url_context")},
    **{f"{tool}_call": {"arguments": {}} for tool in ("code_execution", "mcp_server_tool", "function")},
    "tool_search_call": {"arguments": {}},
}
# `search_suggestions` is the markup of a widget.
_UNREADABLE = frozenset(
    {"type", "id", "signature", "data", "mime_type", "language", "search_type", "retrieval_type"}
    | {"search_suggestions", "annotations", "parameters", "headers"}
)
# What these hold is the tool's own business, so all of it counts, numbers and keys included.
_FREE_FORM = ("function_", "mcp_server_tool_")
_MCP_RESULT = "call_tool_result_json"


def whole_step(step: Json, form: str = STEP) -> ProviderPart:
    keys, kind = freeze(without_nulls(step)), text_at(step, "type")
    readable = dict(keys)
    for key in ("arguments", "result") if kind.startswith(_FREE_FORM) else ():
        if isinstance(value := keys.get(key), dict):
            readable[key] = value.get(_MCP_RESULT) or to_text(value)
    return ProviderPart(kind, Wire(FORMAT, form, keys), words_of(readable))


def words_of(value: object) -> str:
    """What a person or another provider's model can read of it, a string to a line."""
    if isinstance(value, dict):
        value = [
            one
            for key, one in value.items()
            if key not in _UNREADABLE and not key.endswith(("_id", "_token"))
        ]
    if isinstance(value, list):
        return "\n".join(filter(None, map(words_of, value)))
    return value if isinstance(value, str) else ""


def with_required_keys(step: Json) -> Json:
    return _REQUIRED.get(step["type"], {}) | step


def without_mcp_copies(step: Json) -> Json | None:
    """An MCP result less the copies that Google adds and then refuses, or None if the step has none."""
    result = step.get("result")
    if not isinstance(result, dict) or _MCP_RESULT not in result or '"$ref":' not in to_text(result):
        return None
    return step | {"result": {_MCP_RESULT: result[_MCP_RESULT]}}
