"""A message: OpenCode's `info` and `parts`, and what Turnkeep remembers of its origin."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

from msgspec import field
from msgspec.structs import replace

from turnkeep._model.origin import NO_ORIGIN, Origin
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
from turnkeep._model.plain import plain_message
from turnkeep._model.usage import Spent, Usage, usage_of
from turnkeep._model.values import FrozenDict, freeze, thaw

Role: TypeAlias = Literal["user", "assistant", "system"]
"""Who wrote a message. There is no role for tools, because a result is stored inside its call."""

# Stop reasons after which the provider expects the reply back, to go on with it.
PAUSES = ("pause_turn", "compaction")

# The id of content that goes out with a request, and that no session holds.
EPHEMERAL = "ephemeral"

ABORTED: FrozenDict = freeze({"name": "MessageAbortedError", "data": {"message": "The reply was cut off."}})


def failure(cause: str) -> FrozenDict:
    """The `Info.error` of a reply on which the provider failed, under OpenCode's name for that."""
    error: FrozenDict = freeze({"name": "APIError", "data": {"message": cause}})
    return error


class Times(Value, frozen=True):
    """When a message began and ended, in milliseconds since 1970."""

    created: int | float
    """When the message was created. It is 0 for a message that has never been stored."""
    completed: int | float | None = None
    """When a reply ended, or None if it has not."""


NO_TIMES = Times(0)


class Info(Value, frozen=True):
    """The details of a message, under OpenCode's names. `Message` has the most useful ones as properties."""

    id: str
    """The same as `Message.id`."""
    role: Role
    """The same as `Message.role`."""
    origin: Origin = field(default=NO_ORIGIN, name="turnkeep")
    """Turnkeep's own notes on where the message came from."""
    session_id: str = field(default="", name="sessionID")
    """The id of the session that holds the message, or "" if none does."""
    time: Times = NO_TIMES
    """When the message began and ended."""
    parent_id: str | None = field(default=None, name="parentID")
    """For a reply, the id of the user message that began its turn."""
    model_id: str | None = field(default=None, name="modelID")
    """The same as `Message.model`."""
    provider_id: str | None = field(default=None, name="providerID")
    """For a reply, the provider that served it, such as "anthropic"."""
    tokens: Tokens | None = None
    """The token counts behind `Message.usage`, if the provider reported any."""
    cost: float | None = None
    """The cost in US dollars, if the host or the program that wrote the message reported it."""
    finish: str | None = None
    """Why a reply ended, for any provider: "stop", "tool-calls", "length", "content-filter" or "other"."""
    error: FrozenDict | None = None
    """For a reply that was cut, the error's `name`, and its `message` under the key `data`."""
    summary: bool | None = None
    """True if the message is a compaction's summary."""


class Place(Value, frozen=True):
    """Where a stored message stands in its session's tree, and the round counter as of then."""

    previous: int
    rounds: int = 0
    finished: bool = False
    # The numbers of the nearest user's message and the nearest summary before it, or 0 for none. With
    # them a reader leaps over what it does not need. Format version 1 has neither, and `user` is None.
    user: int | None = None
    summary: int = 0


