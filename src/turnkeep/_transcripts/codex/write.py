"""A session of any origin, as a rollout that `codex resume` takes.

The rollout stands alone, and needs nothing in Codex's databases. Its items are for the model, and its events
are for the screen.
"""

import uuid
from collections import Counter
from collections.abc import Iterator, Sequence

from turnkeep._model.parts import (
    FilePart,
    Part,
    ProviderPart,
    ReasoningPart,
    TextPart,
    Tokens,
    ToolPart,
    prompt_size,
)
from turnkeep._model.values import thaw, to_text
from turnkeep._providers import openai_responses
from turnkeep._transcripts.codex.items import FAILED, MODEL, SYNTHETIC
from turnkeep._transcripts.codex.read import FORMAT
from turnkeep._transcripts.common.portable import Losses
from turnkeep._transcripts.common.steps import UNUSABLE_REASONING, Step, blocks_in, iso, output_of
from turnkeep._transcripts.transcript import Occasion
from turnkeep._wire.fields import Json

# The release whose records these follow.
VERSION = "0.177.3"
SUMMARY_LABEL = "The conversation so far was summarised. This is its summary:\n\n"

_RESPONSES = openai_responses.PROVIDER
_CUSTOM = "custom_tool_call"


def write(steps: Sequence[Step], title: str | None, losses: Losses, occasion: Occasion) -> list[Json]:
    if title:
        losses.add("the title, which Codex keeps in a database of its own")
    meta = {"id": occasion.id, "timestamp": iso(occasion.now), "cwd": occasion.directory}
    meta |= {"originator": "turnkeep", "cli_version": VERSION, "source": "cli"}
    records = [{"timestamp": iso(occasion.now), "type": "session_meta", "payload": meta}]
    total: Counter[str] = Counter()
    turn: Json = {}
    item_ids: set[str] = set()
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        own = []
        if not turn:
            turn = {"turn_id": str(uuid.uuid4())}
            own.append(_event("task_started", **turn))
        own += _records(step, item_ids, losses)
        usage = _usage(step.tokens)
        if usage["total_tokens"]:
            total.update(usage)
            own.append(
                _event("token_count", info={"total_token_usage": dict(total), "last_token_usage": usage})
            )
        if following is None or (following.kind == "user" and step.kind == "reply"):
            own.append(_event("task_complete", **turn))
            turn = {}
        records += [{"timestamp": iso(step.time), **record} for record in own]
    return records


def _event(kind: str, **keys: object) -> Json:
    return {"type": "event_msg", "payload": {"type": kind, **keys}}


def _item(kind: str, **keys: object) -> Json:
    return {"type": "response_item", "payload": {"type": kind, **keys}}


def _records(step: Step, item_ids: set[str], losses: Losses) -> Iterator[Json]:
    if step.kind == "reply":
        model = {MODEL: step.info.model_id} if step.info.model_id else {}
        last_said = step.last_said
        for at, part in enumerate(step.parts):
            if type(part) is not ReasoningPart:
                yield from (record | model for record in _said(part))
                continue
            if part.text.strip():
                yield _event("agent_reasoning", text=part.text)
            if at < last_said and (item := _reasoning(part, step, item_ids)):
                yield item | model
            else:
                losses.add(UNUSABLE_REASONING)
        yield from map(_output, step.calls)
    elif step.kind == "summary":
        text = step.text if step.info.origin.format == FORMAT else SUMMARY_LABEL + step.text
        history = [{"type": "message", "role": "user", "content": [_block(TextPart(text))]}] * bool(text)
        history += [thaw(part.wire.keys) for part in step.parts if type(part) is ProviderPart]
        yield {"type": "compacted", "payload": {"message": text, "replacement_history": history}}
        yield _event("context_compacted")
    elif step.kind == "note":
        yield _item("message", role="user", content=list(map(_block, step.parts))) | {SYNTHETIC: True}
    else:
        yield _item("message", role="user", content=list(map(_block, step.parts)))
        images = [part.url for part in step.parts if type(part) is FilePart]
        yield _event("user_message", message=step.text, images=images)


def _reasoning(part: ReasoningPart, step: Step, taken: set[str]) -> Json | None:
    """None unless OpenAI would take it back. It refuses an id that is repeated (R9)."""
    keys = part.wire.keys if part.wire and part.wire.format == _RESPONSES.name else {}
    is_ours = step.is_signed_for(_RESPONSES, FORMAT)
    known = {key: keys[key] for key in ("id", "encrypted_content") if isinstance(keys.get(key), str)}
    if not (is_ours and known.get("encrypted_content")) or known.get("id") in taken:
        return None
    if "id" in known:
        taken.add(known["id"])
    return _item(
        "reasoning", summary=[{"type": "summary_text", "text": part.text}] * bool(part.text), **known
    )


def _said(part: Part) -> Iterator[Json]:
    if type(part) is TextPart:
        phase = part.wire.item.phase if part.wire and part.wire.item else None
        keys = {"phase": phase} if phase in ("commentary", "final_answer") else {}
        yield _event("agent_message", message=part.text, **keys)
        yield _item("message", role="assistant", content=[{"type": "output_text", "text": part.text}], **keys)
    elif type(part) is ToolPart:
        wire, keys = part.notes.wire, {"call_id": part.call_id, "name": part.tool}
        if wire and wire.item and isinstance(namespace := wire.item.keys.get("namespace"), str):
            keys["namespace"] = namespace
        if _is_custom(part):
            yield _item(_CUSTOM, input=part.state.input["input"], **keys)
        else:
            yield _item("function_call", arguments=to_text(part.state.input), **keys)


def _is_custom(call: ToolPart) -> bool:
    return call.notes.wire is not None and call.notes.wire.form == _CUSTOM


def _output(call: ToolPart) -> Json:
    """An output has no way to say that it is an error, but for its text."""
    text, files, failed = output_of(call), call.state.attachments, call.state.status == "error"
    label = "Error: " if failed and not text.startswith("Error") else ""
    output = list(map(_block, blocks_in(call, text))) if files else label + text
    kind = _CUSTOM if _is_custom(call) else "function_call"
    return _item(f"{kind}_output", call_id=call.call_id, output=output) | ({FAILED: label} if failed else {})


def _block(part: Part) -> Json:
    if type(part) is FilePart:
        return {"type": "input_image", "image_url": part.url}
    assert type(part) is TextPart
    return {"type": "input_text", "text": part.text}


def _usage(tokens: Tokens) -> dict[str, int]:
    prompt, output = prompt_size(tokens), tokens.output + tokens.reasoning
    return {
        "input_tokens": prompt,
        "cached_input_tokens": tokens.cache.read,
        "cache_write_input_tokens": tokens.cache.write,
        "output_tokens": output,
        "reasoning_output_tokens": tokens.reasoning,
        "total_tokens": prompt + output,
    }
