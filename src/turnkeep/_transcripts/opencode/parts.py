"""Parts as OpenCode takes them."""

from typing import Any

from turnkeep._model.messages import Message
from turnkeep._model.parts import FilePart, Part, ReasoningPart, Span
from turnkeep._transcripts.common.portable import Portable
from turnkeep._transcripts.common.steps import UNUSABLE_REASONING
from turnkeep._transcripts.opencode.read import FORMAT
from turnkeep._wire import media
from turnkeep._wire.fields import Json


def takes(file: FilePart) -> bool:
    return media.kind_of(file) != "document" or file.mime == media.PDF


def projected(message: Message, portable: Portable) -> list[Part]:
    """The message in the types of part that OpenCode has."""
    parts = portable.parts(message, own := message.info.origin.format == FORMAT)
    kept = [one for one in parts if own or type(one) is not ReasoningPart or one.text.strip() or one.metadata]
    portable.losses.add(UNUSABLE_REASONING, len(parts) - len(kept))
    return kept


def complete(data: Json, in_reply: bool, time: int, now: int) -> Json:
    """A part's JSON without what is ours alone, and with all that OpenCode requires."""
    part = without_ours(data)
    kind = part["type"]
    if in_reply and "metadata" in part and kind in ("text", "reasoning", "tool"):
        # It is passed to the provider as options, and anything but an object there fails the next prompt.
        options = part["metadata"].items()
        part["metadata"] = {k: v for k, v in options if isinstance(v, dict) or k == "providerExecuted"}
    if kind == "reasoning" or (kind == "text" and "time" in part):
        # OpenCode shows reasoning that has no end as still going on.
        part["time"] = _span(part.get("time", {"end": time}), time, now)
    elif kind == "step-finish":
        part |= {"cost": part.get("cost", 0), "tokens": full_tokens(part.get("tokens"))}
    elif kind == "tool":
        part["state"] = _state(without_ours(part["state"]), time, now)
    return part


def _state(state: Json, time: int, now: int) -> Json:
    status = state["status"]
    # An imported call counts as running, but still has the `raw` that only OpenCode's pending ones have.
    if status in ("pending", "awaiting_approval") or (
        status == "running" and "raw" in state and "time" not in state
    ):
        return {"status": "pending", "input": state["input"], "raw": state.get("raw", "")}
    span = _span(state.get("time"), time, now)
    if status == "running":
        return state | {"time": span}
    state["time"] = {"end": span["start"]} | span
    if status == "error":
        return {"error": ""} | {key: state[key] for key in state if key not in ("output", "title")}
    if "attachments" in state:
        state["attachments"] = [without_ours(file) for file in state["attachments"]]
    return {"output": "", "title": "", "metadata": {}} | {key: state[key] for key in state if key != "error"}


def _span(span: Json | None, time: int, now: int) -> Json:
    known = {key: value for key, value in (span or {}).items() if key in Span.__struct_fields__}
    return (span or {}) | {key: past(value, now) for key, value in ({"start": time} | known).items()}


def past(time: float, now: int) -> int:
    return max(min(int(time), now), 0)


def without_ours(data: Json) -> Json:
    """OpenCode refuses a null even where the key is optional."""
    return {key: value for key, value in data.items() if key != "turnkeep" and value is not None}


def full_tokens(tokens: Any) -> Json:
    def counts(found: Any, *keys: str) -> Json:
        found = found if isinstance(found, dict) else {}
        return {key: found[key] if type(found.get(key)) in (int, float) else 0 for key in keys}

    tokens = tokens if isinstance(tokens, dict) else {}
    total = counts(tokens, "total") if tokens.get("total") is not None else {}
    cache = counts(tokens.get("cache"), "read", "write")
    return total | counts(tokens, "input", "output", "reasoning") | {"cache": cache}
