"""Reading the end of a session, at the cost of what is read."""

from itertools import takewhile
from typing import NamedTuple

from turnkeep._engine.tree import Tree
from turnkeep._model import calls
from turnkeep._model.messages import Message, is_reply, last_reply_text
from turnkeep._model.parts import ToolCall
from turnkeep._model.view import uncompacted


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


class Standing(NamedTuple):
    """All that the agent loop goes by."""

    last_reply: Message | None
    pending: list[ToolCall]
    needs_reply: bool
    finished: bool
    rounds: int
    max_rounds: int


def standing(tree: Tree) -> Standing:
    history, place = tree.history, tree.place_of(tree.head)
    return Standing(
        next(filter(is_reply, reversed(history)), None),
        calls.pending_calls(history),
        not place.finished and calls.needs_reply(history),
        place.finished,
        place.rounds,
        tree.header.setup.max_rounds,
    )


def text_of_turn(tree: Tree) -> str | None:
    """The model's latest text since the user spoke. It looks no further back than the view."""
    return last_reply_text(takewhile(lambda message: not _is_users(message), uncompacted(tree.history)))


def _is_users(message: Message) -> bool:
    return message.role == "user" and any(part.type in ("text", "file") for part in message.parts)
