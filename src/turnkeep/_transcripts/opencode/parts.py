"""Parts as OpenCode takes them. What it has no place for becomes labelled text."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from turnkeep._model import inline
from turnkeep._model.calls import interruption, result_of
from turnkeep._model.messages import Message
from turnkeep._model.parts import (
    Content,
    FilePart,
    Part,
    ProviderPart,
    ReasoningPart,
    ResultPart,
    Span,
    TextPart,
    ToolPart,
    UnknownPart,
)
from turnkeep._model.values import freeze
from turnkeep._providers import anthropic
from turnkeep._transcripts.opencode.read import FORMAT
from turnkeep._wire import media, stand_in_text
from turnkeep._wire.fields import Json
from turnkeep._wire.tools import plain_name
from turnkeep._wire.writer import is_cache_mark, joined, wrapped_arguments

# What every provider takes for a call's id. OpenCode sends ids as they are.
_CALL_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")


def projected(message: Message, call_ids: set[str]) -> list[Part]:
    """The message in the types of part that OpenCode has. `call_ids` collects those that are taken."""
    own = message.info.origin.format == FORMAT
    parts: list[Part] = []
    for part in message.parts:
        if type(part) is ToolPart:
            parts.append(_call(part, own, call_ids))
        elif own and not isinstance(part, ProviderPart | ResultPart):
            parts.append(part)
        elif type(part) is ReasoningPart:
            part = replace(part, metadata=None) if message.info.origin.set_aside else part
            parts += [part] if part.text.strip() or part.metadata else []
        elif type(part) is ResultPart:
            parts += () if part.follows else _stray(part)
        elif isinstance(part, Content):
            parts += _content([part])
        elif type(part) is not UnknownPart:
            parts.append(part)
    if message.role != "system":
        return parts
    others = [part for part in parts if type(part) is FilePart]
    text = joined([part for part in parts if type(part) is TextPart])
    return [_note(stand_in_text.of_system(text)), *others] if text else list(others)


def _note(text: str) -> TextPart:
    return TextPart(text, synthetic=True)


def _content(blocks: Iterable[Content]) -> Iterator[TextPart | FilePart]:
    for block in blocks:
        if isinstance(block, FilePart):
            yield _file(block)
        elif isinstance(block, TextPart):
            yield from [block] if block.text.strip() else []
        elif block.text.strip():
            yield _note(stand_in_text.of_block(block))
        elif not is_cache_mark(block):
            yield _note(f"[Left out, as OpenCode cannot hold it: {block.kind}]")


def _file(part: FilePart) -> TextPart | FilePart:
    if text := inline.text_of(part):
        return _note(stand_in_text.of_text_file(part, text))
    # OpenCode would fetch an address before every prompt, and fail the prompt once the link is dead.
    if inline.is_inline(part) and (media.kind_of(part) != "document" or part.mime == media.PDF):
        mime = seen[0] if (seen := media.inspect(part)) else part.mime
        return replace(part, mime=mime, url=f"data:{mime};base64,{inline.payload(part)}")
    return _left_out(part)


def _left_out(part: FilePart) -> TextPart:
    where = f", at {part.url}" if media.is_on_web(part) and part.url not in media.label(part) else ""
    return _note(f"[Left out, as OpenCode cannot hold it: {media.label(part)}{where}]")


def _stray(part: ResultPart) -> list[TextPart | FilePart]:
    result = part.result
    files = () if isinstance(result.content, str) else [p for p in result.content if type(p) is FilePart]
    return [_note(stand_in_text.of_stray_result(part.tool, result)), *_content(files)]


def _call(part: ToolPart, own: bool, taken: set[str]) -> ToolPart:
    if not own:
        call_id = part.call_id
        while call_id in taken or not _CALL_ID.fullmatch(call_id):
            seed = f"{len(taken)}:{call_id}".encode("utf-8", "surrogatepass")
            call_id = f"call_{hashlib.blake2b(seed, digest_size=10).hexdigest()}"
        state = (
            replace(part.state, input=freeze(wrapped_arguments(part))) if part.notes.malformed else part.state
        )
        part = replace(
            part, call_id=call_id, tool=plain_name(part.tool, anthropic.PROVIDER.tools.names), state=state
        )
    taken.add(part.call_id)
    state = part.state
    # Only a completed call can be marked as cleared, or have attachments.
    cleared = state.time is not None and state.time.compacted
    failed = state.status == "error"
    plain = state.notes is None and (own or not state.attachments) and not (cleared and failed)
    # Anthropic refuses an error with no text.
    plain = plain and (own or not failed or bool((state.error or "").strip()))
    if not part.notes.interim and (plain or not part.answered):
        return part
    result = result_of(state) if part.answered else interruption(part)
    failed = result.is_error and not cleared
    texts, files = [], []
    for one in (*part.notes.interim, result) if part.answered else (result, *part.notes.interim):
        if isinstance(one.content, str):
            texts.append(one.content)
            continue
        for block in _content(one.content):
            if isinstance(block, FilePart) and not failed:
                files.append(block)
            else:
                texts.append((_left_out(block) if isinstance(block, FilePart) else block).text)
    text = "\n".join(texts)
    if failed:
        text = text if text.strip() else "(no output)"
        return replace(part, state=replace(state, status="error", output=None, error=text, attachments=None))
    state = replace(state, status="completed", output=text, error=None, attachments=tuple(files) or None)
    return replace(part, state=state)


def complete(data: Json, in_reply: bool, time: int, now: int) -> Json:
    """A part's JSON without what is ours alone, and with all that OpenCode requires."""
    part = without_ours(data)
    kind = part["type"]
    if in_reply and "metadata" in part and kind in ("text", "reasoning", "tool"):
        # It is passed to the provider as options, and anything but an object there fails the next prompt.
        options = part["metadata"].items()
        part["metadata"] = {k: v for k, v in options if isinstance(v, dict) or k == "providerExecuted"}
    if kind == "reasoning" or (kind == "text" and "time" in part):
        part["time"] = _span(part.get("time"), time, now)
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
