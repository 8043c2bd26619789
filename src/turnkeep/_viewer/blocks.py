"""What a transcript is made of. The page and the Markdown export draw the same few blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

Tone: TypeAlias = Literal["plain", "good", "waiting", "bad", "change", "miss", "repair"]
Side: TypeAlias = Literal["record", "model"]


@dataclass(frozen=True, slots=True)
class Prose:
    """Markdown that a model wrote."""

    shape: ClassVar = "prose"
    text: str


@dataclass(frozen=True, slots=True)
class Typed:
    """What a person wrote, in which no character is markup."""

    shape: ClassVar = "typed"
    text: str


@dataclass(frozen=True, slots=True)
class Code:
    """Text to show exactly as it is."""

    shape: ClassVar = "code"
    # The language of text that is known to be valid JSON, which whatever draws it lays out for reading.
    JSON: ClassVar = "valid json"
    text: str
    language: str = ""
    label: str = ""


@dataclass(frozen=True, slots=True)
class CutOutput:
    """A result of which the model gets the head and the tail, with the note between them."""

    shape: ClassVar = "cut"
    head: str
    middle: str
    tail: str
    note: str
    label: str


@dataclass(frozen=True, slots=True)
class Fields:
    shape: ClassVar = "fields"
    pairs: list[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Notice:
    """A remark of ours on what happened."""

    shape: ClassVar = "notice"
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file or a cited source. `url` is a web address for a link, and otherwise a data URL of our making."""

    shape: ClassVar = "attachment"
    name: str
    detail: str
    use: Literal["image", "download", "link", "none"] = "none"
    url: str = ""


@dataclass(frozen=True, slots=True)
class Fold:
    """One line that opens to show more."""

    shape: ClassVar = "fold"
    kind: Literal["tool", "reasoning", "other"]
    label: str
    gist: str
    blocks: list["Block"]
    state: str = ""
    tone: Tone = "plain"
    duration: str = ""


@dataclass(frozen=True, slots=True)
class Only:
    """What the record has and the model is not sent, or the reverse."""

    shape: ClassVar = "only"
    side: Side
    blocks: list["Block"]


Drawn: TypeAlias = Prose | Typed | Code | CutOutput | Fields | Notice | Attachment | Fold
Block: TypeAlias = Drawn | Only


def only(side: Side, blocks: Iterable[Block]) -> list[Block]:
    return [Only(side, held)] if (held := list(blocks)) else []


def all_in(blocks: Iterable[Block]) -> Iterator[Block]:
    """With those inside them, in the order in which they are drawn."""
    for block in blocks:
        yield block
        if isinstance(block, Fold | Only):
            yield from all_in(block.blocks)
