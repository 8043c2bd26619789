"""A conversation as text for a terminal, printed so that it can go on growing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from turnkeep import (
    CompactionPart,
    FilePart,
    Message,
    Part,
    ProviderPart,
    ReasoningPart,
    ResultPart,
    TextPart,
    ToolPart,
)
from turnkeep._cli import terminal
from turnkeep._cli.terminal import Style
from turnkeep._model.arguments import counted
from turnkeep._model.calls import result_of
from turnkeep._model.parts import Result
from turnkeep._model.values import to_text

_BRIEF_LINES, _BRIEF_CHARACTERS = 12, 1500
_INDENT = "  "
_OPEN = {
    "pending": "not started",
    "awaiting_approval": "waiting for approval",
    "running": "started, no result yet",
}


class Piece(NamedTuple):
    """A run of lines. Its `kind` and its place among that kind identify it as the message changes."""

    kind: str
    text: str
    style: Style = ""


class Printer:
    """Each `update` prints what is new. All content is indented, so that none can pose as a heading."""

    def __init__(self, brief: bool) -> None:
        self._brief = brief
        self._messages: Sequence[Message] = ()
        self._printed: dict[str, dict[tuple[str, int], str]] = {}
        # The message and piece that the cursor stands at the end of.
        self._at: tuple[str, tuple[str, int] | None] | None = None
        self._line_open = False

    def update(self, messages: Sequence[Message]) -> None:
        if gone := {one.id for one in self._messages} - {one.id for one in messages}:
            self.end_line()
            terminal.say(f"\n({counted(len(gone), 'message')} taken back)", "yellow")
            self._printed = {name: pieces for name, pieces in self._printed.items() if name not in gone}
            self._at = None
        for message in changed(self._messages, messages):
            self.add(message)
        self._messages = messages

    def add(self, message: Message) -> None:
        if message.id not in self._printed:
            self._heading(message)
        printed, kinds = self._printed.setdefault(message.id, {}), Counter[str]()
        for kind, text, style in self._pieces(message):
            kinds[kind] += 1
            key = kind, kinds[kind]
            if text != (before := printed.get(key, "")):
                self._write(message, key, text.removeprefix(before), style, text.startswith(before))
                printed[key] = text
        if message.status != "streaming":
            self.end_line()

    def _write(self, message: Message, key: tuple[str, int], text: str, style: Style, grew: bool) -> None:
        if self._at is None or self._at[0] != message.id:
            self._heading(message, again=True)
        if self._at != (message.id, key) or not grew:
            self.end_line()
        lines = text.removesuffix("\n").replace("\n", f"\n{_INDENT}")
        terminal.say(_INDENT * (not self._line_open) + lines, style, end="\n" * text.endswith("\n"))
        self._at, self._line_open = (message.id, key), not text.endswith("\n")

    def end_line(self) -> None:
        if self._line_open:
            terminal.say()
        self._line_open = False

    def _heading(self, message: Message, again: bool = False) -> None:
        self.end_line()
        role, created = "summary" if message.info.summary else message.role, message.info.time.created
        when = terminal.local_time(datetime.fromtimestamp(created / 1000, UTC)) if 0 < created < 1e14 else ""
        facts = ["continued"] if again else [message.model, when]
        terminal.say(f"\n{role}", "green" if role == "user" else "cyan", end="")
        shown = [terminal.one_line(fact) for fact in (message.id, *facts) if fact and fact != role]
        terminal.say("".join(f"  {fact}" for fact in shown), "dim")
        self._at = message.id, None

    def _pieces(self, message: Message) -> Iterator[Piece]:
        for part in message.parts:
            yield from self._pieces_of(part)
        if message.error is not None:
            yield Piece("cut", f"[{message.error}]", "red")

    def _pieces_of(self, part: Part) -> Iterator[Piece]:
        if isinstance(part, TextPart):
            yield Piece("text", part.text, "dim" if part.synthetic or part.ignored else "")
        elif isinstance(part, ReasoningPart) and part.text:
            yield Piece("reasoning", f"[reasoning] {self._shortened(part.text)}", "dim")
        elif isinstance(part, FilePart):
            yield Piece("file", _file_label(part), "dim")
        elif isinstance(part, ProviderPart):
            yield Piece("block", f"[{part.kind}] {self._shortened(part.text)}".rstrip(), "dim")
        elif isinstance(part, CompactionPart):
            yield Piece("compaction", "[The model sees a summary in place of earlier messages.]", "yellow")
        elif isinstance(part, ResultPart):
            yield self._result("stray", f"{part.tool} {part.call_id}".strip(), part.result)
        elif isinstance(part, ToolPart):
            call, arguments = f"{part.tool} {part.call_id}", part.notes.arguments or to_text(part.state.input)
            yield Piece("call", f"-> {call} {self._shortened(arguments)}", "yellow")
            for interim in part.notes.interim:
                yield self._result(f"interim {call}", f"{call} (interim)", interim)
            if part.answered:
                yield self._result("result", call, result_of(part.state))
            else:
                yield Piece("result", f"<- {call} [{_OPEN[part.state.status]}]", "yellow")

    def _result(self, kind: str, call: str, result: Result) -> Piece:
        blocks = () if isinstance(result.content, str) else result.content
        lines = [
            self._shortened(result.text),
            *(_file_label(one) for one in blocks if isinstance(one, FilePart)),
        ]
        text = "\n".join(filter(None, lines)).rstrip().replace("\n", "\n   ") or "[no output]"
        if result.is_error:
            return Piece(kind, f"<- {call} [error] {text}", "red")
        return Piece(kind, f"<- {call} {text}", "dim")

    def _shortened(self, text: str) -> str:
        start = "\n".join(text[:_BRIEF_CHARACTERS].split("\n")[:_BRIEF_LINES])
        return f"{start} [... --full shows the rest]" if self._brief and text[len(start) :].strip() else text


def changed(before: Sequence[Message], now: Sequence[Message]) -> list[Message]:
    known = {message.id: message for message in before}
    return [message for message in now if known.get(message.id) != message]


def preview(messages: Sequence[Message]) -> str:
    """A few words that tell one run of messages from another."""
    return terminal.one_line(next((text for one in messages if (text := one.text.strip())), "")[:400], 60)


def _file_label(part: FilePart) -> str:
    return f"[file: {', '.join(filter(None, (part.filename, part.mime)))}]"