class Message(Value, frozen=True, eq=False):
    """One message of a conversation, in the same form for every provider.

    A reply holds the results of its own tool calls. A message is immutable, and so is all the JSON in it.
    """

    info: Info
    """The message's times, and other details that are seldom needed."""
    parts: tuple[Part, ...]
    """The message's text, reasoning, files and tool calls, in order. See `Part`."""
    place: Place | None = field(default=None, name="turnkeep")
    """Turnkeep's own note of where a stored message stands in its session."""

    @property
    def id(self) -> str:
        """The message's id: the `message_id` that it was added with, or else one that the session chose."""
        return self.info.id

    @property
    def role(self) -> Role:
        """Who wrote the message: "user", "assistant" or "system"."""
        return self.info.role

    @property
    def text(self) -> str:
        """The message's text, without reasoning or tool output.

        Text parts are joined with newlines, except where a provider only split one passage, as it does to
        cite a source.
        """
        parts = passages(self) if len(self.parts) > 1 else self.parts
        return "\n".join([part.text for part in parts if type(part) is TextPart and not part.ignored])

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The tool calls that a reply made, whether or not they have results."""
        return [part.call for part in self.parts if type(part) is ToolPart]

    @property
    def model(self) -> str | None:
        """The model that wrote a reply, if that is known."""
        return self.info.model_id

    @property
    def stop_reason(self) -> str | None:
        """Why a reply ended, in the provider's own word. `Info.finish` is the same for all providers."""
        return self.info.origin.response.stop or self.info.finish

    @property
    def status(self) -> Literal["complete", "streaming", "cut"]:
        """Whether a reply is still "streaming", was "cut" off early, or is "complete".

        Messages other than replies are always complete.
        """
        if self.info.error is not None:
            return "cut"
        return "complete" if self.info.origin.recorder is None else "streaming"

    @property
    def error(self) -> str | None:
        """Why a reply was cut or refused, in the provider's words if it gave any. Otherwise it is None."""
        if (error := self.info.error) is not None:
            data = error.get("data")
            words = data.get("message") if isinstance(data, dict) else error.get("message")
            return str(words or error.get("name") or "The reply was cut off.")
        if self.info.finish != "content-filter":
            return None
        return f"The provider refused ({self.stop_reason}). {self.info.origin.response.detail}".rstrip()

    @property
    def usage(self) -> Usage:
        """The tokens that a reply spent. All the counts are 0 if the provider reported none."""
        return usage_of(spending(self))

    @property
    def metadata(self) -> dict[str, Any]:
        """A copy of your own notes on the message, from `metadata=` and `Session.annotate`."""
        notes: dict[str, Any] = thaw(self.info.origin.metadata or {})
        return notes

    def to_dict(self) -> dict[str, Any]:
        """Returns the message as plain JSON for a page or an API, without signatures or storage fields.

        The keys are "id", "role", "text", "parts", "tool_calls", "status", "summary", "model", "stop_reason",
        "error", "usage", "created" and "metadata". Each part has a "type", which decides its other keys:

        - A "text" part has "text" and "synthetic", and a "reasoning" part has "text".
        - A "file" part has "mime", "url" and "filename".
        - A "tool" part has the fields of a `ToolCall`, and "output", "error" and "files". It also has
          "model_input" if an approver changed the arguments.
        - A "result" part has "id", "name", "output", "error" and "files".
        - A "provider" part has "kind" and "text", and a "compaction" part has no other key.
        """
        return plain_message(self)

    def __eq__(self, other: object) -> bool:
        """Which session holds a message, and where, is no part of what it is."""
        if not isinstance(other, Message):
            return NotImplemented
        return self is other or (self.info.id == other.info.id and _homeless(self) == _homeless(other))

    # Struct's own `__ne__` would compare identities.
    __ne__ = object.__ne__

    def __hash__(self) -> int:
        return hash((self.info.id, self.info.role))

    def __repr__(self) -> str:
        return f"Message(id={self.id!r}, role={self.role!r}, parts={self.parts!r})"


def _homeless(message: Message) -> object:
    parts = [replace(part, session_id="") for part in message.parts]
    return replace(message.info, session_id=""), parts, message.extra


def passages(message: Message) -> list[Part]:
    """A message's parts, with each run of texts that continue one another joined into one plain text."""
    runs: list[list[Part]] = []
    for part in message.parts:
        if runs and reads_on(message, runs[-1][-1], part):
            runs[-1].append(part)
        else:
            runs.append([part])
    return [run[0] if len(run) == 1 else _as_one(run) for run in runs]


def _as_one(run: list[Part]) -> TextPart:
    texts = [part for part in run if type(part) is TextPart]
    return replace(texts[0], text="".join(part.text for part in texts), wire=None)


def reads_on(message: Message, before: Part, part: Part) -> bool:
    """Whether `part` continues the text `before` it. A provider may cut one passage into blocks."""
    if type(part) is not TextPart or type(before) is not TextPart or part.ignored or before.ignored:
        return False
    if part.wire is not None and (part.wire.item is not None or part.wire.form == "refusal"):
        return False
    return is_cited(part) or is_cited(before) or is_response(message)


