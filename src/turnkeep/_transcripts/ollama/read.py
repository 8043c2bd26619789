"""Ollama's messages and replies, into the model. Chat's reader does all that the two have in common."""

from turnkeep._model.parts import Content, FilePart, Result, TextPart, ToolPart
from turnkeep._model.values import freeze
from turnkeep._providers import openai_chat
from turnkeep._transcripts.common.saved_content import file_from
from turnkeep._wire.ending import Ending, disjoint, failure_in
from turnkeep._wire.fields import (
    Json,
    as_list,
    as_text,
    at,
    count_at,
    id_at,
    object_at,
    respell,
    text_at,
    wire,
    without_nulls,
)
from turnkeep._wire.reader import Reader, role_of
from turnkeep._wire.unread_keys import beside, expect_nothing_said

FORMAT = "ollama"

_RESULT = frozenset({"role", "content", "images", "tool_name", "tool_call_id"})


def read_item(reader: Reader, item: Json) -> None:
    item = without_nulls(respell(item, _RESULT))
    if "role" not in item:
        _read_reply(reader, item)
    elif role_of(item, ("user", "assistant", "system", "tool")) == "tool":
        _read_result(reader, item)
    else:
        _read_message(reader, item)


def _images(item: Json) -> list[FilePart]:
    images = []
    for index, image in enumerate(as_list(item.get("images"), '"images"')):
        with at(f"images[{index}]"):
            images.append(file_from(text_at({"image": image}, "image"), "image"))
    return images


def _read_message(reader: Reader, item: Json) -> None:
    images = _images(item)
    shared = {key: value for key, value in item.items() if key != "images" and (value or key == "content")}
    openai_chat.PROVIDER.read.item(reader, freeze(shared))
    draft = reader.drafts[-1]
    if images and draft.role != "assistant" and not item.get("content"):
        draft.parts.clear()
    draft.parts += images


def _read_result(reader: Reader, item: Json) -> None:
    name, text, images = text_at(item, "tool_name"), as_text(item.get("content")), _images(item)
    blocks: list[Content] = [TextPart(text)] if text else []
    keys = wire(FORMAT, beside(item, _RESULT, "content", "images"))
    result = Result((*blocks, *images) if images else text, False, keys)
    call_id = reader.id_by_name(id_at(item, "tool_call_id"), name)
    reader.stray(FORMAT, reader.result(call_id, name, result))


def _read_reply(reader: Reader, reply: Json) -> None:
    """Of /api/chat, or of /api/generate, which has the text at the top."""
    generated = {"content": reply.get("response"), "thinking": reply.get("thinking")}
    generated["images"] = [reply["image"]] if reply.get("image") else None
    message = object_at(reply, "message") if "message" in reply else generated
    _read_message(reader, {"role": "assistant"} | without_nulls(message))
    draft = reader.drafts[-1]
    if not any(type(part) in (TextPart, ToolPart) for part in draft.parts):
        expect_nothing_said(reply, {"message", "image"}, "message")
    prompt, output = count_at(reply, "prompt_eval_count"), count_at(reply, "eval_count")
    tokens = disjoint(prompt, output, 0, 0, 0) if prompt or output else None
    model, stop = text_at(reply, "model"), text_at(reply, "done_reason")
    if draft.role == "assistant":
        draft.ending = Ending(model, stop, tokens, cut=reply.get("done") is False, error=failure_in(reply))
        draft.host = FORMAT
