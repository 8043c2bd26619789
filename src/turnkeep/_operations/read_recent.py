"""Reading the end of a session, at the cost of what is read."""

from typing import NamedTuple

from turnkeep._engine.tree import Tree
from turnkeep._model import calls
from turnkeep._model.messages import Message, is_reply
from turnkeep._model.parts import ToolPart


def recent_messages(tree: Tree, limit: int, before: str | None) -> list[Message]:
    number = tree.head if before is None else tree.previous(tree.number_of(before))
    found: list[Message] = []
    while number and len(found) < limit:
        found.append(tree.message(number))
        number = tree.previous(number)
    return found[::-1]


def siblings(tree: Tree, message_id: str) -> list[Message]:
    numbers = tree.followers(tree.previous(tree.number_of(message_id)))
    # `replace` can put one message in the tree twice.
    copies: dict[str, int] = {}
    for number in numbers:
        if (name := tree.peek(number).id) not in copies or tree.is_current(number):
            copies[name] = number
    return list(map(tree.message, copies.values()))


class PlacedCall(NamedTuple):
    """A call by where it is, as some servers give many calls one id."""

    number: int
    at: int
    part: ToolPart


def open_calls(tree: Tree) -> list[PlacedCall]:
    """The calls of `pending_tool_calls`, each with its place."""
    parts = calls.pending_parts(tree.history)
    places = {
        id(tree.message(number).parts[at]): (number, at)
        for part in {part.call_id: part for part in reversed(parts)}.values()
        for number in filter(tree.is_current, tree.with_copy_of(part))
        for at in tree.records.calls(number).open[part.call_id]
    }
    if len(places) < len(parts):
        raise tree.records.doubt()
    return [PlacedCall(*places[id(part)], part) for part in parts]


def last_reply(tree: Tree) -> int:
    """The number of the last reply, or 0."""
    return next((number for number in tree.history.numbers_back() if is_reply(tree.peek(number))), 0)


def last_words(tree: Tree) -> int:
    """The number of the latest reply that has text, since the user spoke, or 0."""
    for number in tree.history.numbers_back():
        message = tree.peek(number)
        if message.role == "user" and any(part.type in ("text", "file") for part in message.parts):
            break
        if is_reply(message) and message.text:
            return number
    return 0
