"""The AI SDK's messages, into the model. Each step of an assistant's UI message is one reply."""

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model.calls import result_of, with_result
from turnkeep._model.messages import Role
from turnkeep._model.origin import Source
from turnkeep._model.parts import Content, FilePart, Part, TextPart, ToolPart
from turnkeep._model.values import freeze
from turnkeep._transcripts.ai_sdk.provider_metadata import FORMAT, our_notes, thought_of
from turnkeep._transcripts.ai_sdk.read_content import read_content, read_file
from turnkeep._transcripts.ai_sdk.read_tools import name_of, read_model_call, read_model_result, read_ui_call
from turnkeep._transcripts.common.saved_content import hosted_call
from turnkeep._transcripts.common.signed_parts import add_thought, close_reply
from turnkeep._wire.ending import Ending
from turnkeep._wire.fields import Json, as_list, as_object, at, id_at, object_at, text_at
from turnkeep._wire.reader import Draft, Reader, role_of
from turnkeep._wire.unread_keys import beside, expect_all_read, expect_nothing_said

_MESSAGE = frozenset({"role", "toolInvocations", "experimental_attachments"})


def read_item(reader: Reader, item: Json) -> None:
    item = freeze(item)
    role = role_of(item, ("user", "assistant", "system", "tool"))
    key = "parts" if item.get("parts") or "content" not in item else "content"
    parts = _parts(item, key)
    keys = dict(beside(item | {key: parts}, _MESSAGE | {key}, key))
    first = len(reader.drafts)
    if role == "assistant":
        _read_steps(reader, parts, key)
    else:
        _read_input(reader, "system" if role == "system" else "user", parts, key)
    if first < len(reader.drafts):
        draft = reader.drafts[first]
        if isinstance(keys.get("metadata"), dict):
            draft.metadata = keys.pop("metadata")
        draft.set_aside({name: value for name, value in keys.items() if name not in ("content", "parts")})
    elif reader.drafts:
        reader.drafts[-1].set_aside({name: value for name, value in keys.items() if name != "id"})


def _parts(item: Json, key: str) -> list[Json]:
    """Version 4 has calls and files beside the text, and may have the calls among its parts too."""
    given = item.get(key)
    listed = [given] * bool(given) if isinstance(given, str) else as_list(given, f'"{key}"')
    parts = [
        {"type": "text", "text": one} if isinstance(one, str) else as_object(one, "a part") for one in listed
    ]
    known = [object_at(one, "toolInvocation").get("toolCallId") for one in parts]
    calls = [
        as_object(one, "a tool call") for one in as_list(item.get("toolInvocations"), '"toolInvocations"')
    ]
    files = as_list(item.get("experimental_attachments"), '"experimental_attachments"')
    return [
        *parts,
        *(
            {"type": "tool-invocation", "toolInvocation": one}
            for one in calls
            if one.get("toolCallId") not in known
        ),
        *(as_object(one, "an attachment") | {"type": "file"} for one in files),
    ]


def _read_input(reader: Reader, role: Role, parts: list[Json], key: str) -> None:
    said: list[Part] = []
    for index, part in enumerate(parts):
        with at(f"{key}[{index}]"):
            if part.get("type") == "tool-result":
                result = read_model_result(part)
                stray = reader.result(id_at(part, "toolCallId"), text_at(part, "toolName"), result)
                said += [stray] if stray else []
            elif part.get("type") == "tool-approval-response":
                _read_decision(reader, part)
            else:
                said.append(read_content(part))
    if said or not parts:
        reader.begin(role, FORMAT).parts += said


def _read_decision(reader: Reader, decision: Json) -> None:
    """The SDK adds a result for the call once it has acted on this, so it is only noted."""
    if not reader.drafts:
        raise InvalidInput("an approval answers no request for one")
    reader.drafts[-1].set_aside({"approval": decision})


def _read_steps(reader: Reader, parts: list[Json], key: str) -> None:
    draft, first = None, len(reader.drafts)
    for index, part in enumerate(parts):
        with at(f"{key}[{index}]"):
            if (kind := text_at(part, "type")) == "step-start":
                expect_nothing_said(part, set(), "text", is_small=True)
                draft = None
            elif kind == "steering-message":
                expect_all_read(part, set(), "parts")
                _read_input(reader, "user", _parts(part, "parts"), "parts")
                draft = None
            else:
                draft = draft or reader.begin("assistant", FORMAT)
                _read_reply_part(reader, draft, kind, part)
    if first == len(reader.drafts):
        reader.begin("assistant", FORMAT)
    for reply in reader.drafts[first:]:
        close_reply(reply)


def _read_reply_part(reader: Reader, draft: Draft, kind: str, part: Json) -> None:
    if kind == "tool-invocation" and "toolInvocation" in part:
        expect_all_read(part, set(), "toolInvocation")
        part = object_at(part, "toolInvocation")
    # An application may have a tool that is named "call" or "result".
    is_ui_call = kind == "dynamic-tool" or (kind.startswith("tool-") and "state" in part)
    if kind in ("reasoning", "redacted-reasoning"):
        expect_all_read(part, {"data"}, "text", "reasoning", "data")
        add_thought(draft, thought_of(text_at(part, "text") or text_at(part, "reasoning"), part))
    elif part.get("providerExecuted") or (kind == "tool-result" and not is_ui_call):
        said = map(part.get, ("input", "output", "errorText"))
        draft.parts.append(hosted_call(FORMAT, kind, part, name_of(part), *said))
    elif is_ui_call:
        reader.add_call(draft, call := read_ui_call(part, draft.answers))
        draft.answers += call.answered
    elif kind == "tool-call":
        reader.add_call(draft, read_model_call(part))
    elif kind == "tool-approval-request":
        draft.set_aside({"approval": part})
    elif kind.startswith("tool-"):
        raise InvalidInput('a tool part has no "state"')
    elif (
        kind == "file" and our_notes(part).get("returned") and draft.parts and _attach(draft, read_file(part))
    ):
        return
    else:
        draft.parts.append(read_content(part))
        _note_source(draft, kind, part)


def _attach(draft: Draft, file: FilePart) -> bool:
    """We save the files that a tool returned straight after its part."""
    if type(call := draft.parts[-1]) is not ToolPart or not call.answered:
        return False
    result = result_of(call.state)
    blocks: tuple[Content, ...] = (
        (TextPart(result.content),) * bool(result.content)
        if isinstance(result.content, str)
        else result.content
    )
    draft.parts[-1] = with_result(
        call, replace(result, content=(*blocks, file), wire=None), draft.answers - 1
    )
    return True


def _note_source(draft: Draft, kind: str, part: Json) -> None:
    if kind.startswith("source"):
        cited, ending = object_at(part, "source") or part, draft.ending or Ending()
        source = Source(text_at(cited, "url"), text_at(cited, "title"))
        draft.ending = ending._replace(sources=(*ending.sources, source))
