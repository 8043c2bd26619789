"""Messages to stored JSON and back, losing nothing that another program put there."""

import functools
from typing import Any, TypeVar, cast, get_args

import msgspec
from msgspec.structs import astuple, replace

from turnkeep._errors import InvalidInput
from turnkeep._model import checksums
from turnkeep._model.messages import Info, Message, Times
from turnkeep._model.origin import NO_ORIGIN, Origin, flattened, grouped
from turnkeep._model.parts import FilePart, Part, Span, ToolState, UnknownPart, Value
from turnkeep._model.values import FrozenDict, dumps, freeze, loads, thaw, to_text

P = TypeVar("P", bound=Part)

_PARTS: dict[str, type[Value]] = {
    kind.__struct_config__.tag: kind for kind in get_args(Part) if kind is not UnknownPart
}
_PART_IDS = ("id", "sessionID", "messageID")


def frozen_hook(kind: type, value: Any) -> Any:
    if type(value) is not dict and type(value) is not FrozenDict:
        raise TypeError("Expected `object`")
    return freeze(value)


class _StoredInfo(Info, frozen=True):
    origin: dict[str, Any] | None = msgspec.field(default=None, name="turnkeep")  # type: ignore[assignment]


class _StoredMessage(Message, frozen=True):
    info: _StoredInfo
    checksum: Any = msgspec.field(default=None, name=checksums.KEY)


_decode = msgspec.json.Decoder(_StoredMessage, dec_hook=frozen_hook).decode


def decode(data: bytes) -> tuple[Message, object]:
    """A message, and the checksum that it came with. Raises ValueError with the place and the cause."""
    try:
        stored = _decode(data)
        name, role, flat, *others, extra = astuple(stored.info)
        info = Info(name, role, NO_ORIGIN if flat is None else origin_from(flat), *others, extra=extra)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return from_json(found := loads(data)), found.get(checksums.KEY)
    return Message(info, stored.parts, stored.place, extra=stored.extra), stored.checksum


def origin_from(flat: dict[str, Any]) -> Origin:
    return msgspec.convert(grouped(flat), Origin, dec_hook=frozen_hook)


def encode(message: Message) -> bytes:
    data = dumps(as_stored(message))
    # Keys that start with "$" need `to_json`. Looking for one byte first is far quicker than for two.
    return dumps(to_json(message)) if b"$" in data and b'"$' in data else data


def as_stored(message: Message) -> object:
    """What to serialise in place of a message."""
    if (info := message.info).origin is NO_ORIGIN:
        return message
    return replace(message, info=replace(info, origin=flattened(info.origin)))


def group_origin(message: object) -> None:
    """Makes a message's stored JSON ready to be converted, in place."""
    info = message.get("info") if isinstance(message, dict) else None
    if isinstance(info, dict) and isinstance(flat := info.get("turnkeep"), dict):
        info["turnkeep"] = grouped(flat)


def checked(message: Message) -> Message:
    """A frozen copy of a message that a caller may have built. A Struct itself takes any value."""
    try:
        return msgspec.convert(thaw(message), Message, dec_hook=frozen_hook)
    except (msgspec.ValidationError, TypeError, RecursionError) as error:
        raise InvalidInput(f"a message or part holds a value of the wrong type: {error}") from None


def checked_part(part: P) -> P:
    return cast(P, checked(Message(Info("", "user"), (part,))).parts[0])


def from_json(data: object) -> Message:
    """The lenient decoder, for unknown keys and parts, nulls, and what the Ruby original lets through."""
    if not isinstance(data, dict) or not isinstance(data.get("info"), dict):
        raise ValueError('a message is an object with "info" and "parts"')
    message = _stow(Message, {key: value for key, value in data.items() if key != checksums.KEY})
    info = dict(data["info"])
    diffs = info.pop("summary") if isinstance(info.get("summary"), dict) else None
    info = message["info"] = _stow(Info, info)
    if diffs is not None:
        info.setdefault("$extra", {})["summary"] = diffs
    _stow_child(info, "time", Times)
    if isinstance(tokens := info.get("tokens"), dict):
        info["tokens"] = {"input": 0, "output": 0, "reasoning": 0, "cache": {}} | _without_nulls(tokens)
        if isinstance(tokens.get("cache"), dict):
            info["tokens"]["cache"] = _without_nulls(tokens["cache"])
    if isinstance(message.get("parts"), list):
        message["parts"] = [_stow_part(part) for part in message["parts"]]
    group_origin(message)
    try:
        return msgspec.convert(message, Message, dec_hook=frozen_hook)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def to_json(message: Message) -> dict[str, Any]:
    data: dict[str, Any] = thaw(as_stored(message))
    data["parts"] = list(data["parts"])
    holders = [data, data["info"], data["info"].get("time")]
    for part in data["parts"]:
        if part["type"] == "$unknown":
            part["type"] = part.pop("kind")
        state = part.get("state", {})
        holders += [part, part.get("time"), state, state.get("time"), *state.get("attachments", ())]
    for holder in holders:
        if holder:
            holder.update(holder.pop("$extra", {}))
    return dict(_with_lists(data))


def _with_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_lists(item) for key, item in value.items()}
    return [_with_lists(item) for item in value] if isinstance(value, list | tuple) else value


def _without_nulls(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value is not None}


@functools.cache
def _known_keys(kind: type[Value]) -> frozenset[str]:
    tag = ["type"] if kind.__struct_config__.tag else []
    return frozenset([*kind.__struct_encode_fields__, *tag]) - {"$extra"}


def _stow(kind: type[Value], data: dict[str, Any]) -> dict[str, Any]:
    known = _known_keys(kind)
    kept = {key: value for key, value in data.items() if key in known and value is not None}
    if extra := {key: value for key, value in data.items() if key not in known}:
        kept["$extra"] = extra
    return kept


def _stow_child(parent: dict[str, Any], key: str, kind: type[Value]) -> None:
    if isinstance(parent.get(key), dict):
        parent[key] = _stow(kind, parent[key])


def _stow_part(data: object) -> object:
    if not isinstance(data, dict) or not isinstance(data.get("type"), str):
        return data
    kind = _PARTS.get(data["type"])
    if kind is None:
        ids = {key: data[key] for key in _PART_IDS if isinstance(data.get(key), str)}
        extra = {key: value for key, value in data.items() if key != "type" and key not in ids}
        return {"type": "$unknown", "kind": data["type"], **ids, "$extra": extra or None}
    part = _stow(kind, data)
    part |= {
        key: ""
        for key in ("text", "callID", "tool")
        if key in _known_keys(kind) and data.get(key, "") is None
    }
    _stow_child(part, "time", Span)
    _stow_child(part, "state", ToolState)
    if isinstance(state := part.get("state"), dict):
        _stow_child(state, "time", Span)
        _loosen_state(state)
    return part


def _loosen_state(state: dict[str, Any]) -> None:
    for key in ("output", "error"):
        if not isinstance(state.get(key, ""), str):
            state[key] = to_text(state[key])
    if not isinstance(state.setdefault("input", {}), dict):
        state["input"] = {"input": state["input"]}
    if isinstance(files := state.get("attachments"), list):
        state["attachments"] = [_stow(FilePart, file) if isinstance(file, dict) else file for file in files]