def is_cited(part: TextPart) -> bool:
    return part.wire is not None and bool(part.wire.keys.get("citations"))


def is_response(message: Message) -> bool:
    """Whether it was taken from a provider's response or stream, and not from a history or by hand."""
    info = message.info
    origin = info.origin
    return bool(origin.response.stop or origin.recorder or (origin.issuer and (info.error or info.tokens)))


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
            info.tokens or NO_TOKENS,
            info.model_id,
            info.provider_id,
            info.cost,
            info.time.created,
            info.tokens is not None and not _ends_uncounted(info),
            info.origin.response.hour_writes,
        )
        for message in messages
        if (info := message.info).tokens is not None or info.model_id
    ]


def _ends_uncounted(info: Info) -> bool:
    """Whether a reply was cut before its last token count.

    Providers send that count with the stop reason or after it. A cost that the host reported covers it all.
    """
    return info.error is not None and not (info.origin.response.stop or info.finish or info.cost)


def with_info(message: Message, **changes: object) -> Message:
    return replace(message, info=replace(message.info, **changes))


def with_origin(message: Message, **changes: object) -> Message:
    return with_info(message, origin=replace(message.info.origin, **changes))


def with_request(message: Message, **changes: object) -> Message:
    return with_origin(message, request=replace(message.info.origin.request, **changes))


def with_binding(message: Message, **changes: object) -> Message:
    return with_origin(message, binding=replace(message.info.origin.binding, **changes))


def with_metadata(message: Message, values: FrozenDict | None) -> Message:
    """Merges values into a message's metadata. A value of None removes its key."""
    if not values:
        return message
    old = message.info.origin.metadata
    notes = FrozenDict(old or {}, **values)
    new = FrozenDict({key: value for key, value in notes.items() if value is not None}) or None
    return message if new == old else with_origin(message, metadata=new)


def as_cut(message: Message) -> Message:
    """Marks as cut a reply that was streaming, and that no one will finish."""
    return with_origin(with_info(message, error=ABORTED), recorder=None)


def with_part(message: Message, index: int, part: Part) -> Message:
    return replace(message, parts=(*message.parts[:index], part, *message.parts[index + 1 :]))


def is_from_user(message: Message) -> bool:
    """Whether a person wrote it, as opposed to a program speaking in the user's role."""
    # An "item" is a program's answer to one of the provider's own tools.
    if message.info.role != "user" or message.info.origin.spelling.form == "item":
        return False
    for part in message.parts:
        if type(part) is TextPart:
            if not part.synthetic:
                return True
        elif type(part) is FilePart or (type(part) is ProviderPart and part.kind != "cachePoint"):
            return True
    return not message.parts


def is_ephemeral(message: Message) -> bool:
    return message.info.id == EPHEMERAL and not message.info.session_id


def is_reply(message: Message) -> bool:
    return message.info.role == "assistant" and not message.info.summary


def is_whole_summary(message: Message) -> bool:
    """A summary that was cut off or failed does not change the view."""
    info = message.info
    return bool(info.summary and info.finish and info.error is None)


def compaction_of(message: Message) -> CompactionPart | None:
    return next((part for part in message.parts if type(part) is CompactionPart), None)


def count_round(rounds: int, finished: bool, message: Message) -> tuple[int, bool]:
    """The round counter and the finished flag once `message` has been added."""
    if is_reply(message):
        return rounds + 1, finished
    return (0, False) if is_from_user(message) else (rounds, finished)


def landmarks_after(number: int, message: Message, place: Place) -> tuple[int | None, int | None]:
    """The `Place.user` and `Place.summary` of the next message, each None if this one does not say."""
    info, summary = message.info, None if place.user is None else place.summary
    return number if info.role == "user" else place.user, number if info.summary else summary


def last_reply_text(newest_first: Iterable[Message]) -> str | None:
    return next((text for one in newest_first if is_reply(one) and (text := one.text)), None)
