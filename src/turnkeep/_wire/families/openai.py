"""What OpenAI's two formats share, and what holds for the other servers that speak them."""

import os
from typing import Any

from turnkeep._model.inline import is_inline
from turnkeep._model.parts import FilePart, Wire
from turnkeep._wire import fixes, media
from turnkeep._wire.client import import_sdk, stand_in_key
from turnkeep._wire.families import openai_tools
from turnkeep._wire.families.by_name import maker_of
from turnkeep._wire.fields import Json, object_at, text_at
from turnkeep._wire.quirks import Quirks
from turnkeep._wire.rules import Fix, Rule, refusal


def _limits_system_messages(host: Quirks, fix: Fix) -> bool:
    if host.host == "openrouter":
        return False
    later = ("mistral", "perplexity") if fix is fixes.LATER_SYSTEM else ()
    return maker_of(host) in ("minimax", "qwen", *later)


def _refuses_prefill(host: Quirks, fix: Fix) -> bool:
    return maker_of(host) in ("mistral", "perplexity", "anthropic", "google") or host.host == "llama.cpp"


RULES = (
    Rule(
        "L1",
        "Local servers parse the arguments of earlier calls, so those must be a JSON object. Turnkeep sends "
        "anything else under the key `INVALID_JSON`.",
        refusal("Failed to parse tool call arguments as JSON"),
        (fixes.ARGUMENTS,),
        enforced=lambda host, fix: maker_of(host) != "openai",
    ),
    Rule(
        "L2",
        "Some chat templates allow one system message, and only at the start.",
        refusal("System message must be at the beginning"),
        (fixes.LATER_SYSTEM, fixes.MERGED_SYSTEM),
        enforced=_limits_system_messages,
    ),
    Rule(
        "L3",
        "Some chat templates need a user turn before the first reply.",
        refusal("No user query found in messages"),
        (fixes.STARTS_WRONG,),
    ),
    Rule(
        "L5",
        "Some servers treat a reply at the end of a request as a prefill, and refuse it.",
        refusal("prefill is incompatible with enable_thinking"),
        (fixes.ENDS_ON_REPLY,),
        enforced=_refuses_prefill,
    ),
    *openai_tools.RULES,
)


def read_file(file: Json, spelling: Wire) -> FilePart:
    name, data = text_at(file, "filename") or None, text_at(file, "file_data")
    mime = media.guess_type(name, media.PDF)
    if data and not data.startswith(("data:", "https://", "http://")):
        return media.inline_file(mime, data, name, spelling)
    return media.file_at(data or text_at(file, "file_url"), mime, name, spelling)


def cost_in(usage: Json) -> float | None:
    """The US dollars that OpenRouter, Perplexity and xAI report beside the tokens."""
    cost = usage.get("cost")
    if isinstance(cost, dict):
        cost = cost.get("total_cost")
    if isinstance(ticks := usage.get("cost_in_usd_ticks"), int):
        cost = ticks / 10**10
    # With a key of the user's own, that is only the gateway's fee.
    upstream = object_at(usage, "cost_details").get("upstream_inference_cost") if usage.get("is_byok") else 0
    amounts = [one for one in (cost, upstream or 0) if isinstance(one, int | float) and 0 <= one < 10**9]
    return float(sum(amounts)) if len(amounts) == 2 else None


def render_file(part: FilePart) -> dict[str, str]:
    """OpenAI wants a name with any file that is sent inline."""
    if is_inline(part):
        return {"filename": part.filename or "document.pdf", "file_data": part.url}
    return ({"file_url": part.url} if part.url else {}) | (
        {"filename": part.filename} if part.filename else {}
    )


def own_server(base_url: str | None) -> str | None:
    return base_url or os.environ.get("OPENAI_BASE_URL") or None


def sdk_client(base_url: str | None) -> Any:
    sdk, base_url = import_sdk("openai", "openai"), own_server(base_url)
    return sdk.OpenAI(api_key=stand_in_key(base_url, "OPENAI_API_KEY"), base_url=base_url)
