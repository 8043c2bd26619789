"""ShareGPT's turns, into the model."""

import re
from typing import Any

from turnkeep._errors import InvalidInput
from turnkeep._model.arguments import describe
from turnkeep._model.calls import new_call
from turnkeep._model.messages import Role
from turnkeep._model.parts import FilePart, Result, ResultPart, TextPart, ToolPart
from turnkeep._model.values import freeze
from turnkeep._transcripts.common.saved_content import file_from
from turnkeep._transcripts.sharegpt.record import MEDIA, TURN
from turnkeep._wire.fields import Json, as_list, as_object, as_text, id_at, parsed_or, respell, text_at
from turnkeep._wire.reader import Draft, Reader
from turnkeep._wire.unread_keys import beside, expect_all_read

FORMAT = "sharegpt"

_ROLES: dict[str, Role] = {"system": "system", "developer": "system"}
_ROLES |= dict.fromkeys(("human", "user", "prompter", "human-chat"), "user")
_ROLES |= dict.fromkeys(("gpt", "assistant", "chatgpt", "gpt4", "gpt-4", "gpt-chat", "ai"), "assistant")
_ROLES |= dict.fromkeys(("model", "bot", "bard", "bing", "claude"), "assistant")
_CALLS = ("function_call", "tool_call", "tool_calls", "function-call")
_RESULTS = (
    "observation",
    "tool",
    "function",
    "function_response",
    "tool_response",
    "function-response",
    "ipython",
)
_TAGGED_CALL = r"(?s)<tool_call>((?:(?!<tool_call>).)*?)</tool_call>"
_ARGUMENTS = ("arguments", "parameters", "args")


def read_turn(reader: Reader, turn: Json) -> None:
    turn = respell(turn, TURN | {"content"})
    key = "content" if "content" in turn and "value" not in turn else "value"
    speaker, keys = text_at(turn, "from").strip().lower(), beside(turn, TURN | {key}, key)
    files = [
        file_from(text_at({kind: file}, kind), kind)
        for kind, (_, name) in MEDIA.items()
        for file in as_list(turn.get(name), f'"{name}"')
    ]
    if speaker in _RESULTS:
        _read_results(reader, freeze(turn.get(key)), text_at(turn, "name"), files)
    elif speaker in _CALLS:
        draft = reader.open_reply(FORMAT) or reader.begin("assistant", FORMAT)
        _read_calls(reader, draft, freeze(turn.get(key)))
        draft.parts += files
    elif _ROLES.get(speaker) == "assistant" and _has_tagged_calls(text_at(turn, key)):
        draft = reader.begin("assistant", FORMAT)
        _read_calls(reader, draft, text_at(turn, key))
        draft.parts += files
    elif speaker in _ROLES:
        text = text_at(turn, key)
        reader.begin(_ROLES[speaker], FORMAT).parts += [*[TextPart(text)] * bool(text), *files]
    else:
        known = "human, gpt, system, function_call or observation"
        raise InvalidInput(f'"from" is {speaker[:40]!r}; expected {known}')
    if reader.drafts:
        reader.drafts[-1].set_aside(keys)


def _has_tagged_calls(text: str) -> bool:
    """Hermes writes them in a reply's text. A reply may also merely talk about such tags."""
    calls = [parsed_or(one, None) for one in re.findall(_TAGGED_CALL, text)]
    return bool(calls) and all(
        isinstance(one, dict) and isinstance(one.get("name"), str) and one.keys() <= {"name", *_ARGUMENTS}
        for one in calls
    )


def _read_calls(reader: Reader, draft: Draft, value: Any) -> None:
    """One call, a list of them, or text with each in a tag. A thought may come first."""
    if not isinstance(value, str):
        pieces = ["", value]
    elif (whole := parsed_or(value, None)) is not None:
        pieces = ["", whole]
    elif len(pieces := re.split(_TAGGED_CALL, value)) == 1:
        thought, end, calls = value.rpartition("</think>")
        lines = calls.strip().splitlines() if parsed_or(calls, None) is None else [calls]
        pieces = [thought + end, [parsed_or(line, line) for line in lines if line.strip()]]
    for index, piece in enumerate(pieces):
        if index % 2 == 0:
            draft.parts += [TextPart(piece.strip())] if piece.strip() else []
            continue
        found = parsed_or(piece, piece) if isinstance(piece, str) else piece
        for call in found if isinstance(found, list) else [found]:
            reader.add_call(draft, _call(call))


def _call(call: object) -> ToolPart:
    if not isinstance(call, dict):
        kind = "text that is not JSON" if isinstance(call, str) else describe(call)
        raise InvalidInput(f'a call must be JSON with a "name" and "arguments", not {kind}')
    function = as_object(call.get("function", call), '"function"')
    if function is not call:
        expect_all_read(call, set(), "function")
    key = next((key for key in _ARGUMENTS if key in function), _ARGUMENTS[0])
    expect_all_read(function, set(), key)
    if not (name := text_at(function, "name")):
        raise InvalidInput('a call needs a "name"')
    return new_call(id_at(call, "id"), name, function.get(key))


def _read_results(reader: Reader, value: Any, name: str, files: list[FilePart]) -> None:
    """Results name no call, so they go by order. One turn may hold those of several calls."""
    last = reader.drafts[-1].parts if reader.drafts else ()
    due = [part for part in last if type(part) is ToolPart and not part.answered and name in ("", part.tool)]
    texts = _one_each(value, len(due)) or [as_text(value)]
    for index, text in enumerate(texts):
        call_id, tool = (due[index].call_id, due[index].tool) if due else ("", name)
        result = Result((TextPart(text), *files) if files and not index else text)
        if due:
            reader.result(call_id, tool, result)
        else:
            reader.stray(FORMAT, ResultPart("", result, name))


def _one_each(value: Any, count: int) -> list[str] | None:
    """None unless it is plainly as many results as there are calls."""
    if count < 2:
        return None
    if isinstance(value, str):
        pieces = re.split(r"(?s)<tool_response>((?:(?!<tool_response>).)*?)</tool_response>", value)
        if len(pieces) == 2 * count + 1 and not "".join(pieces[::2]).strip():
            return [piece.strip() for piece in pieces[1::2]]
        lines = value.strip().splitlines()
        if len(lines) == count and all(isinstance(parsed_or(line, None), dict) for line in lines):
            return lines
        value = parsed_or(value, None)
    return list(map(as_text, value)) if isinstance(value, list) and len(value) == count else None
