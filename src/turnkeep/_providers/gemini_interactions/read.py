"""The steps of a history, into the model."""

import itertools

from msgspec.structs import replace

from turnkeep._model.calls import new_call
from turnkeep._model.parts import (
    Content,
    FilePart,
    ProviderPart,
    ReasoningPart,
    Result,
    TextPart,
    Wire,
    result_files,
)
from turnkeep._model.values import FrozenDict, freeze
from turnkeep._providers.gemini_interactions import rules
from turnkeep._providers.gemini_interactions.body import FORMAT, continued
from turnkeep._providers.gemini_interactions.read_content import MEDIA, kind_of_block, read_content
from turnkeep._providers.gemini_interactions.whole_steps import CONTINUING, STEP, whole_step, words_of
from turnkeep._wire import fixes
from turnkeep._wire.fields import Json, as_blocks, as_text, id_at, respell, text_at, wire, without_nulls
from turnkeep._wire.provider_parts import as_returned
from turnkeep._wire.reader import Draft, Reader, role_of
from turnkeep._wire.unread_keys import beside, sole_text

# The steps that are not the model's. Each ends its turn.
INPUTS = ("user_input", "system_input", "function_result")
# The form of a reply that the user has spoken since, which needs no signature (I1).
CLOSED = "closed"
# The form of a block that begins a `model_output` directly after another.
OPENS = "opens"
# The form of a file that repeats one inside a step which is kept whole.
COPY = "copy"
# The kind of a part that holds the tools which a `system_input` adds and removes.
TOOL_CHANGES = "tool_changes"
# Among a reply's own keys: the id of its interaction, and what else its `model_output` said.
INTERACTION, OUTPUT = "interaction", "output"

_LOOSE = "loose"
_SPELLED = frozenset({"type", "role", "content"})
_HOLDER = frozenset({"type", "content"})
_RESULT = frozenset({"type", "call_id", "name", "result", "is_error", "signature"})
_TOOL_KEYS = ("added_tools", "removed_tools")


def read_item(reader: Reader, item: Json) -> None:
    step = without_nulls(respell(item, _SPELLED))
    kind = kind_of_block(step)
    if not kind or "role" in step:
        _read_turn(reader, step)
    elif kind == "text" or kind in MEDIA:
        # An input may be the mere blocks of one message.
        joins = reader.drafts and reader.drafts[-1].form == _LOOSE
        (reader.drafts[-1] if joins else _begin_user(reader, _LOOSE)).parts.append(read_content(step))
    elif kind == "user_input":
        draft = _begin_user(reader)
        draft.keys = beside(step, _HOLDER, "content")
        draft.parts += map(read_content, as_blocks(step.get("content")))
    elif kind == "system_input":
        _read_system(reader, step)
    elif kind == "function_result":
        _read_result_step(reader, step)
    else:
        read_model_step(reader, open_reply(reader), step)


def read_prompt(reader: Reader, prompt: object) -> None:
    reader.begin("system", FORMAT).parts += map(read_content, as_blocks(prompt))


def open_reply(reader: Reader) -> Draft:
    return reader.open_reply(FORMAT) or reader.begin("assistant", FORMAT)


def _begin_user(reader: Reader, form: str = "") -> Draft:
    for draft in itertools.takewhile(lambda one: one.role != "user", reversed(reader.drafts)):
        if draft.role == "assistant" and draft.format == FORMAT:
            draft.form = CLOSED
    return reader.begin("user", FORMAT, form)


def _read_turn(reader: Reader, turn: Json) -> None:
    """The API's first schema had turns with a role, and what are now steps among their content."""
    role = role_of(turn, ("user", "assistant", "system"))
    holder = {"user": "user_input", "assistant": "model_output", "system": "system_input"}[role]
    for step in steps_among(as_blocks(turn.get("content")), holder):
        read_item(reader, step)
    if (keys := beside(turn, _SPELLED, "content")) and reader.drafts:
        reader.drafts[-1].set_aside(keys)


def steps_among(blocks: list[Json], holder: str) -> list[Json]:
    def is_step(block: Json) -> bool:
        return (kind := kind_of_block(block)) == "thought" or kind.endswith(("_call", "_result"))

    steps: list[Json] = []
    for are_steps, run in itertools.groupby(blocks, is_step):
        group = list(run)
        steps += group if are_steps else [{"type": holder, "content": group}]
    return steps or [{"type": holder}]


