"""Keeping the header's outline, and the store's index, true of the records that have left the tail."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from turnkeep._engine import index
from turnkeep._engine.branch import place_in
from turnkeep._engine.change import Change
from turnkeep._model.header import Outline
from turnkeep._model.history import waiting_in
from turnkeep._model.messages import Message, spending
from turnkeep._model.usage import totals_of
from turnkeep._stores.contract import NEWEST, Key


def settled_by(tail: Sequence[int], unfinished: Collection[int]) -> Sequence[int]:
    """The records that settle: they leave the tail. Half go at once, so few commits write the header."""
    if len(tail) <= NEWEST:
        return ()
    end = len(tail) - NEWEST // 2
    return tail[: min([end, *(tail.index(number) for number in unfinished)])]


def _counts_in(message: Message) -> tuple[int, int, int, int, int]:
    return totals_of(spending(message))


class OutlineDraft:
    """Draws up the outline that follows from a change, and the entries that the index gains."""

    def __init__(self, change: Change, outline: Outline) -> None:
        self._change, self._old = change, outline
        self._waiting, self._tokens = set(outline.waiting), outline.tokens
        self._last_part, self._last_id = outline.last_part, outline.last_id
        self.keys: list[Key] = []

    def revise(self, number: int) -> None:
        """Takes in a settled record that has changed or moved."""
        tree = self._change.tree
        old, new = tree.peek(number), self._change.peek(number)
        self._note(number, new, set(index.names_of(number, new)) - set(index.names_of(number, old)))
        if _counts_in(new) != _counts_in(old) and tree.numbers_of(old.id)[-1] == number:
            self._count(old, -1)
            self._count(new, 1)

    def supersede(self, number: int) -> None:
        """Stops counting a settled record that has been copied, as tokens count with the last copy."""
        self._count(self._change.peek(number), -1)

    def settle(self, numbers: Sequence[int], tail: Sequence[int]) -> None:
        peek = self._change.peek
        last_copies = {peek(number).info.id: number for number in tail}
        spent = []
        for number in numbers:
            self._note(number, message := peek(number), index.names_of(number, message))
            if last_copies[message.info.id] == number:
                spent += spending(message)
        self._add(totals_of(spent), 1)

    def _note(self, number: int, message: Message, names: Collection[str]) -> None:
        self.keys += index.keys_of(number, names)
        for name in names:
            if name.startswith(index.ID):
                self._last_id = max(self._last_id, index.number_in(name.removeprefix(index.ID)))
        for part in message.parts:
            self._last_part = max(self._last_part, index.number_in(part.id))
        if waiting_in(message) and self._change.is_current(number):
            self._waiting.add(number)
        else:
            self._waiting.discard(number)

    def _count(self, message: Message, sign: int) -> None:
        self._add(_counts_in(message), sign)

    def _add(self, counts: Sequence[int], sign: int) -> None:
        a, b, c, d, e = (total + sign * count for total, count in zip(self._tokens, counts, strict=True))
        self._tokens = a, b, c, d, e

    def outline(self, settled: Sequence[int]) -> Outline:
        old, head = self._old, self._change.head
        through = settled[-1] if settled else old.through
        while head > through:
            head = place_in(self._change.peek(head)).previous
        return replace(
            old,
            through=through,
            records=old.records + len(settled),
            keys=old.keys + len(self.keys),
            head=head,
            waiting=tuple(sorted(self._waiting)),
            tokens=self._tokens,
            last_part=self._last_part,
            last_id=self._last_id,
        )
