"""What Turnkeep remembers of a message besides its content, grouped by where each fact comes from."""

from typing import Any

from turnkeep._model.parts import ReasoningPart, TextPart, Value
from turnkeep._model.values import EMPTY, FrozenDict, thaw


class Flaw(Value, frozen=True):
    """A fault of the source that reading had to settle. Each request reports it as a repair."""

    kind: str
    detail: str = ""


class Spelling(Value, frozen=True):
    """How the source wrote a message, so that it can go back the same way."""

    form: str = ""
    keys: FrozenDict = EMPTY
    flaws: tuple[Flaw, ...] = ()


class Source(Value, frozen=True):
    """A page or a document that a reply cites. Either field may be empty, and the URL is not checked."""

    url: str = ""
    title: str = ""


class ResponseNotes(Value, frozen=True):
    """What a provider said of its reply."""

    # The stop reason, in the provider's own word.
    stop: str | None = None
    # The size of the prompt, where the usage covers more than one pass over it.
    context: int = 0
    # What the provider said when it refused.
    detail: str = ""
    # How many of the tokens written to a cache are kept for an hour.
    hour_writes: int = 0
    # The text that a run's listeners were given, in the rare case that the finished reply differs from it.
    streamed: tuple[TextPart | ReasoningPart, ...] = ()
    # What it cited beside its content.
    sources: tuple[Source, ...] = ()


class RequestNotes(Value, frozen=True):
    """What a reply answered."""

    # The last message that the reply saw, those that arrived meanwhile, and whether it saw a filler turn.
    saw: str | None = None
    unseen: tuple[str, ...] = ()
    filler: bool = False
    # Earlier replies whose reasoning its request left out. They stay out for as long as it stands.
    left_out: tuple[str, ...] = ()
    # Our estimate of the tokens in its request's setup, and in its messages.
    estimate: tuple[int, int] | None = None
    # Digests of its request's system prompt and tools, "" if it had none, and the first message in its view.
    system_digest: str = ""
    tools_digest: str = ""
    view_start: str | None = None
    # If a budget left something out: that budget, and how many of the branch's messages were not sent.
    budget: tuple[int, int] | None = None
    # The session's limit on results and its count of redactions then, and a digest of any ephemeral content.
    result_limit: int | None = None
    redactions: int = 0
    unstored_digest: str = ""


class Binding(Value, frozen=True):
    """Digests of what signed reasoning is bound to: the system prompt and tools, and the turns before it."""

    head: str = ""
    prefix: str = ""


class Recorder(Value, frozen=True):
    """The process that is streaming a reply, and when it last gave a sign of life."""

    host: str
    pid: int
    beat: int


NO_SPELLING, NO_RESPONSE, NO_REQUEST, UNBOUND = Spelling(), ResponseNotes(), RequestNotes(), Binding()


class Origin(Value, frozen=True):
    """Where a message came from. Its opaque data returns only in its `format`, and to its `issuer`."""

    format: str = ""
    issuer: str = ""
    spelling: Spelling = NO_SPELLING
    response: ResponseNotes = NO_RESPONSE
    request: RequestNotes = NO_REQUEST
    binding: Binding = UNBOUND
    # A provider refused its opaque data.
    set_aside: bool = False
    recorder: Recorder | None = None
    # What an integration or a format needs to hand the message back as it came, under its own name.
    integrations: FrozenDict | None = None
    # The message's files that a provider refused: each one's digest, then the format and the model.
    refused_files: tuple[str, ...] = ()
    # The application's own notes.
    metadata: FrozenDict | None = None


NO_ORIGIN = Origin()

# The stored format has the keys of all these groups side by side, in one object.
_GROUPS: dict[str, type[Value]] = {
    "spelling": Spelling,
    "response": ResponseNotes,
    "request": RequestNotes,
    "binding": Binding,
}
_GROUP_OF = {key: name for name, kind in _GROUPS.items() for key in kind.__struct_fields__ if key != "extra"}


def flattened(origin: Origin) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in thaw(origin).items():
        if key in _GROUPS:
            flat |= value
        else:
            flat[key] = value
    return flat


def grouped(flat: dict[str, Any]) -> dict[str, Any]:
    """The reverse of `flattened`, short of checking the values."""
    groups: dict[str, Any] = {}
    for key, value in flat.items():
        if (name := _GROUP_OF.get(key)) is None:
            groups[key] = value
        elif type(group := groups.get(name)) is dict:
            group[key] = value
        else:
            groups[name] = {key: value}
    return groups
