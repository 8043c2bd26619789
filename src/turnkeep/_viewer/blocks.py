"""What a transcript is made of. The page and the Markdown export draw the same few blocks."""

from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

Tone: TypeAlias = Literal["plain", "good", "waiting", "bad"]


@dataclass(frozen=True, slots=True)
class Prose:
    """Markdown that a person or a model wrote."""

    shape: ClassVar = "prose"
    text: str


@dataclass(frozen=True, slots=True)
class Code:
    """Text to show exactly as it is."""

    shape: ClassVar = "code"
    text: str
    language: str = ""
    label: str = ""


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


Block: TypeAlias = Prose | Code | Fields | Notice | Attachment | Fold
