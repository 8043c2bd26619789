"""LangChain's messages, into the model."""

import re

from turnkeep._errors import InvalidInput
from turnkeep._model.parts import Content, Result
from turnkeep._model.values import freeze
from turnkeep._providers.anthropic.read import read_result
from turnkeep._transcripts.common.saved_content import as_synthetic, frozen
from turnkeep._transcripts.langchain.blocks import FORMAT, blocks_of, read_content
from turnkeep._transcripts.langchain.reply import read_reply
from turnkeep._transcripts.langchain.serialised import fields_of
from turnkeep._wire.fields import Json, as_text, id_at, object_at, text_at, wire
from turnkeep._wire.provider_parts import as_returned
from turnkeep._wire.reader import Reader, role_of
from turnkeep._wire.unread_keys import beside, expect_nothing_said

_TAKEN = frozenset({"type", "role", "content", "response_metadata", "example", "is_chunk"})
_RESULT = _TAKEN | {"tool_call_id", "status"}
_REPLY = _TAKEN | {"tool_calls", "invalid_tool_calls", "tool_call_chunks", "usage_metadata", "chunk_position"}
_REPLY |= {"additional_kwargs"}


def read_item(reader: Reader, item: Json) -> None:
    message = fields_of(frozen(item))
    kind = re.sub(r"message(chunk)?$", "", text_at(message, "type").strip().lower())
    if kind == "remove":
        raise InvalidInput("a RemoveMessage is an order to LangGraph; pass the state that it leaves")
    spoken = message if kind in ("", "chat") else {"role": kind}
    role = role_of(spoken, ("user", "assistant", "tool", "system", "developer"))
    if role == "tool":
        _read_result(reader, message)
    elif role == "assistant":
        said = ("content", "tool_calls", "invalid_tool_calls", "tool_call_chunks", "additional_kwargs")
        keys = beside(message, _REPLY, *said)
        read_reply(reader, message).set_aside(keys)
    else:
        _read_input(reader, message, role == "user")


def _read_input(reader: Reader, message: Json, is_user: bool) -> None:
    keys, extra = beside(message, _TAKEN, "content"), object_at(message, "additional_kwargs")
    blocks = blocks_of(message.get("content"))
    if not blocks:
        expect_nothing_said(extra, set(), "content")
    strays = [
        stray for one in blocks if one.get("type") == "tool_result" and (stray := read_result(reader, one))
    ]
    parts = [read_content(one) for one in blocks if one.get("type") != "tool_result"]
    if extra.get("lc_source"):
        # One of LangChain's own features wrote it, such as its summariser.
        parts = as_synthetic(parts)
    if parts or strays or not blocks:
        reader.begin("user" if is_user else "system", FORMAT).parts += [*strays, *parts]
    reader.drafts[-1].set_aside(keys)


def _read_result(reader: Reader, message: Json) -> None:
    content, name = message.get("content"), text_at(message, "name")
    body: str | tuple[Content, ...] = as_text(content)
    if isinstance(content, list) and all(map(_is_block, content)):
        body = tuple(as_returned(read_content(one)) for one in blocks_of(content)) or ""
    artifact = {"artifact": message["artifact"]} if message.get("artifact") is not None else {}
    keys = beside(message, _RESULT | {"artifact"}, "content")
    kept = freeze({key: value for key, value in keys.items() if value} | artifact)
    result = Result(body, message.get("status") == "error", wire(FORMAT, kept))
    call_id = id_at(message, "tool_call_id") or id_at(object_at(message, "additional_kwargs"), "tool_call_id")
    reader.stray(FORMAT, reader.result(reader.id_by_name(call_id, name), name, result))


def _is_block(value: object) -> bool:
    return isinstance(value, str) or (isinstance(value, dict) and isinstance(value.get("type"), str))
