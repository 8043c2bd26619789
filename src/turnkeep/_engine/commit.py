"""From a change to the batch that a store commits, and from that to the handle's own copy."""

import functools
import time
from collections.abc import Callable

from msgspec.structs import replace

from turnkeep._engine import amendments, spent_lines
from turnkeep._engine.change import Change
from turnkeep._engine.outline import OutlineDraft, settled_by
from turnkeep._engine.records import Record
from turnkeep._engine.run_state import NO_RUN
from turnkeep._engine.stored_form import MAX_MESSAGE_BYTES, StoredForm
from turnkeep._model import header
from turnkeep._model.attachments import may_have_files
from turnkeep._model.header import FORMAT_VERSION, Outline
from turnkeep._model.messages import Message, with_origin
from turnkeep._model.parts import ToolPart
from turnkeep._model.values import dumps
from turnkeep._stores.contract import NEWEST, Batch, Chunk, Cursor, Head, Key, Put, RunChange

# A new session of more messages has each encoded only as it is stored.
_MANY = 1000


def _encoded(form: StoredForm, number: int, message: Message) -> bytes:
    return form.encode(number, message, None).data


class Commit:
    def __init__(self, change: Change) -> None:
        self._change = change
        self.tree = tree = change.tree
        self._moves = change.moves()
        self._reindexing = change.reindexing or not tree.indexed
        self._outline = tree.outline
        self._records: dict[int, Record] = {}
        self._amended: list[tuple[int, dict[int, ToolPart], int]] = []
        self._attachments: dict[str, bytes] = {}
        self._progress: list[Chunk] = []
        for number, step in change.chunks:
            self._progress.append((number, tree.form.sealed(number, dumps(step), tree.next_chunk(number))))
        at = change.at or (max(time.time_ns() // 1000, tree.at + 1) if change.alters_the_session else tree.at)
        self.batch = self._amending(at) if change.edited and self._only_amends() else self._writing(at)
        if change.run is not NO_RUN:
            self.batch = self.batch._replace(run=dumps(change.run), run_change=self._run_change())

    def _run_change(self) -> RunChange | None:
        before, after = self.tree.run, self._change.run
        held = after.holder is not None
        is_known = before is not NO_RUN and held == (before.holder is not None)
        return None if after is before else RunChange(None if is_known else held, self._change.events)

    # A change to a few calls of a very large reply

    def _only_amends(self) -> bool:
        change = self._change
        if not all(map(self._can_amend, change.puts)):
            return False
        return not (self._reindexing or self._moves or change.chunks or change.header is not self.tree.header)

    def _can_amend(self, number: int) -> bool:
        tree, parts = self.tree, self._change.puts[number].parts
        if len(parts) < amendments.MANY_PARTS or (edited := self._change.edited.get(number)) is None:
            return False
        if (
            number <= tree.outline.through
            or number in tree.streaming
            or not tree.records.known[number].sealed
        ):
            return False
        # The last result writes the reply out whole, and so do results that near the limit on its size.
        answered = sum(type(part := parts[at]) is ToolPart and part.answered for at in edited)
        size = sum(tree.chunked.get(number, ()))
        return answered < tree.records.calls(number).unanswered and size <= MAX_MESSAGE_BYTES // 4

    def _amending(self, at: int) -> Batch:
        change, tree = self._change, self.tree
        chunks: list[Chunk] = []
        for number, reply in change.puts.items():
            whole = amendments.amendment(reply, change.edited[number])
            data, stored, contents = tree.form.encode(number, whole, None, chunk=tree.next_chunk(number))
            self._attachments |= contents
            self._amended.append((number, amendments.calls_in(stored, reply), len(data)))
            chunks.append((number, data))
        counts = at, tree.last_number, tree.record_count, len(tree.history)
        growing = sorted({*tree.chunked, *change.puts})
        return Batch(*counts, chunks=chunks, attachments=list(self._attachments.items()), growing=growing)

    # Any other change

    def _writing(self, at: int) -> Batch:
        change, tree = self._change, self.tree
        folded = self._fold_chunks() if tree.streaming or tree.chunked else ()
        new = [number for number in change.puts if number > tree.last_number or not tree.holds(number)]
        keys = self._settle(new) if self._reaches_outline(new) else ()
        puts = [self._put(number, message, number not in folded) for number, message in change.puts.items()]
        if change.header.version != FORMAT_VERSION:
            change.header = replace(change.header, version=FORMAT_VERSION)
        head = None
        if self._reindexing or change.header is not tree.header or self._outline is not tree.outline:
            data = tree.form.sealed(0, header.encode(change.header, self._outline, tree.id, at))
            head = Head(data, change.header.title, change.header.owner, change.header.parent)
        chunked = tree.streaming.union(tree.chunked)
        growing = {*tree.chunked, *dict(self._progress)}.difference(change.puts)
        return Batch(
            at,
            change.last_number,
            tree.record_count + len(new),
            change.kept + len(change.added),
            head,
            puts,
            self._moves,
            self._progress,
            sorted(chunked.intersection(change.puts)),
            list(self._attachments.items()),
            keys,
            self._spent(),
            self._reindexing,
            sorted(growing),
        )

    def _fold_chunks(self) -> set[int]:
        """Writes out whole an amended reply, and a streamed one whose recorder has died or that moves.

        Returns those that would not have been written otherwise. No limit on size must stop them.
        """
        change, tree = self._change, self.tree
        asked_for = set(change.puts)
        growing = {number for number, _ in change.chunks}
        for number in (tree.streaming | tree.chunked.keys()) - growing:
            message = change.get(number)
            if number in tree.streaming and message.info.error is not None:
                change.puts[number] = with_origin(message, recorder=None)
            elif number not in tree.streaming or change.is_current(number) != tree.is_current(number):
                change.puts[number] = message
        return change.puts.keys() - asked_for

    def _reaches_outline(self, new: list[int]) -> bool:
        """Most commits only add to the tail, or change something in it."""
        change, tree = self._change, self.tree
        if self._reindexing or self._moves or change.named or tree.form.outdated:
            return True
        return len(tree.tail) + len(new) > NEWEST or any(map(tree.outline.through.__ge__, change.puts))

    def _settle(self, new: list[int]) -> list[Key]:
        change, tree = self._change, self.tree
        old = Outline() if self._reindexing else tree.outline
        tail = sorted(tree.all_numbers() + new) if self._reindexing else tree.tail + new
        growing = [number for number, _ in change.chunks]
        streams = (*tree.streaming, *change.puts) if len(tail) > NEWEST else ()
        settled = settled_by(
            tail, growing + [one for one in streams if one > old.through and self._is_streaming(one)]
        )
        if tree.form.outdated or tree.unplaced:
            # Another program's record stays as it is for as long as its place can be told without it.
            leaving = {*settled, *(one for one, _ in self._moves if tree.previous(one) != one - 1)}
            for number in sorted((tree.form.outdated | (tree.unplaced & leaving)) - set(growing)):
                change.puts[number] = change.get(number)
        touched = {number for number in (*change.puts, *dict(self._moves)) if number <= old.through}
        copied = self._copied(new, old.through)
        if not (self._reindexing or settled or touched or copied):
            return []
        draft = OutlineDraft(change, old)
        for number in touched:
            draft.revise(number)
        for number in copied:
            draft.supersede(number)
        draft.settle(settled, tail)
        outline = draft.outline(settled)
        if self._reindexing:
            outline = replace(outline, unchecked=self._last_unchecked())
        self._outline = tree.outline if outline == tree.outline else outline
        return draft.keys

    def _is_streaming(self, number: int) -> bool:
        return self._change.peek(number).info.origin.recorder is not None

    def _copied(self, new: list[int], through: int) -> set[int]:
        change, tree = self._change, self.tree
        copies = (tree.numbers_of(change.puts[number].info.id) for number in new if number in change.named)
        return {numbers[-1] for numbers in copies if numbers and numbers[-1] <= through} if through else set()

    def _last_unchecked(self) -> int:
        tree, written = self.tree, self._change.puts
        unsealed = (number for number, record in tree.records.known.items() if not record.sealed)
        return max((one for one in unsealed if one not in written and one not in tree.unplaced), default=0)

    def _put(self, number: int, message: Message, limited: bool) -> Put:
        change, tree = self._change, self.tree
        old = tree.records.known.get(number)
        earlier = (old.message, old.stored) if old and old.message and old.stored else None
        data: bytes | Callable[[], bytes]
        if len(change.puts) > _MANY and not tree.exists and not may_have_files(message):
            data, stored = functools.partial(_encoded, tree.form, number, message), message
        else:
            data, stored, contents = tree.form.encode(number, message, earlier, limited)
            self._attachments |= contents
        current = change.is_current(number)
        self._records[number] = Record(current, b"", stored, message)
        return Put(number, current, data, message.info.id, message.info.role, old is None)

    def _spent(self) -> list[tuple[int, bytes]]:
        change, tree = self._change, self.tree
        lines = []
        for number in sorted({*tree.records.known, *change.puts}) if self._reindexing else change.puts:
            message = change.peek(number)
            old = None if self._reindexing or number not in tree.records.known else tree.peek(number)
            if old is None or old.info is not message.info:
                line = spent_lines.line_of(message)
                if line != (spent_lines.NOTHING if old is None else spent_lines.line_of(old)):
                    lines.append((number, line))
        return lines

    def apply(self, cursor: Cursor) -> None:
        """Updates the handle's copy, once the store has made the commit."""
        change, tree = self._change, self.tree
        tree.header, tree.outline, tree.indexed = change.header, self._outline, True
        tree.form.unchecked, tree.run = self._outline.unchecked, change.run
        tree.forget(self._records)
        for number, current in self._moves:
            if number not in self._records:
                self._records[number] = replace(tree.records.known[number], current=current)
        tree.take(cursor, self.batch, dict(sorted(self._records.items())))
        if self._progress:
            tree.grow(self._progress)
        for number, calls, size in self._amended:
            tree.chunked.setdefault(number, []).append(size)
            tree.amend(number, calls, change.puts[number])
