"""What OpenAI's two formats share, and what holds for the other servers that speak them."""

import os
from typing import Any

from turnkeep._model.inline import is_inline
from turnkeep._model.parts import FilePart, Wire
from turnkeep._wire import fixes, media
from turnkeep._wire.client import import_sdk, stand_in_key
from turnkeep._wire.fields import Json, text_at
from turnkeep._wire.rules import Rule, refusal
from turnkeep._wire.tools import Tool, function_tool

RULES = (
    Rule(
        "L1",
        "Local servers parse the arguments of old calls. Broken ones go under the key `INVALID_JSON`.",
        refusal("Failed to parse tool call arguments as JSON"),
        (fixes.ARGUMENTS,),
    ),
    Rule(
        "L2",
        "Some chat templates allow one system message, and only at the start.",
        refusal("System message must be at the beginning"),
        (fixes.LATER_SYSTEM, fixes.MERGED_SYSTEM),
    ),
    Rule(
        "L3",
        "Some chat templates need a user turn before the first reply.",
        refusal("No user query found in messages"),
        (fixes.STARTS_WRONG,),
    ),
    Rule(
        "L5",
        "Some servers take a final reply for a prefill, and refuse it.",
        refusal("prefill is incompatible with enable_thinking"),
        (fixes.ENDS_ON_REPLY,),
    ),
)


def read_file(file: Json, spelling: Wire) -> FilePart:
    name, data = text_at(file, "filename") or None, text_at(file, "file_data")
    mime = media.guess_type(name, media.PDF)
    if data and not data.startswith("data:"):
        return media.inline_file(mime, data, name, spelling)
    return media.file_at(data or text_at(file, "file_url"), mime, name, spelling)


def render_file(part: FilePart) -> dict[str, str]:
    """OpenAI wants a name with any file that is sent inline."""
    if is_inline(part):
        return {"filename": part.filename or "document.pdf", "file_data": part.url}
    return ({"file_url": part.url} if part.url else {}) | (
        {"filename": part.filename} if part.filename else {}
    )


def tool_of(spec: Json, format: str) -> Tool:
    return function_tool(spec, format)._replace(strict=spec.get("strict") is True)


def own_server(base_url: str | None) -> str | None:
    return base_url or os.environ.get("OPENAI_BASE_URL") or None


def sdk_client(base_url: str | None) -> Any:
    sdk, base_url = import_sdk("openai", "openai"), own_server(base_url)
    return sdk.OpenAI(api_key=stand_in_key(base_url, "OPENAI_API_KEY"), base_url=base_url)
