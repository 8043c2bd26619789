"""What only the Interactions API has. Its requests look much like those of Responses."""

import re
from collections.abc import Sequence
from typing import Any

from turnkeep._model.messages import Role
from turnkeep._providers.gemini_interactions.read import INPUTS
from turnkeep._providers.gemini_interactions.read_content import MEDIA, MEDIA_KEYS
from turnkeep._providers.gemini_interactions.read_response import steps_of
from turnkeep._providers.gemini_interactions.tools import InteractionsTools, is_shared
from turnkeep._wire.fields import Json, as_object, respell, without_nulls
from turnkeep._wire.media import PDF
from turnkeep._wire.signs import SPEAKERS, Signs

_SERVER_TOOLS = {"code_execution", "google_maps", "google_search", "mcp_server_tool", "processing"}
_SERVER_TOOLS |= {"retrieval", "url_context"}
_OWN_STEPS = frozenset(
    {*INPUTS, "model_output", "file_search_result", "tool_search_result"}
    | {f"{tool}_{half}" for tool in _SERVER_TOOLS for half in ("call", "result")}
)
_OTHERS_ITEMS = re.compile(r"message|reasoning|compaction|item_reference|mcp_\w+|\w+_(call|output)")

_OWN_PARAMS = frozenset(
    {"system_instruction", "generation_config", "previous_interaction_id", "agent", "agent_config"}
    | {"response_modalities", "response_mime_type", "safety_settings", "continuation_token", "webhook_config"}
)
_PARAMS = _OWN_PARAMS | {"model", "input", "tools", "store", "stream", "background", "service_tier"}
_PARAMS |= {"response_format", "labels", "environment", "cache_control", "cached_content", "input_mode"}
_INTERACTION = _PARAMS | {"id", "status", "created", "updated", "usage", "errors", "steps", "outputs", "role"}
_INTERACTION |= {"continuation_ids", "output_text", "environment_id"}
_STATUSES = {"in_progress", "queued", "failed", "cancelled", "incomplete", "budget_exceeded", "completed"}
_STATUSES |= {"requires_action", "requires_continuation", "idle"}
_FILE = frozenset({"type", "data", "mime_type", *MEDIA_KEYS})


class InteractionsSigns(Signs):
    def is_body(self, body: Json) -> bool:
        if self.is_response(body):
            return True
        if not _has_its_layout(body):
            return False
        entries = _entries(body["input"])
        if any(_is_step(one) or _is_content(one) for one in entries):
            return True
        if any("type" in one for one in entries):
            return False
        if not _OWN_PARAMS.isdisjoint(without_nulls(respell(body, _OWN_PARAMS))):
            return True
        # A mere string would do for Responses too, through which gateways serve Gemini.
        return not entries and _PARAMS.issuperset(body) and _is_for_gemini(body)

    def could_be_body(self, body: Json) -> bool:
        return _has_its_layout(body) and all(map(self.keeps_item, _entries(body["input"])))

    def as_request(self, document: Json) -> Json:
        """A stored interaction has the input that it answers, among its steps or beside them."""
        if not self.is_response(document):
            return document
        steps = steps_of(document)
        end = max((at + 1 for at, step in enumerate(steps) if step.get("type") in INPUTS), default=0)
        asked = document.get("input") if not steps or steps[0].get("type") not in INPUTS else None
        history = [*(asked if isinstance(asked, list) else [asked] if asked else []), *steps[:end]]
        reply = [document | {"steps": steps[end:]}] if steps[end:] else []
        kept = ("model", "agent", "system_instruction", "tools", "previous_interaction_id")
        return {key: document[key] for key in kept if document.get(key)} | {"input": history + reply}

    def is_item(self, item: Json) -> bool:
        return _is_step(item)

    def keeps_item(self, item: Json) -> bool:
        if not isinstance(kind := item.get("type"), str) or "role" in item or "parts" in item:
            return False
        is_call = kind.endswith("_call") and item.keys().isdisjoint(("call_id", "status", "server_label"))
        return is_call or _is_step(item) or not (_OTHERS_ITEMS.fullmatch(kind) or kind in SPEAKERS)

    def is_block(self, block: Json) -> bool:
        if block.get("type") not in MEDIA or not _FILE.issuperset(block := without_nulls(block)):
            return False
        return isinstance(block.get("uri"), str) or (
            "data" in block and ("mime_type" in block or isinstance(block["data"], str))
        )

    def is_response(self, response: Json) -> bool:
        if (kind := response.get("object")) is not None:
            return bool(kind == "interaction")
        if "type" in response or "output" in response:
            return False
        if isinstance(steps := response.get("steps"), list) and any(map(_is_step, _entries(steps))):
            return True
        # A reply that failed, or spent all its tokens on thinking, has no steps.
        keys = without_nulls(response).keys() if str(response.get("status")) in _STATUSES else None
        return keys is not None and keys <= _INTERACTION and not keys <= {"id", "status", "role", "input"}

    def is_event(self, event: Json) -> bool:
        kind = str(event.get("event_type") or event.get("type"))
        if kind.startswith(("interaction.", "step.")):
            return not event.keys().isdisjoint(("interaction", "interaction_id", "index", "status"))
        return event.get("event_type") == "error"

    def stands_alone(self, item: Json, role: Role) -> bool:
        return _is_step(item)

    def is_result_block(self, data: Json) -> bool:
        # Data may well have a type, an address and a name. Only a file's own bytes leave no doubt.
        if not (data.keys() <= {"type", "data", "mime_type", "resolution"} and self.is_block(data)):
            return False
        # The `data` of a document of any other type may be its text.
        label = PDF if data["type"] == "document" else f"{data['type']}/"
        return isinstance(data["data"], str) and str(data.get("mime_type")).startswith(label)


def _has_its_layout(body: Json) -> bool:
    return "input" in body and body.keys().isdisjoint(("messages", "contents", "instructions"))


def _is_step(item: Json) -> bool:
    if not isinstance(kind := item.get("type"), str) or "role" in item or "parts" in item:
        return False
    if kind in _OWN_STEPS:
        # Anthropic has a block of this type, which names no call.
        return kind != "code_execution_result" or "call_id" in item
    if kind == "thought":
        return item.keys() <= {"type", "signature", "summary"} or "signature" in item
    if not kind.endswith(("_call", "_result")) or "status" in item:
        return False
    if item.get("signature") is not None:
        return True
    # Responses has these two types as well, but gives each a `call_id`.
    is_call = kind in ("function_call", "tool_search_call") and item.keys().isdisjoint(
        ("call_id", "execution")
    )
    return is_call and isinstance(item.get("arguments"), dict) and not str(item.get("id")).startswith("fc_")


def _is_content(item: Json) -> bool:
    return "role" not in item and (item.get("type") in ("text", *MEDIA) or item.keys() == {"text"})


def _entries(value: Any) -> list[Json]:
    listed = value if isinstance(value, Sequence) and not isinstance(value, str | bytes) else [value]
    return [
        one if isinstance(one, dict) else as_object(one, "a step")
        for one in listed
        if isinstance(one, dict) or hasattr(one, "model_dump")
    ]


def _is_for_gemini(body: Json) -> bool:
    shapes, tools = InteractionsTools(), _entries(body.get("tools"))
    if any(shapes.parse(tool) for tool in tools):
        return True
    named = re.match(r"(models/)?(gemini|gemma|lyria)-", str(body.get("model")))
    return bool(named) and all(map(is_shared, tools))
