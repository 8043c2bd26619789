"""What a message remembers of the items that it was made from.

An item's shape is the item with each string that the message holds anyway replaced by the path to it. So
text is stored once, and an item follows its message through `redact`.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from turnkeep._model.messages import Message, with_origin
from turnkeep._model.parts import FilePart, Part, ProviderPart, Result, ResultPart, ToolPart, Wire
from turnkeep._model.values import EMPTY, freeze, to_text
from turnkeep._wire.fields import Json

NAME = "openai-agents"

Path: TypeAlias = tuple[str | int, ...]

_REFERENCE = "@"
# The values of these keys are kept as they are, since one can equal a message's text only by chance.
_STRUCTURE = frozenset({"type", "role", "status", "id", "call_id"})


class Notes(NamedTuple):
    """`items` made the message's parts: each has its `shape` and how many `parts`.

    `results` came after it, each with its `shape` and the `call` that it went into, in this message or an
    earlier one. Ids can repeat, so `back` counts the later calls with that id.
    """

    items: Sequence[Json] = ()
    results: Sequence[Json] = ()


def notes_of(message: Message) -> Notes:
    notes = (message.info.origin.integrations or EMPTY).get(NAME, EMPTY)
    return Notes(notes.get("items", ()), notes.get("results", ()))


def with_notes(message: Message, notes: Notes) -> Message:
    others = {key: value for key, value in (message.info.origin.integrations or EMPTY).items() if key != NAME}
    ours = {key: value for key, value in notes._asdict().items() if value}
    return with_origin(message, integrations=freeze(others | ({NAME: ours} if ours else {})) or None)


def shape_of(item: Json, held: Sequence[Part | Result]) -> Any:
    paths: dict[str, Path] = {}
    for text, path in _strings([_contents(one) for one in held], ()):
        paths.setdefault(text, path)

    def elided(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            shape = {name: elided(inner, name) for name, inner in value.items()}
            return {_REFERENCE: shape} if shape.keys() == {_REFERENCE} else shape
        if isinstance(value, list):
            return [elided(inner, key) for inner in value]
        known = isinstance(value, str) and key not in _STRUCTURE and value in paths
        return {_REFERENCE: paths[value]} if known else value

    return elided(item, "")


def item_of(shape: Any, held: Sequence[Part | Result]) -> Json | None:
    """A fresh copy of the item. None if some of it is gone, as a signature is after `redact`."""
    contents = [_contents(one) for one in held]

    def filled(value: Any) -> Any:
        if isinstance(value, list):
            return [filled(inner) for inner in value]
        if not isinstance(value, dict):
            return value
        if value.keys() == {_REFERENCE}:
            value = value[_REFERENCE]
            if isinstance(value, list):
                found: Any = contents
                for step in value:
                    found = found[step]
                return found
        return {name: filled(inner) for name, inner in value.items()}

    try:
        return dict(filled(shape))
    except LookupError:
        return None


def _contents(value: Part | Result) -> Json:
    if isinstance(value, ResultPart):
        return _contents(value.result)
    if isinstance(value, Result):
        blocks = () if isinstance(value.content, str) else value.content
        return {"blocks": [_contents(block) for block in blocks], "text": value.text, **_keys(value.wire)}
    if isinstance(value, ToolPart):
        exact, given = value.notes.arguments, value.state.input
        arguments = to_text(given) if exact is None else exact
        return {"arguments": arguments, "input": given, **_keys(value.notes.wire)}
    if isinstance(value, FilePart):
        return {"url": value.url, "data": value.url.partition(",")[2], **_keys(value.wire)}
    if isinstance(value, ProviderPart):
        return _keys(value.wire)
    return {"text": getattr(value, "text", ""), **_keys(getattr(value, "wire", None))}


def _keys(wire: Wire | None) -> Json:
    return {"keys": wire.keys} if wire else {}


def _strings(value: Any, path: Path) -> Iterator[tuple[str, Path]]:
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings(inner, (*path, step))
    elif isinstance(value, str) and value:
        yield value, path