def _read_system(reader: Reader, step: Json) -> None:
    draft = reader.begin(
        "system", FORMAT, STEP, beside(step, _HOLDER.union(_TOOL_KEYS), "content", *_TOOL_KEYS)
    )
    draft.parts += map(read_content, as_blocks(step.get("content")))
    if changes := freeze({key: step[key] for key in _TOOL_KEYS if step.get(key)}):
        text = "\n".join(f"{key}:\n{words_of(tools)}" for key, tools in changes.items())
        draft.parts.append(ProviderPart(TOOL_CHANGES, Wire(FORMAT, "", changes), text))


def read_model_step(reader: Reader, draft: Draft, step: Json) -> None:
    match text_at(step, "type"):
        case "model_output":
            _read_output(draft, step)
        case "text" | "image" | "audio" | "video" | "document":
            _read_output(draft, {"content": [step]})
        case "thought":
            _read_thought(draft, step)
        case "function_call":
            keys = wire(FORMAT, beside(step, {"type", "id", "name", "arguments"}, "arguments"))
            call = new_call(id_at(step, "id"), text_at(step, "name"), step.get("arguments"), wire=keys)
            reader.add_call(draft, call)
        case _:
            draft.parts.append(whole_step(step))


def is_block(part: object) -> bool:
    """Whether a reply's part is content of a `model_output`, and not a step of its own."""
    return type(part) in (TextPart, FilePart) or (
        type(part) is ProviderPart and part.wire.form in ("", OPENS)
    )


def _read_output(draft: Draft, step: Json) -> None:
    parts = [read_content(block) for block in as_blocks(step.get("content"))]
    if parts and draft.parts and is_block(draft.parts[-1]):
        parts[0] = replace(parts[0], wire=replace(parts[0].wire or Wire(FORMAT), form=OPENS))
    draft.parts += parts
    if keys := beside(step, _HOLDER, "content"):
        draft.keys = FrozenDict({**draft.keys, OUTPUT: keys})


def _read_thought(draft: Draft, step: Json) -> None:
    blocks = [without_nulls(one) | {"type": kind_of_block(one)} for one in as_blocks(step.get("summary"))]
    summary = [block for block in blocks if block["type"] != "text" or sole_text(block)]
    if len(summary) < len(blocks):
        draft.note(rules.EMPTY_SUMMARY)
    text = "\n\n".join(text_at(block, "text") for block in summary if block["type"] == "text")
    keys = dict(beside(step, {"type", "summary"}, "summary"))
    # The usual summary is one text, which need not be stored twice.
    if "summary" in step and summary != [{"type": "text", "text": text}]:
        keys["summary"] = summary
    draft.parts.append(ReasoningPart(text, Wire(FORMAT, "", freeze(keys))))


def _read_result_step(reader: Reader, step: Json) -> None:
    name, result = text_at(step, "name"), _read_result(step)
    call_id = reader.id_by_name(id_at(step, "call_id"), name)
    stray = reader.result(call_id, name, result)
    misshapen = not isinstance(step.get("result"), str) and not (result.wire and result.wire.form)
    if stray and continued(reader.modes) and all(one.role != "assistant" for one in reader.drafts):
        _read_continuing(reader, step | {"result": result.text} if misshapen else step, result)
    else:
        reader.stray(FORMAT, stray)
    if not name and stray is None:
        reader.drafts[-1].note(rules.RESULT_NAME, call_id)
    if misshapen:
        reader.drafts[-1].note(fixes.NULL_RESULT, call_id)


def _read_continuing(reader: Reader, step: Json, result: Result) -> None:
    """Reads a result whose call only the server holds. Other providers get its words and its files."""
    copies = [replace(one, wire=replace(one.wire or Wire(FORMAT), form=COPY)) for one in result_files(result)]
    reader.begin("user", FORMAT).parts += [whole_step(step, CONTINUING), *copies]


def _read_result(step: Json) -> Result:
    value, failed = freeze(step.get("result")), bool(step.get("is_error"))
    content: str | tuple[Content, ...]
    if isinstance(value, list) and all(
        isinstance(one, dict) and isinstance(one.get("type"), str) for one in value
    ):
        content, form = tuple(as_returned(read_content(one)) for one in value) or "", "blocks"
    else:
        content, form = as_text(value), "object" if isinstance(value, dict) else ""
    keys = beside(step, {"type", "call_id", "name", "result", *["is_error"] * failed}, "result")
    return Result(content, failed, Wire(FORMAT, form, keys))


def read_lone_result(data: Json) -> Result | None:
    """A tool's data may have any type, but only such a step says which call it answers."""
    step = without_nulls(data)
    is_step = step.get("type") == "function_result" and {"call_id", "result"} <= step.keys()
    return _read_result(step) if is_step and step.keys() <= _RESULT else None
