"""Pydantic AI's requests, into the model. One request may hold several speakers' messages."""

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model.messages import Role
from turnkeep._model.parts import Content, Result, TextPart
from turnkeep._transcripts.common.saved_content import as_synthetic, frozen, unknown_block
from turnkeep._transcripts.pydantic_ai.content import FORMAT, read_content, read_returned
from turnkeep._transcripts.pydantic_ai.response import NOTES, read_response, read_speech
from turnkeep._wire.fields import Json, as_list, as_object, as_text, at, id_at, respell, rest, text_at
from turnkeep._wire.reader import Reader
from turnkeep._wire.unread_keys import beside

_MESSAGE = frozenset({"parts", "instructions"})
_PART = frozenset({"part_kind", "content"})
_FAILED = ("failed", "denied", "interrupted", "retried")
# These record a change of settings or of tools, and say nothing.
_BOOKKEEPING = (
    "tool-availability-delta",
    "capability-load-delta",
    "model-settings-delta",
    "instruction-baseline",
)
_INSTRUCTIONS = "instructions"


def read_item(reader: Reader, item: Json) -> None:
    item = frozen(item)
    parts = [respell(as_object(one, "a part"), _PART) for one in as_list(item.get("parts"), '"parts"')]
    keys = beside(item, _MESSAGE | NOTES, "parts", "instructions")
    if (kind := text_at(item, "kind")) == "response":
        read_response(reader, item, parts)
    elif kind == "request":
        _read_request(reader, parts, text_at(item, "instructions"))
    else:
        raise InvalidInput('"kind" must be "request" or "response"')
    if reader.drafts:
        reader.drafts[-1].set_aside(keys)


def _read_request(reader: Reader, parts: list[Json], instructions: str) -> None:
    # Results come first, wherever they stand, as that is how they are sent.
    ordered = sorted(enumerate(parts), key=lambda one: not _is_result(one[1]))
    is_noted = not instructions
    for index, part in ordered:
        if not is_noted and not _is_result(part) and part.get("part_kind") != "system-prompt":
            _instruct(reader, instructions)
            is_noted = True
        with at(f"parts[{index}]"):
            if _is_result(part):
                _read_result(reader, part)
            else:
                _read_input(reader, part)
    if not is_noted:
        _instruct(reader, instructions)


def _is_result(part: Json) -> bool:
    kind = part.get("part_kind")
    return kind == "tool-return" or (kind == "retry-prompt" and bool(part.get("tool_name")))


def _instruct(reader: Reader, instructions: str) -> None:
    """Each request repeats them. The latest are the system prompt, and older ones are only kept."""
    drafts = reader.drafts
    leading = next((at for at, one in enumerate(drafts) if one.role != "system"), len(drafts))
    known = next((one for one in drafts[:leading] if (one.format, one.form) == (FORMAT, _INSTRUCTIONS)), None)
    if known is None:
        known = reader.begin("system", FORMAT, _INSTRUCTIONS)
        drafts.insert(leading, drafts.pop())
    elif type(old := known.parts[0]) is TextPart and old.text != instructions:
        reader.begin("system", FORMAT).parts.append(replace(old, ignored=True))
    known.parts[:] = [TextPart(instructions)]


def _read_result(reader: Reader, part: Json) -> None:
    keys = beside(part, _PART | NOTES | {"tool_name", "tool_call_id", "outcome", "retry"}, "content")
    failed = part["part_kind"] == "retry-prompt" or part.get("outcome") in _FAILED
    name, result = text_at(part, "tool_name"), Result(read_returned(part.get("content")), failed)
    reader.stray(FORMAT, reader.result(reader.id_by_name(id_at(part, "tool_call_id"), name), name, result))
    reader.drafts[-1].set_aside(keys)


def _read_input(reader: Reader, part: Json) -> None:
    if not (kind := text_at(part, "part_kind")):
        raise InvalidInput('a part has no "part_kind"')
    if kind in _BOOKKEEPING:
        if reader.drafts:
            reader.drafts[-1].set_aside({kind: rest(part, {"part_kind"})})
        return
    role: Role = "system" if _is_instruction(kind, part) else "user"
    keys = beside(
        part, _PART | NOTES | {"transcript", "audio", "data", "rendering"}, "content", "transcript", "audio"
    )
    said = _said(kind, part)
    if role == "user" and kind not in ("user-prompt", "speech"):
        said = as_synthetic(said)
    if said or kind != "instruction-delta":
        draft = reader.begin(role, FORMAT)
        draft.parts += said
        draft.set_aside(keys | {"data": part.get("data")})


def _is_instruction(kind: str, part: Json) -> bool:
    rendering = part.get("rendering")
    is_voiced_so = isinstance(rendering, dict) and rendering.get("voice") == "instruction"
    return is_voiced_so or kind in ("system-prompt", "instruction", "instruction-delta")


def _said(kind: str, part: Json) -> list[Content]:
    if kind == "speech":
        return read_speech(part)
    if kind in ("retry-prompt", "retry-feedback"):
        return [TextPart(as_text(part.get("content")))]
    return read_content(part["content"]) if "content" in part else [unknown_block(FORMAT, kind, part)]
