"""The records of one session that a handle has at hand. Others are fetched as they are asked for."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from turnkeep._engine.call_table import CallTable
from turnkeep._engine.stored_form import StoredForm
from turnkeep._errors import Damaged, StoreUnavailable
from turnkeep._model.attachments import may_have_files
from turnkeep._model.messages import Message
from turnkeep._stores.contract import Cursor, Log

_LEAST_PAGE, _LARGEST_PAGE = 16, 512


class Moved(StoreUnavailable):
    """The session changed while it was being read. The engine catches up and tries again."""

    def __init__(self, log: Log) -> None:
        super().__init__(f"{log.place(None)}: another program keeps changing this session")


class Doubt(Damaged):
    """The records are not as the header's outline says. The engine reads them all and tries again."""

    def __init__(self, log: Log) -> None:
        super().__init__(f"{log.place(None)} does not fit its messages; run `turnkeep verify --repair`")


class Record(Struct, gc=False):
    """It goes from `data` to `stored`, which has references for large files, to the whole `message`."""

    current: bool
    data: bytes = b""
    stored: Message | None = None
    message: Message | None = None
    sealed: bool = True
    used: bool = True
    calls: CallTable | None = None


class Records:
    def __init__(self, log: Log, form: StoredForm) -> None:
        self._log, self._form = log, form
        self.cursor: Cursor | None = None
        # How many the session has, and its highest number.
        self.count = self.last_number = 0
        self.known: dict[int, Record] = {}
        self._page = 0

    @property
    def complete(self) -> bool:
        return len(self.known) >= self.count

    def doubt(self) -> Doubt:
        return Doubt(self._log)

    def find(self, number: int) -> Record | None:
        if number not in self.known and 0 < number <= self.last_number and not self.complete:
            # A walk back through the session takes ever larger pages.
            walking = number + 1 in self.known
            self._page = min(max(self._page * 3 // 2, _LEAST_PAGE), _LARGEST_PAGE) if walking else 1
            self.load(number - self._page + 1, number)
            if number not in self.known and self.count == self.last_number:
                # No number has been passed over, so this one is lost.
                raise self.doubt()
        return self.known.get(number)

    def load(self, first: int, last: int) -> None:
        """Fetches the records in a range that are not yet at hand."""
        known = self.known
        if self.complete:
            return
        while last >= first and last in known:
            last -= 1
        if last < first:
            return
        if (rows := self._log.fetch(self.cursor, max(first, 1), last)) is None:
            raise Moved(self._log)
        for number, current, data in rows:
            if number not in known:
                known[number] = Record(current, data)

    def load_all(self) -> list[int]:
        self.load(1, self.last_number)
        if len(self.known) != self.count:
            raise self.doubt()
        return sorted(self.known)

    def decode(self, number: int, record: Record, placed: bool = True) -> Message:
        """With `placed` false, the message may lack a place, and the caller must give it one."""
        try:
            stored, record.sealed = self._form.decode(number, record.data)
        except ValueError as error:
            raise self._form.damage(number, error) from None
        if placed and (stored.place is None or stored.place.previous >= number):
            raise self.doubt()
        record.message = None if record.sealed and may_have_files(stored) else stored
        record.stored, record.data = stored, b""
        return stored

    def peek(self, number: int) -> Message:
        """A message without its large files. It must not be handed out."""
        if (record := self.known.get(number) or self.find(number)) is None:
            raise self.doubt()
        record.used = True
        return record.stored or self.decode(number, record)

    def message(self, number: int) -> Message:
        stored, record = self.peek(number), self.known[number]
        if record.message is None:
            record.message = self._form.with_files(number, stored)
        return record.message

    def messages(self, numbers: Iterable[int]) -> list[Message]:
        """The records must have been peeked at already."""
        return [self.known[number].message or self.message(number) for number in numbers]

    def calls(self, number: int) -> CallTable:
        stored, record = self.peek(number), self.known[number]
        if record.calls is None:
            record.calls = CallTable(stored)
        return record.calls

    def alter(self, number: int, edit: Callable[[Message], Message], adds_files: bool = False) -> None:
        """Changes a message in this copy alone."""
        record = self.known[number]
        before = self.peek(number)
        record.stored = edit(before)
        record.message = record.stored if record.message is before and not adds_files else None

    def forget_unused(self, kept: Iterable[int]) -> None:
        """Lets go of those that no one has asked for since the last time."""
        for number in kept:
            self.known[number].used = True
        self.known = {number: record for number, record in self.known.items() if record.used}
        for record in self.known.values():
            record.used = False
