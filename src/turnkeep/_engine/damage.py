"""Finding the damage in one session's log, and setting it aside so that the rest opens."""

import contextlib
import functools
import time
from collections import Counter
from collections.abc import Sequence

from turnkeep._engine import amendments, spent_lines
from turnkeep._engine.change import Change
from turnkeep._engine.chunks import read_chunks
from turnkeep._engine.engine import Engine
from turnkeep._engine.outline import OutlineDraft
from turnkeep._engine.progress import Progress, grown
from turnkeep._engine.stored_form import STRICT, StoredForm, Tolerance
from turnkeep._engine.tree import Tree
from turnkeep._model import attachments, calls, checksums, codec, header
from turnkeep._model.checksums import Edited
from turnkeep._model.header import FORMAT_VERSION, Header, Outline, StoredHeader
from turnkeep._model.messages import Message
from turnkeep._model.parts import ToolPart
from turnkeep._stores.contract import Changes, Head, Log, Row, Salvage


class _Examination:
    """Checks every record, chunk and attachment on its own. The caller holds the log steady."""

    def __init__(self, engine: Engine, tolerance: Tolerance) -> None:
        self._log, self._id, self._form = engine.log, engine.id, StoredForm(engine.log, tolerance)
        changes, self.problems = engine.log.survey()
        if changes is None:
            raise engine.not_found()
        self.changes = changes
        self.numbers: list[int] = []
        self.attachments: dict[str, bool] = {}
        # For each record with a damaged chunk, what the others say.
        self.chunked: dict[int, tuple[list[Progress], dict[int, ToolPart]]] = {}
        self.foreign = False
        self.header = self._examine_header(changes)
        self._examine_chunks(changes, self._examine_records(changes))

    def _report(self, place: str, error: ValueError) -> None:
        self.problems.append(f"{place} is damaged ({error})")

    def _examine_header(self, changes: Changes) -> StoredHeader | None:
        form, marks = self._form, _marks_in(changes)
        form.mark = max(marks, key=marks.__getitem__, default=None)
        try:
            stored = header.decode(changes.header or b"", self._log.place(None), form.tolerance.edits)
            # If only one message disagrees with a header that has the right id, the message is blamed.
            outvoted = marks.total() > (stored.id == self._id)
            if stored.mark not in (None, *marks) and outvoted and not form.tolerance.edits:
                self.foreign = True
                raise Edited("it belongs to another session")
        except ValueError as error:
            self._report(self._log.place(None), error)
            return None
        form.mark = stored.mark or form.mark
        if stored.outline is not None:
            form.unchecked = stored.outline.unchecked
        return stored

    def _examine_records(self, changes: Changes) -> dict[int, Message]:
        # Where a number is doubled, the store sets aside the record that is not on the current branch.
        rows = {number: data for number, _, data in sorted(changes.rows, key=lambda row: row[:2])}
        sound = {}
        for number, data in rows.items():
            try:
                sound[number], sealed = self._form.decode(number, data)
            except ValueError as error:
                self._report(self._log.place(number), error)
                self.numbers.append(number)
            else:
                if sealed:
                    self._examine_files(number, sound[number])
        return sound

    def _examine_files(self, number: int, stored: Message) -> None:
        for file in attachments.files_in(stored):
            if (digest := attachments.digest_in(file.url)) is not None and digest not in self.attachments:
                self.attachments[digest] = True
                try:
                    self._form.attachment(digest, number)
                except ValueError as error:
                    self._report(self._log.place_of_attachment(digest), error)
                    self.attachments[digest] = False

    def _examine_chunks(self, changes: Changes, sound: dict[int, Message]) -> None:
        said: dict[int, tuple[list[Progress], dict[int, ToolPart]]] = {}
        places: Counter[int] = Counter()
        for number, data in changes.chunks:
            places[number] += 1
            steps, amended = said.setdefault(number, ([], {}))
            if number not in sound:
                self.chunked[number] = [], {}
                continue
            try:
                more_steps, more_calls = read_chunks(
                    self._form, number, sound[number], [data], places[number]
                )
            except ValueError as error:
                self._report(self._log.place(number, stream=True), error)
                self.chunked[number] = steps, amended
            else:
                # Text that follows a gap would read as if there were none.
                steps += [] if number in self.chunked else more_steps
                amended |= more_calls
                self._examine_files(number, Message(sound[number].info, tuple(more_calls.values())))

    def salvage(self, owner: str | None, parent: str | None) -> Salvage:
        lost = [digest for digest, sound in self.attachments.items() if not sound]
        head = None if self.header is not None else self._blank_head(owner, parent)
        return Salvage(self.numbers, list(self.chunked), lost, head)

    def _blank_head(self, owner: str | None, parent: str | None) -> Head:
        data, now = self.changes.header or b"", time.time_ns() // 1000
        # Another session's header must not hand this one to its owner.
        owner = None if self.foreign and owner == header.owner_in(data) else owner
        parent = None if self.foreign and parent == header.parent_in(data) else parent
        blank = Header(version=FORMAT_VERSION, created=now, owner=owner, parent=parent)
        return Head(header.encode(blank, None, self._id, now), None, owner, parent)


