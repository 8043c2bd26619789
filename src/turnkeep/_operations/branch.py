"""Moving through a history. Nothing here erases: it only changes which branch is current."""

from collections.abc import Mapping
from dataclasses import dataclass

from turnkeep._engine.change import Change
from turnkeep._engine.tree import Tree
from turnkeep._errors import NotFound
from turnkeep._model.messages import Message, content_of, is_from_user


@dataclass(frozen=True, slots=True)
class Branch:
    """A line of messages that the session has left behind, for example after an undo.

    `Session.branches` lists them, and `Session.switch` returns to one.
    """

    id: str
    """The branch's id, such as "branch_12"."""
    after: str | None
    """The id of the last message that it shares with the current branch, or None if it shares none."""
    messages: tuple[Message, ...]
    """The messages that follow that one on this branch."""


def branches(tree: Tree) -> list[Branch]:
    return [
        Branch(f"branch_{tip}", tree.history[shared - 1].id if shared else None, tuple(messages))
        for tip, shared, messages in tree.left_branches()
    ]


def taken_back(branch: Branch, current: Mapping[str, Message]) -> list[Message]:
    """Its messages, less those that an edit or `undo_compaction` copied to the current branch."""
    return [
        message
        for message in branch.messages
        if message.id not in current or content_of(current[message.id]) != content_of(message)
    ]


def switch(change: Change, name: str) -> None:
    """`name` is a branch's id, or that of the message to end on."""
    tree, digits = change.tree, name.removeprefix("branch_")
    if tree.numbers_of(name):
        change.move_to(tree.number_of(name))
    elif digits != name and digits.isdecimal() and len(digits) < 19 and tree.holds(int(digits)):
        change.move_to(int(digits))
    else:
        raise NotFound(f"session {tree.id!r} has no branch {name!r}; branches() lists those that it has")
    change.allow_redo()


def rewind(change: Change, message_id: str, before: bool) -> list[Message]:
    tree = change.tree
    number = tree.number_of(message_id)
    change.move_to(tree.previous(number) if before else number)
    change.allow_redo()
    return tree.history[change.kept :]


def keep_first(change: Change, count: int) -> list[Message]:
    change.keep_first(count)
    change.allow_redo()
    return change.tree.history[count:]


def undo(change: Change) -> list[Message]:
    history = change.tree.history
    back = next((back for back, message in enumerate(reversed(history), 1) if is_from_user(message)), 1)
    return keep_first(change, max(len(history) - back, 0))


def redo(change: Change) -> list[Message]:
    """A step can be redone until the branch that it led to moves on."""
    tree, steps = change.tree, change.header.redo
    if not steps or steps[-1][1] != tree.head or (steps[-1][0] and not tree.holds(steps[-1][0])):
        return []
    change.move_to(steps[-1][0])
    change.configure(redo=steps[:-1])
    return [tree.message(number) for number in change.added]
