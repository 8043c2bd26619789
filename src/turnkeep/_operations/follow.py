"""A run's events, made from its notes and the record. The run's own listener gets them the same way."""

import re
from collections import deque
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import turnkeep.events as events
from turnkeep._engine.engine import Engine
from turnkeep._engine.reply_tail import ReplyTail
from turnkeep._engine.run_state import RunState
from turnkeep._engine.tree import Tree
from turnkeep._errors import InvalidInput, NotFound
from turnkeep._model.answer import Joining
from turnkeep._model.arguments import expect_text
from turnkeep._model.messages import Message, spending
from turnkeep._model.reply_text import said_in
from turnkeep._model.usage import Spent, usage_of
from turnkeep._operations import run_notes
from turnkeep._operations.run_events import event_of, joining, outcome_of
from turnkeep._operations.run_notes import (
    DIED,
    Began,
    Ended,
    Failed,
    Note,
    ReplyBegan,
    ReplyEnded,
    Summarised,
)
from turnkeep.events import Event

_CURSOR = re.compile(r"([0-9a-f]{12})" + r"\.(\d{1,15})" * 4, re.ASCII)
_DELTAS: dict[str, Callable[[str, str, str], Event]] = {
    "text": events.TextDelta,
    "reasoning": events.ReasoningDelta,
}


class Cursor(NamedTuple):
    """A run, how many of its notes have been given, and how much of the reply that is open."""

    token: str
    first: int
    notes: int = 0
    text: int = 0
    reasoning: int = 0

    def __str__(self) -> str:
        return ".".join(map(str, self))

    @staticmethod
    def parse(text: object) -> "Cursor":
        if (found := _CURSOR.fullmatch(text := expect_text(text, "after"))) is None:
            raise InvalidInput(f"{text[:60]!r} is not a cursor; after takes an event's, or what start() gave")
        return Cursor(found[1], *map(int, found.groups()[1:]))


class OpenReply(NamedTuple):
    """The reply that is streaming, as the session was last read."""

    id: str
    redactions: int
    # Of its text and of its reasoning.
    lengths: dict[str, int]
    tail: ReplyTail


