"""What every stream accumulator shares."""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

from turnkeep._wire.fields import Json, parsed_or


class Growth(NamedTuple):
    """New text for a reply. Pieces with the same `slot` belong to one part."""

    slot: str
    kind: Literal["text", "reasoning"]
    text: str


class Accumulator(ABC):
    """Builds the provider's whole response from its events, in time linear in their size."""

    def __init__(self) -> None:
        self.growth: list[Growth] = []
        self._halves: dict[str, str] = {}
        self.model = ""
        self.finished = False
        # The cause, once an event has said that the provider failed.
        self.error = ""

    @abstractmethod
    def feed(self, event: Json) -> None: ...

    @abstractmethod
    def response(self) -> Json:
        """The response so far, as the provider would have sent it whole."""

    def grow(self, slot: object, kind: Literal["text", "reasoning"], text: str) -> None:
        # Half of a surrogate pair waits for the other, as the store will count the two as one character.
        if kind in self._halves:
            text = rejoin([self._halves.pop(kind), text])
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self._halves[kind] = text[:-1], text[-1]
        if text:
            self.growth.append(Growth(f"{kind} {slot}", kind, text))


class Pieces:
    """A JSON object whose string fields arrive in pieces."""

    def __init__(self, start: Json) -> None:
        self.fields = dict(start)
        self._pieces: dict[str, list[str]] = {}

    def append(self, key: str, text: str) -> None:
        if key not in self._pieces:
            start = self.fields.get(key)
            self._pieces[key] = [start] if isinstance(start, str) else []
        self._pieces[key].append(text)

    def of(self, key: str) -> list[str]:
        return self._pieces.get(key, [])

    def whole(self) -> Json:
        return self.fields | {key: rejoin(pieces) for key, pieces in self._pieces.items()}


def arguments_of(pieces: list[str]) -> str:
    """A call's arguments, from their fragments. If no reading makes them whole, they stay broken."""
    said = [piece for piece in pieces if piece]
    if len(said) < 2 or is_whole_object(text := rejoin(said)):
        return rejoin(said)
    # A gateway may put `{}` before or after the real ones.
    start, end = said[0].strip() == "{}", len(said) - (said[-1].strip() == "{}")
    if is_whole_object(inner := rejoin(said[start:end] or ["{}"])):
        return inner
    # It may also send them once more at the end, or send all that it has so far each time.
    *earlier, last = said[start:]
    repeats = rejoin(earlier) == last or all(map(last.startswith, earlier))
    return last if repeats and is_whole_object(last) else text


def has_arguments(pieces: list[str]) -> bool:
    """Whether these add up to whole arguments that are more than a placeholder."""
    last = next((piece.rstrip() for piece in reversed(pieces) if piece.strip()), "")
    return last.endswith("}") and is_whole_object(text := arguments_of(pieces)) and not is_placeholder(text)


def is_placeholder(arguments: object) -> bool:
    """Whether arguments are blank or `{}`. A tool that takes none is also called that way."""
    return "".join(arguments.split()) in ("", "{}") if isinstance(arguments, str) else not arguments


class Announced(NamedTuple):
    """What the start of a call's block says."""

    place: str
    id: str
    name: str

    def goes_on_with(self, later: "Announced", closed: bool, pieces: list[str]) -> bool:
        """Whether `later` is this call again. A gateway may announce one twice, or before each fragment."""
        in_place = later.place == self.place and not closed
        is_same = later.name == self.name and (in_place or later.id == self.id != "")
        return not later.name or (is_same and not has_arguments(pieces))


def is_whole_object(text: str) -> bool:
    return text.rstrip().endswith("}") and isinstance(parsed_or(text, None), dict)


def rejoin(pieces: list[str]) -> str:
    """Joins pieces of text, and with them a surrogate pair that fell across two."""
    text = "".join(pieces)
    return (
        text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    )
