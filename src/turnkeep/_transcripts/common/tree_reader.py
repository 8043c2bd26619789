"""Collects the messages of a file that has branches. A provider's reader can add to it too."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model.messages import Info, Message, Role, Times, is_from_user
from turnkeep._model.origin import Origin, ResponseNotes, Spelling
from turnkeep._model.parts import CacheTokens, CompactionPart, Part, TextPart, Tokens, ToolPart, prompt_size
from turnkeep._model.setup import Setup
from turnkeep._model.values import EMPTY, FrozenDict, freeze, to_text
from turnkeep._providers.profiles import issuer_of
from turnkeep._providers.registry import FOR_PLAIN_MESSAGES, PROVIDERS, meaning_of_stop
from turnkeep._transcripts.common.log_file import LogFile, Record
from turnkeep._transcripts.common.saved_tree import SavedTree
from turnkeep._transcripts.transcript import Contents
from turnkeep._wire.ending import Ending
from turnkeep._wire.fields import Json
from turnkeep._wire.reader import Draft, Reader

# Keys of `origin.spelling.keys`. The message tells of the program's own tools and surroundings:
SETUP = "setup"
# The program shows it to no model:
UNSENT = "unsent"
# The program shows other text in place of the results with these call ids, or under "", of the message's.
EDITS = "edits"
# It only repeats earlier messages, for the model to have beside a summary:
REPEATS = "repeats"

FOR_SETUP, FOR_PEOPLE = FrozenDict({SETUP: True}), FrozenDict({UNSENT: True})

_TITLE_LENGTH = 60
_NO_ENDING = Ending()


class Node(Struct, eq=False, gc=False):
    """A message and its place in the tree."""

    draft: Draft
    id: str
    previous: "Node | None"
    index: int
    created: int
    keys: FrozenDict = EMPTY
    # The program wrote all of it.
    is_note: bool = False
    is_summary: bool = False
    # Of a reply: the provider's format that it was spoken in, who served it, and how it ended.
    spoken: str = ""
    provider: str | None = None
    ending: Ending = _NO_ENDING
    error: FrozenDict | None = None

    def spend(self, tokens: Tokens, cost: float | None = None) -> None:
        """Adds to what it has spent. The size of its prompt stays that of the first."""
        ending, old = self.ending, self.ending.tokens
        if old is not None:
            cache = CacheTokens(old.cache.read + tokens.cache.read, old.cache.write + tokens.cache.write)
            tokens = Tokens(
                old.input + tokens.input, old.output + tokens.output, old.reasoning + tokens.reasoning, cache
            )
            ending = ending._replace(context=ending.context or prompt_size(old))
        self.ending = ending._replace(tokens=tokens, cost=(ending.cost or 0) + (cost or 0) or None)


class TreeReader(Reader):
    """`head` is the message that the next one follows, and `name` is the id that it gets."""

    def __init__(self, format: str, modes: frozenset[str] = frozenset()) -> None:
        super().__init__(modes)
        self.format = format
        self.problems: list[str] = []
        self.nodes: list[Node] = []
        self.head: Node | None = None
        # The reply that a provider's reader adds to, if any.
        self.reply: Node | None = None
        self.name, self.time, self.count = "", 0, 0
        self._ids: set[str] = set()
        self._unknown: set[str] = set()
        # The index of the last message that is not a note.
        self.last_said = -1

    def go_through(self, records: Iterable[Record], read: Callable[[Json], None]) -> None:
        for line, record in records:
            self.place, self.count = f"line {line}", self.count + 1
            try:
                read(record)
            except InvalidInput as error:
                raise InvalidInput(f"line {line}: {error}") from None

    def set_time(self, stamp: object) -> None:
        """A time that is missing or makes no sense counts as that of the record before."""
        try:
            moment = datetime.fromisoformat(str(stamp))
        except ValueError:
            return
        self.time = max(
            round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000), 0
        )

    def follow(self, node: Node | None) -> None:
        """Notes are often written side by side, as results are, and that is no branch."""
        only_notes_since = node is not None and node.index >= self.last_said
        self.head = self.nodes[-1] if only_notes_since else node

    def follow_missing(self, parent: str) -> None:
        self.head = self.nodes[-1] if self.nodes else None
        where = "put after the message before it" if self.nodes else "taken for the start"
        self.problems.append(f"{self.place}: its parent {parent[:40]!r} is missing, so it is {where}")

    def begin(self, role: Role, format: str, form: str = "", keys: FrozenDict = EMPTY) -> Draft:
        node = self.add(role)
        self.last_said = node.index
        self.reply = node if role == "assistant" else None
        return node.draft

    def open_reply(self, format: str) -> Draft | None:
        return None if self.reply is None else self.reply.draft

    def add(self, role: Role) -> Node:
        name = self.name
        if name in self._ids:
            name = next(one for n in itertools.count(2) if (one := f"{name}.{n}") not in self._ids)
        self._ids.add(name)
        draft = super().begin(role, self.format)
        self.head = Node(draft, name, self.head, len(self.nodes), self.time)
        self.nodes.append(self.head)
        return self.head

    def begin_reply(self, spoken: str) -> Node:
        self.begin("assistant", self.format)
        self.nodes[-1].spoken = spoken
        return self.nodes[-1]

    def say(self, parts: Sequence[Part]) -> None:
        """Adds a message in the user's role. It is a note if the program wrote all of it."""
        if parts and all(type(part) is TextPart and part.synthetic for part in parts):
            self.note(parts)
        else:
            self.begin("user", self.format).parts += parts

    def note(self, parts: Sequence[Part], keys: FrozenDict = EMPTY, role: Role = "user") -> None:
        """Notes of one kind that follow each other make one message."""
        if not parts:
            return
        node = self.head
        joins = node is not None and node is self.nodes[-1] and node.is_note and node.keys is keys
        if node is None or not joins or node.draft.role != role:
            node = self.add(role)
            node.is_note, node.keys = True, keys
        hidden = True if keys is FOR_PEOPLE else None
        node.draft.parts += [
            replace(part, synthetic=True, ignored=hidden) if type(part) is TextPart else part
            for part in parts
        ]

    def keep(self, unknown: Json) -> None:
        """Keeps a record of an unknown kind, which may hold what was said. No model is sent it."""
        if (kind := str(unknown.get("type", unknown.get("role")))[:40]) not in self._unknown:
            self._unknown.add(kind)
            self.problems.append(
                f"{self.place}: records of the kind {kind!r} are not known; they are kept, and not sent"
            )
        self.note([TextPart(to_text(freeze(unknown)))], FOR_PEOPLE)

    def compact(self, auto: bool, tail: Node | None) -> Node:
        """Returns the summary, which counts once it has a part."""
        self.begin("user", self.format).parts.append(CompactionPart(auto, tail.id if tail else None))
        summary = self.begin_reply("")
        summary.is_summary, self.reply = True, None
        return summary

    def line(self) -> list[Node]:
        line, node = [], self.head
        while node is not None:
            line.append(node)
            node = node.previous
        return line[::-1]

    def keep_only_line(self) -> None:
        self.nodes = self.line()
        for index, node in enumerate(self.nodes):
            node.index = index
        self.last_said = len(self.nodes) - 1

    def contents(
        self,
        id: str,
        setup: Setup,
        title: str | None,
        directory: str,
        parent: str | None = None,
        children: Sequence[LogFile] = (),
    ) -> Contents:
        messages = [self._message(node) for node in self.nodes]
        previous = [node.previous.index if node.previous else -1 for node in self.nodes]
        line = [node.index for node in self.line()]
        in_force = [messages[index] for index in line]
        version, title = (self.time, self.count), title or title_from(in_force)
        tree = SavedTree(id, messages, previous, line, version, title, directory, parent, children)
        return Contents(in_force, setup, tree=tree, problems=self.problems)

    def _message(self, node: Node) -> Message:
        role, parts, ending = node.draft.role, tuple(node.draft.parts), node.ending
        said = ending.model, ending.stop, ending.context, ending.detail, ending.hour_writes
        origin, model, served_by, finish = _shared(self.format, role, node.spoken, node.keys, *said)
        if role != "assistant":
            return Message(Info(node.id, role, origin, time=Times(node.created), tokens=ending.tokens), parts)
        if node.error is not None or (node.is_summary and not parts):
            finish = ""
        elif finish == "stop" and ToolPart in map(type, parts):
            finish = "tool-calls"
        info = Info(
            node.id,
            role,
            origin,
            time=Times(node.created, node.created),
            model_id=model or None,
            provider_id=node.provider or served_by,
            tokens=ending.tokens,
            cost=ending.cost,
            finish=finish or None,
            error=node.error,
            summary=node.is_summary or None,
        )
        return Message(info, parts)


@functools.lru_cache(256)
def _shared(
    format: str, role: Role, spoken: str, keys: FrozenDict, model: str, stop: str, *notes: Any
) -> tuple[Origin, str, str | None, str]:
    """What most messages have in common: their origin, model, who served them, and their `finish`."""
    if role != "assistant":
        return Origin(format, "", Spelling("", keys)), "", None, ""
    provider = PROVIDERS.get(spoken, FOR_PLAIN_MESSAGES)
    issuer = issuer_of(provider.name, model or None)
    finish = (meaning_of_stop(provider, stop) or "stop") if stop else "stop"
    origin = Origin(format, issuer, Spelling(spoken, keys), ResponseNotes(stop or None, *notes))
    served_by = provider.models.served_by(issuer, model) if model else None
    return origin, model, served_by, "other" if finish == "failed" else finish


def title_from(messages: Iterable[Message]) -> str | None:
    """The user's first words, as the programs list a session that has no name."""
    for message in filter(is_from_user, messages):
        typed = [part.text for part in message.parts if type(part) is TextPart and not part.synthetic]
        if words := " ".join(typed)[:1000].split():
            return " ".join(words)[:_TITLE_LENGTH]
    return None
