"""A message: OpenCode's `info` and `parts`, and what Turnkeep remembers of its origin."""

from typing import Literal, TypeAlias

from msgspec import field
from msgspec.structs import replace

from turnkeep._model.parts import (
    NO_TOKENS,
    CompactionPart,
    FilePart,
    Part,
    ProviderPart,
    TextPart,
    Tokens,
    ToolCall,
    ToolPart,
    Value,
)
from turnkeep._model.usage import Spent, Usage
from turnkeep._model.values import EMPTY, FrozenDict, freeze

Role: TypeAlias = Literal["user", "assistant", "system"]

ABORTED: FrozenDict = freeze({"name": "MessageAbortedError", "data": {"message": "The reply was cut off."}})


class Flaw(Value, frozen=True):
    """A fault of the source that reading had to settle. Each request reports it as a repair."""

    kind: str
    detail: str = ""


class Recorder(Value, frozen=True):
    """The process that is streaming a reply, and when it last gave a sign of life."""

    host: str
    pid: int
    beat: int


class Origin(Value, frozen=True):
    """Where a message came from and, for a reply, what it answered."""

    format: str = ""
    issuer: str = ""
    form: str = ""
    keys: FrozenDict = EMPTY
    flaws: tuple[Flaw, ...] = ()
    stop: str | None = None
    # The last message that the reply saw, those that arrived meanwhile, and whether it saw a filler turn.
    saw: str | None = None
    unseen: tuple[str, ...] = ()
    filler: bool = False
    # Digests of what its reasoning is bound to: the system prompt and tools, and the turns before it.
    head: str = ""
    prefix: str = ""
    # Earlier replies whose reasoning its request left out. They stay out for as long as it stands.
    left_out: tuple[str, ...] = ()
    # Our estimate for its request's setup and messages, and the provider's count where the usage has none.
    estimate: tuple[int, int] | None = None
    context: int = 0
    # A provider refused its opaque data.
    set_aside: bool = False
    recorder: Recorder | None = None
    # What an integration needs to hand the message back exactly as it came, under the integration's name.
    integrations: FrozenDict | None = None


NO_ORIGIN = Origin()


class Times(Value, frozen=True):
    created: int | float
    completed: int | float | None = None


NO_TIMES = Times(0)


class Info(Value, frozen=True):
    id: str
    role: Role
    origin: Origin = field(default=NO_ORIGIN, name="turnkeep")
    session_id: str = field(default="", name="sessionID")
    time: Times = NO_TIMES
    parent_id: str | None = field(default=None, name="parentID")
    model_id: str | None = field(default=None, name="modelID")
    provider_id: str | None = field(default=None, name="providerID")
    tokens: Tokens | None = None
    cost: float | None = None
    finish: str | None = None
    error: FrozenDict | None = None
    # True on a compaction's summary. On OpenCode's user messages it is an unrelated object.
    summary: bool | None = None


class Place(Value, frozen=True):
    """Where a stored message stands in its session's tree, and the round counter as of then."""

    previous: int
    rounds: int = 0
    finished: bool = False


class Message(Value, frozen=True, eq=False):
    """One turn of a conversation. A reply holds the results of its tool calls."""

    info: Info
    parts: tuple[Part, ...]
    place: Place | None = field(default=None, name="turnkeep")

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def role(self) -> Role:
        return self.info.role

    @property
    def text(self) -> str:
        """Its text parts, one to a line."""
        return "\n".join([part.text for part in self.parts if type(part) is TextPart and not part.ignored])

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [part.call for part in self.parts if type(part) is ToolPart]

    @property
    def model(self) -> str | None:
        return self.info.model_id

    @property
    def stop_reason(self) -> str | None:
        """Why the reply ended, in the provider's own word. `info.finish` has it in OpenCode's."""
        return self.info.origin.stop or self.info.finish

    @property
    def status(self) -> Literal["complete", "streaming", "cut"]:
        if self.info.error is not None:
            return "cut"
        return "complete" if self.info.origin.recorder is None else "streaming"

    @property
    def usage(self) -> Usage:
        return Usage._of(spending(self))

    def __eq__(self, other: object) -> bool:
        """Which session holds a message, and where, is no part of what it is."""
        if not isinstance(other, Message):
            return NotImplemented
        return self is other or (self.info.id == other.info.id and _homeless(self) == _homeless(other))

    # Struct's own would go by identity.
    __ne__ = object.__ne__

    def __hash__(self) -> int:
        return hash((self.info.id, self.info.role))

    def __repr__(self) -> str:
        return f"Message(id={self.id!r}, role={self.role!r}, parts={self.parts!r})"


def _homeless(message: Message) -> object:
    parts = [replace(part, session_id="") for part in message.parts]
    return replace(message.info, session_id=""), parts, message.extra


def content_of(message: Message) -> object:
    """What a message says, without the ids and times that a store gives it."""
    parts = []
    for part in message.parts:
        part = replace(part, id="", session_id="", message_id="")
        if type(part) is ToolPart:
            part = replace(part, state=replace(part.state, time=None))
        parts.append(part)
    return message.info.role, parts, message.status


def spending(*messages: Message) -> list[Spent]:
    return [
        Spent(
            info.tokens or NO_TOKENS, info.model_id, info.provider_id, info.cost, info.time.created, counted
        )
        for message in messages
        if (counted := (info := message.info).tokens is not None) or info.model_id
    ]


def with_info(message: Message, **changes: object) -> Message:
    return replace(message, info=replace(message.info, **changes))


def with_origin(message: Message, **changes: object) -> Message:
    return with_info(message, origin=replace(message.info.origin, **changes))


def with_part(message: Message, index: int, part: Part) -> Message:
    return replace(message, parts=(*message.parts[:index], part, *message.parts[index + 1 :]))


def is_from_user(message: Message) -> bool:
    """Whether a person wrote it, as opposed to a program speaking in the user's role."""
    # An "item" is a program's answer to one of the provider's own tools.
    if message.info.role != "user" or message.info.origin.form == "item":
        return False
    for part in message.parts:
        if type(part) is TextPart:
            if not part.synthetic:
                return True
        elif type(part) is FilePart or (type(part) is ProviderPart and part.kind != "cachePoint"):
            return True
    return not message.parts


def is_reply(message: Message) -> bool:
    return message.info.role == "assistant" and not message.info.summary


def compaction_of(message: Message) -> CompactionPart | None:
    return next((part for part in message.parts if type(part) is CompactionPart), None)


def count_round(rounds: int, finished: bool, message: Message) -> tuple[int, bool]:
    """The round counter and the finished flag once `message` has been added."""
    if is_reply(message):
        return rounds + 1, finished
    return (0, False) if is_from_user(message) else (rounds, finished)
