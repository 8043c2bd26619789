"""Moving through a history. Nothing here erases: it only changes which branch is current."""

from collections.abc import Callable
from dataclasses import dataclass

from turnkeep._engine.change import Change
from turnkeep._engine.tree import Ledger
from turnkeep._errors import NotFound
from turnkeep._model.messages import Message, is_from_user
from turnkeep._operations import replace as replacing


@dataclass(frozen=True, slots=True)
class Branch:
    """A line of messages that was left. It parts from the current branch after the message `after`."""

    id: str
    after: str | None
    messages: tuple[Message, ...]


def branches(ledger: Ledger) -> list[Branch]:
    found = []
    for tip in ledger.tips():
        shared, beyond = ledger.path_to(tip)
        after = ledger.history[shared - 1].id if shared else None
        found.append(Branch(f"branch_{tip}", after, tuple(ledger.records[number] for number in beyond)))
    return found


def switch(change: Change, name: str) -> None:
    """`name` is a branch's id, or that of the message to end on."""
    ledger, digits = change.ledger, name.removeprefix("branch_")
    if name in ledger.index.messages:
        change.move_to(ledger.number_of(name))
    elif digits != name and digits.isdecimal() and len(digits) < 19 and int(digits) in ledger.records:
        change.move_to(int(digits))
    else:
        raise NotFound(f"session {ledger.id!r} has no branch {name!r}; branches() lists those that it has")
    change.allow_redo()


def rewind(change: Change, message_id: str, before: bool) -> list[Message]:
    ledger = change.ledger
    number = ledger.number_of(message_id)
    change.move_to(ledger.previous(number) if before else number)
    change.allow_redo()
    return ledger.history[change.kept :]


def keep_first(change: Change, count: int) -> list[Message]:
    change.kept = count
    change.allow_redo()
    return change.ledger.history[count:]


def undo(change: Change) -> list[Message]:
    history = change.ledger.history
    back = next((back for back, message in enumerate(reversed(history), 1) if is_from_user(message)), 1)
    return keep_first(change, max(len(history) - back, 0))


def redo(change: Change) -> list[Message]:
    """A step can be redone until the branch that it led to moves on."""
    ledger, steps = change.ledger, change.header.redo
    if not steps or steps[-1][1] != ledger.head or (steps[-1][0] and steps[-1][0] not in ledger.records):
        return []
    change.move_to(steps[-1][0])
    change.configure(redo=steps[:-1])
    return [ledger.records[number] for number in change.added]


def forking(ledger: Ledger, message_id: str | None) -> Callable[[Change], None]:
    """The change that fills a fork. Its open calls count as running, as the original may yet run them."""
    last = ledger.head if message_id is None else ledger.number_of(message_id)
    shared, beyond = ledger.path_to(last)
    messages = ledger.history[:shared] + [ledger.records[number] for number in beyond]
    old, place = ledger.header, ledger.place_of(last)

    def fill(change: Change) -> None:
        origin = ledger.id, messages[-1].id if messages else None
        change.configure(
            title=old.title, metadata=old.metadata, owner=old.owner, setup=old.setup, forked_from=origin
        )
        replacing.append_all(change, messages, set())
        replacing.set_counters(change, place.rounds, place.finished)

    return fill