class Follower:
    """It reads the store in `news` alone, and never waits. With no cursor it takes the latest run."""

    def __init__(self, engine: Engine, cursor: Cursor | None) -> None:
        self.engine, self._cursor = engine, cursor
        self.ended = False
        # The number of the first note that has not been read, and those that are read but not yet passed.
        self._next: int | None = None
        self._unpassed: deque[Note | None] = deque()
        self._passed = 0
        self._open: tuple[int, str] | None = None
        self._spent: list[Spent] = []
        self._joining = Joining()
        self.reply: OpenReply | None = None

    @property
    def is_in_reply(self) -> bool:
        return self._open is not None

    def news(self) -> Generator[Event, None, None]:
        """All that has happened since it was last asked."""
        if not self.ended:
            self._read_notes()
        yield from self._events()

    def all_news(self) -> list[Event]:
        """As `news`, but all at once, so that the store is asked only once."""
        if not self.ended:
            self._read_notes()
        with self.engine.as_last_read():
            return list(self._events())

    def _events(self) -> Generator[Event, None, None]:
        self.reply = None
        while self._unpassed and not self.ended:
            yield from self._pass(self._unpassed.popleft())
        if not self.ended:
            yield from self._growth()

    def _read_notes(self) -> None:
        def read(tree: Tree) -> tuple[RunState, int, list[Note | None]]:
            first = self._next or (tree.run.first if self._cursor is None else self._cursor.first)
            notes = list(map(run_notes.decode, tree.events(first)))
            if self._next is None and first == tree.run.first and not (self._cursor and self._cursor.notes):
                own = [note.number for note in notes if isinstance(note, ReplyBegan)]
                self._joining = joining(tree, own, not tree.run.is_live, self._cursor is None)
            return tree.run, first, notes

        run, first, notes = self.engine.read(read)
        # A run may end, and its holder go, just after a read. So a death counts only if nothing follows it.
        while has_died := run.has_died:
            earlier, (run, first, notes) = run, self.engine.read(read)
            if run == earlier:
                break
        if has_died or run.holder is None or (self._cursor is not None and self._cursor.first != run.first):
            # Unless it has been ended, these are the notes that whoever next takes the session will make.
            notes += [ReplyEnded(run.reply)] * run.streaming + [DIED]
        if self._next is None:
            self._expect_run(first, notes[0] if notes else None)
        self._next = first + len(notes)
        self._unpassed += notes

    def _expect_run(self, first: int, note: Note | None) -> None:
        token = note.token if isinstance(note, Began) else None
        if self._cursor is not None and token != self._cursor.token:
            raise NotFound(
                f"session {self.engine.id!r} has no run with that cursor; follow() gives its latest"
            )
        self._cursor = self._cursor or Cursor(token or "", first)
        self.ended = token is None

    def _pass(self, note: Note | None) -> Generator[Event, None, None]:
        assert self._cursor is not None
        self._passed += 1
        is_new = self._passed > self._cursor.notes
        if isinstance(note, ReplyEnded) and is_new:
            yield from self._growth()
        if isinstance(note, ReplyBegan | ReplyEnded | Summarised):
            self._note_reply(note)
        self.ended = isinstance(note, Ended | Failed)
        if is_new:
            at = self._cursor._replace(notes=self._passed)
            self._cursor = at = at._replace(text=0, reasoning=0) if isinstance(note, ReplyEnded) else at
            if (event := self.engine.read(lambda tree: self._event(tree, note, at))) is not None:
                yield event

    def _note_reply(self, note: ReplyBegan | ReplyEnded | Summarised) -> None:
        # A repair may have set it aside.
        reply = self.engine.read(lambda tree: tree.peek(note.number) if tree.holds(note.number) else None)
        self._open = (note.number, reply.id) if reply and isinstance(note, ReplyBegan) else None
        if reply and not isinstance(note, ReplyBegan):
            self._spent += spending(reply)

    def _event(self, tree: Tree, note: Note | None, at: Cursor) -> Event | None:
        failure = tree.header.failure
        error = failure.error if failure and failure.event == at.first + at.notes - 1 else None
        if isinstance(note, Began):
            return events.RunStarted(str(at), self._joining)
        if isinstance(note, Ended):
            return events.RunFinished(str(at), outcome_of(tree, note, error, usage_of(self._spent)))
        if isinstance(note, Failed):
            return events.RunFailed(str(at), error or note.cause)
        return None if note is None else event_of(tree, note, str(at))

    def _growth(self) -> Generator[Event, None, None]:
        if self._open is None:
            return
        number, given = self._open[0], dict.fromkeys(_DELTAS, 0)

        def read(tree: Tree) -> tuple[Message, OpenReply | None]:
            reply, run = tree.peek(number), tree.run
            if not (run.streaming and run.reply == number and run.events == self._next):
                return reply, None
            return reply, OpenReply(reply.id, tree.header.redactions, given, ReplyTail(tree, number))

        reply, self.reply = self.engine.read(read)
        for part in reply.info.origin.response.streamed or reply.parts:
            if part.type in _DELTAS:
                yield from self.delta(part.type, given[part.type], text := said_in([part], part.type))
                given[part.type] += len(text)

    def delta(self, kind: str, start: int, text: str) -> list[Event]:
        """The event for a piece of the open reply, which begins `start` characters into its kind of text."""
        if self._open is None or self._cursor is None:
            return []
        if not (fresh := text[max(getattr(self._cursor, kind) - start, 0) :]):
            return []
        end: dict[str, Any] = {kind: start + len(text)}
        self._cursor = self._cursor._replace(**end)
        return [_DELTAS[kind](str(self._cursor), self._open[1], fresh)]


def follower(engine: Engine, after: str | None) -> Follower:
    return Follower(engine, None if after is None else Cursor.parse(after))