def _marks_in(changes: Changes) -> Counter[str]:
    marks: Counter[str] = Counter()
    for number, _, data in changes.rows:
        with contextlib.suppress(ValueError):
            marks[checksums.mark_in(data, codec.decode(data)[1], number)] += 1
    return marks


def find_damage(engine: Engine) -> list[str]:
    """`engine` must have a tolerance, so that it goes by the records and not by the outline."""
    with engine.log.steady():
        found = _Examination(engine, STRICT)
        if found.problems or found.header is None or (outline := found.header.outline) is None:
            return found.problems
        # What a reader is told on opening the session, and takes on trust.
        told = engine.log.read(None)
        if told is None or not told.indexed:
            return []
        if _is_counted_rightly(told, found.changes.rows) and engine.read(
            functools.partial(_is_indexed_rightly, engine.log, outline)
        ):
            return []
    return [f"{engine.log.place(None)}, or the index beside it, does not fit the session's messages"]


def _is_counted_rightly(told: Changes, rows: Sequence[Row]) -> bool:
    counts = len(rows), sum(current for _, current, _ in rows)
    return (told.records, told.length) == counts and all(number <= told.last_number for number, _, _ in rows)


def _is_indexed_rightly(log: Log, stored: Outline, tree: Tree) -> bool:
    numbers = tree.all_numbers()
    settled = [number for number in numbers if number <= stored.through]
    draft = OutlineDraft(Change(tree), Outline())
    draft.settle(settled, numbers)
    right = draft.outline(settled)
    lines = spent_lines.lines_of((number, tree.peek(number)) for number in numbers)
    return (
        all(
            getattr(right, name) == getattr(stored, name) for name in ("records", "head", "waiting", "tokens")
        )
        and not tree.form.outdated
        and set(draft.keys).issubset(log.keys())
        and ((spent := log.spending()) is None or spent_lines.read(spent) == lines)
    )


def mend(engine: Engine, owner: str | None, parent: str | None) -> None:
    """Takes edits and sets damage aside, as far as the engine's tolerance goes.

    `owner` and `parent` are for a new header, should the old one be damaged.
    """
    with engine.log.exclusive():
        found = _Examination(engine, Tolerance(edits=engine.tolerance.edits))
        if found.problems and not engine.tolerance.lost_files:
            return
        if found.problems:
            engine.log.salvage(found.salvage(owner, parent))
    engine.write(functools.partial(_rewrite, found.chunked))
    if engine.tolerance.edits:
        engine.scrub()


def _rewrite(chunked: dict[int, tuple[list[Progress], dict[int, ToolPart]]], change: Change) -> None:
    tree = change.tree
    # Loading the files shows which messages have lost one, or have one that was edited.
    messages = tree.whole_record()
    change.last_number = tree.records.last_number = max([tree.last_number, *messages])
    for number, (steps, amended) in chunked.items():
        if steps:
            change.update(number, grown(tree.message(number), number, steps))
        elif tree.holds(number) and number not in tree.streaming:
            reply = tree.form.with_files(number, amendments.amended(tree.peek(number), amended))
            # The chunk that is lost may have started any of its calls.
            change.update(number, calls.with_open_calls(reply, "running"))
    if not (change or tree.form.outdated or tree.form.tolerance.edits):
        change.at = tree.at
    change.reindex()
