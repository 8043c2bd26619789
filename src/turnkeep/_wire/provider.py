"""All that a provider's package supplies. docs/contributing.md walks through it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from turnkeep._model.messages import Message
from turnkeep._model.parts import Content, Result, ToolPart
from turnkeep._model.values import EMPTY
from turnkeep._wire.accumulator import Accumulator
from turnkeep._wire.body import Body
from turnkeep._wire.client import Sdk
from turnkeep._wire.ending import Ending, StopReasons
from turnkeep._wire.error_wordings import ErrorWordings
from turnkeep._wire.families.hosts import HOSTS
from turnkeep._wire.fields import Json, at
from turnkeep._wire.quirks import Settings
from turnkeep._wire.reader import Reader
from turnkeep._wire.signs import Signs
from turnkeep._wire.tools import ToolShapes
from turnkeep._wire.writer import Writer

# In `Models.adjusted`: a model of no known family.
UNKNOWN_FAMILY = ""


class Reading(NamedTuple):
    """How the format's JSON becomes messages and parts."""

    item: Callable[[Reader, Json], None]
    content: Callable[[Json], Content]
    # Its last argument says whether the response was an SDK's object, which leaves out what is null.
    response: Callable[[Reader, Json, bool], Ending]
    # Needed only if a system prompt is not simply the content of an entry with the role "system".
    prompt: Callable[[Reader, object], None] | None = None
    # For a call or a tool's output in a shape that is neither a block nor an entry. None if it is not one.
    call: Callable[[Json], ToolPart | None] = lambda call: None
    output: Callable[[Json], Result | None] = lambda output: None


class Models(NamedTuple):
    """Which quirks hold in this format, beyond those of a model's family."""

    vendor: str
    # The quirks when no model is named: those of the vendor's own models, less what only some of them take.
    default: Settings
    # What goes on top of a family's settings, by the family's name.
    adjusted: Mapping[str, Settings] = EMPTY
    # The hosts that a model's name gives away, by patterns for its start.
    hosts: Mapping[str, str] = EMPTY
    # The vendor serves other makers' models, and bills for them itself.
    resells: bool = False
    # What holds for every model, and the kinds of file that the vendor reads out to any of them itself.
    fixed: Settings = EMPTY
    reads: tuple[str, ...] = ()

    def served_by(self, issuer: str, model: str, host: str = "") -> str:
        """A reply's `provider_id`. It is the vendor's if the model is unknown, and so is its own issuer."""
        if host in HOSTS and not self.resells:
            return host
        return self.vendor if self.resells or issuer in ("", model.lower()) else issuer


@dataclass(frozen=True, eq=False, kw_only=True)
class Provider:
    name: str
    title: str
    models: Models
    signs: Signs
    body: Body
    read: Reading
    writer: type[Writer]
    stream: type[Accumulator]
    tools: ToolShapes
    stops: StopReasons
    errors: ErrorWordings
    sdk: Sdk | None = None

    def read_prompt(self, prompt: object) -> tuple[Message, ...]:
        """A system prompt in the format's own spelling."""
        if not prompt:
            return ()
        reader = Reader()
        reader.place = "system"
        with at("the system prompt"):
            if self.read.prompt is None:
                self.read.item(reader, {"role": "system", "content": prompt})
            else:
                self.read.prompt(reader, prompt)
        return tuple(reader.messages())
