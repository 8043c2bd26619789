"""The parts of a message, in OpenCode's shape. What Turnkeep adds sits under a `turnkeep` key."""

from typing import Any, ClassVar, Literal, TypeAlias, cast

from msgspec import Struct, field

from turnkeep._model.values import EMPTY, FrozenDict, thaw

ToolStatus: TypeAlias = Literal["pending", "awaiting_approval", "running", "completed", "error"]
"""How far a tool call has come.

- "pending": The call has certainly not been started. A new reply's calls begin here, and `Session.approve`
  returns a held call here.
- "awaiting_approval": The call is held until someone approves or denies it.
- "running": The call has been started, and may have had its effect. An unanswered call that comes from
  `read`, a fork or another session also counts as running, because nothing shows that it was not started.
- "completed": The call has its result.
- "error": The call failed, was denied or could not be run. A call cannot be run if its reply was cut off, or
  if its arguments are not a JSON object.
"""
ANSWERED = ("completed", "error")


class Value(Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """Frozen values cannot form cycles, so the garbage collector need not walk them."""

    extra: FrozenDict | None = field(default=None, name="$extra")
    """Stored keys that this version of Turnkeep does not know. They are kept as they are."""

    def __deepcopy__(self, memo: object) -> Any:
        return self


class Item(Value, frozen=True):
    """The keys of the Responses item that a part came as, or was the first text of.

    Nearly every part of that format has the first few, and fields load several times as fast as a dict.
    """

    id: str | None = None
    status: Literal["completed"] | None = None
    type: Literal["message"] | None = None
    phase: str | None = None
    others: FrozenDict | None = None

    @staticmethod
    def of(keys: dict[str, Any]) -> "Item":
        own: dict[str, Any] = {}
        others: dict[str, Any] = {}
        for key, value in keys.items():
            usual = type(value) is str and (key in ("id", "phase") or (key, value) in _USUAL_ITEM)
            (own if usual else others)[key] = value
        return Item(**own, others=FrozenDict(others) if others else None)

    @property
    def keys(self) -> dict[str, Any]:
        keys: dict[str, Any] = {}
        if self.type is not None:
            keys["type"] = self.type
        if self.id is not None:
            keys["id"] = self.id
        if self.status is not None:
            keys["status"] = self.status
        if self.phase is not None:
            keys["phase"] = self.phase
        return keys if self.others is None else keys | self.others


_USUAL_ITEM = (("status", "completed"), ("type", "message"))


class Wire(Value, frozen=True):
    """How a provider spelled a value, so that it can go back the same way."""

    format: str
    form: str = ""
    keys: FrozenDict = EMPTY
    item: Item | None = None


class Span(Value, frozen=True):
    """When a part or a tool's work began and ended, in milliseconds since 1970."""

    start: int | float | None = None
    """When it began, or None if that was not recorded."""
    end: int | float | None = None
    """When it ended, or None if it has not."""
    compacted: int | float | None = None
    """For a tool call, when `Session.prune` hid its output from the model."""


class CacheTokens(Struct, frozen=True, gc=False):
    """Prompt tokens that were read from a cache, and written to one."""

    read: int = 0
    write: int = 0


class Tokens(Struct, frozen=True, gc=False, omit_defaults=True):
    """A reply's token counts, which `Usage` gives in a more convenient form."""

    input: int
    output: int
    reasoning: int
    cache: CacheTokens
    total: int | None = None


NO_TOKENS = Tokens(0, 0, 0, CacheTokens())


def prompt_size(tokens: Tokens) -> int:
    """`input` leaves out what was read from a cache or written to one."""
    return tokens.input + tokens.cache.read + tokens.cache.write


class BasePart(Value, frozen=True, kw_only=True, tag_field="type"):
    id: str = ""
    """The part's id, which is unique in its session. It is "" until the part has been stored."""
    session_id: str = field(default="", name="sessionID")
    """The id of the session that holds the part, or "" if none does."""
    message_id: str = field(default="", name="messageID")
    """The id of the stored message that holds the part, or "" if it has not been stored."""


class TextPart(BasePart, frozen=True, tag="text"):
    """A piece of text in a message."""

    type: ClassVar[Literal["text"]] = "text"
    text: str
    """The text, exactly as it was given."""
    wire: Wire | None = field(default=None, name="turnkeep")
    """Turnkeep's own note of the form in which a provider wrote it."""
    synthetic: bool | None = None
    """True if a program wrote it in the user's place."""
    ignored: bool | None = None
    """True if it is for people only, and is never sent to a model."""
    time: Span | None = None
    """When it was written, if another program recorded that."""
    metadata: FrozenDict | None = None
    """Notes that another program kept on the text."""


class ReasoningPart(BasePart, frozen=True, tag="reasoning"):
    """A model's reasoning. It is sent back only to a model that accepts it."""

    type: ClassVar[Literal["reasoning"]] = "reasoning"
    text: str
    """The readable reasoning. It is empty if the provider gave it only in encrypted form."""
    wire: Wire | None = field(default=None, name="turnkeep")
    """Turnkeep's own note of the form in which a provider wrote it."""
    time: Span | None = None
    """When it was written, if another program recorded that."""
    metadata: FrozenDict | None = None
    """Claude's signature, under the name of the format that it came in."""


class FilePart(BasePart, frozen=True, tag="file"):
    """An image, a document, audio or video."""

    type: ClassVar[Literal["file"]] = "file"
    mime: str
    """The file's media type, such as "image/png"."""
    url: str
    """A data URL with the file's content, or its web address. It is "" if a provider holds the file."""
    filename: str | None = None
    """The file's name, if it was given one."""
    wire: Wire | None = field(default=None, name="turnkeep")
    """Turnkeep's own note of the form in which a provider wrote it."""


class ProviderPart(BasePart, frozen=True, tag="provider"):
    """A block that only its provider understands, such as a web search. It is kept whole."""

    type: ClassVar[Literal["provider"]] = "provider"
    kind: str
    """The provider's name for such a block."""
    wire: Wire = field(name="turnkeep")
    """The block itself, and its format."""
    text: str = ""
    """A readable version of the block, which is shown to people and to other providers."""


Content: TypeAlias = TextPart | FilePart | ProviderPart


class Result(Value, frozen=True):
    """What a tool returned."""

    content: str | tuple[Content, ...]
    """A string, or a tuple of parts if the result had content blocks or media."""
    is_error: bool = False
    """Whether the tool failed."""
    wire: Wire | None = None
    """Turnkeep's own note of the form in which a provider wrote it."""

    @property
    def text(self) -> str:
        """The result's text without its media. Each block begins a new line."""
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part.text for part in self.content if not isinstance(part, FilePart) and part.text)


def pieces_of(result: Result) -> tuple[Content, ...]:
    return (TextPart(result.content),) if isinstance(result.content, str) else result.content


def result_files(result: Result) -> list[FilePart]:
    return [piece for piece in pieces_of(result) if type(piece) is FilePart]


class ResultPart(BasePart, frozen=True, tag="result"):
    """A tool result that is stored apart from its call.

    This happens when the call is missing, already has a result, or is no longer in the model's view.
    """

    type: ClassVar[Literal["result"]] = "result"
    call_id: str = field(name="callID")
    """The id of the call that it was meant for."""
    result: Result
    """What the tool returned."""
    tool: str = ""
    """The tool's name, if the source gave it."""
    follows: bool = False
    """True if it follows an interim result of the same call."""


class ResultNotes(Value, frozen=True):
    """What a result has beyond its text and attachments."""

    wire: Wire | None = None
    # The blocks in order. None stands for the next attachment, and a sole text is left to `output`.
    layout: tuple[TextPart | ProviderPart | None, ...] | None = None
    # Its place among the results of its reply, in order of arrival.
    order: int = 0


class ToolState(Value, frozen=True):
    """How far a tool call has come, with its arguments and its result."""

    status: ToolStatus
    """The same as `ToolCall.status`."""
    input: FrozenDict
    """The model's arguments, even if an approver changed them. It is empty if they were not an object."""
    output: str | None = None
    """The text of the result, once the status is "completed"."""
    error: str | None = None
    """The text of the failure, once the status is "error"."""
    time: Span | None = None
    """When the tool was started, and when its result came."""
    attachments: tuple[FilePart, ...] | None = None
    """The images and other files in the result."""
    notes: ResultNotes | None = field(default=None, name="turnkeep")
    """Turnkeep's own notes on the result."""
    title: str | None = None
    """Another program's caption for the call."""
    metadata: FrozenDict | None = None
    """Notes that another program kept on the result."""


class CallNotes(Value, frozen=True):
    """What a call has beyond its name and arguments."""

    wire: Wire | None = None
    # The exact argument string, where it is not simply the compact JSON of the input.
    arguments: str | None = None
    malformed: bool = False
    approved: bool = False
    retries: int = 0
    interim: tuple[Result, ...] = ()
    # The final result came in a later message, where a ResultPart marks its place.
    deferred: bool = False
    # The id that its result was added under, so that a retry of that add can be told.
    result_id: str | None = None
    # Who approved or denied it, and the arguments that they put in place of the model's.
    decided_by: str | None = None
    input: FrozenDict | None = None


NO_NOTES = CallNotes()


class ToolPart(BasePart, frozen=True, tag="tool"):
    """A tool call together with its result, so that nothing can separate the two."""

    type: ClassVar[Literal["tool"]] = "tool"
    call_id: str = field(name="callID")
    """The id that the model gave the call."""
    tool: str
    """The tool's name."""
    state: ToolState
    """The call's status, arguments and result."""
    notes: CallNotes = field(default=NO_NOTES, name="turnkeep")
    """Turnkeep's own notes on the call."""
    metadata: FrozenDict | None = None
    """Notes that another program kept on the call."""

    @property
    def answered(self) -> bool:
        """Whether the call has a result, which may be an error."""
        return self.state.status in ANSWERED

    @property
    def call(self) -> "ToolCall":
        """The call as a `ToolCall`, with a copy of its arguments that you may change."""
        state, notes = self.state, self.notes
        arguments = thaw(state.input if notes.input is None else notes.input)
        return ToolCall(self.call_id, self.tool, arguments, state.status, notes.approved, notes.decided_by)


class StepFinishPart(BasePart, frozen=True, tag="step-finish"):
    """The end of one model call, as `MessageStore` and OpenCode mark it."""

    type: ClassVar[Literal["step-finish"]] = "step-finish"
    reason: str
    """Why the model call ended, such as "stop" or "tool-calls"."""
    tokens: FrozenDict = EMPTY
    """The model call's token counts. They are already included in those of the message."""
    cost: float | None = None
    """The cost in US dollars, if it was recorded."""


class CompactionNotes(Value, frozen=True):
    """What a compaction has beyond its summary."""

    # The user's words that the kept tail is still answering.
    request: str


class CompactionPart(BasePart, frozen=True, tag="compaction"):
    """The marker of a compaction. The message after it is the summary."""

    type: ClassVar[Literal["compaction"]] = "compaction"
    auto: bool
    """Whether OpenCode made the compaction automatically."""
    tail_start_id: str | None = None
    """The id of the first earlier message that the model still sees, or None if it sees none of them."""
    notes: CompactionNotes | None = field(default=None, name="turnkeep")
    """Turnkeep's own notes on the compaction."""


# With `str` here, a checker could not rule out an UnknownPart after `part.type == "text"`.
_OtherType: TypeAlias = Literal["step-start", "snapshot", "patch", "agent", "retry", "subtask"]


class UnknownPart(BasePart, frozen=True, tag="$unknown"):
    """A stored part of a type that Turnkeep does not use. It is kept, with its keys in `extra`."""

    kind: str
    """The type that it was stored with."""

    @property
    def type(self) -> _OtherType:
        """The same as `kind`. Its annotation lists only OpenCode's types, so test `kind` for any other."""
        return cast(_OtherType, self.kind)


Part: TypeAlias = (
    TextPart
    | ReasoningPart
    | FilePart
    | ToolPart
    | ProviderPart
    | ResultPart
    | StepFinishPart
    | CompactionPart
    | UnknownPart
)
"""Any part of a message.

Test `part.type` to tell them apart, which also narrows the type for a type checker. Every part has the fields
below.
"""


class ToolCall(Struct, frozen=True):
    """A model's request to run a tool.

    In a loop of your own, claim it with `Session.start_tool`, run the tool with `call.input`, and store the
    output with `Session.add_tool_result`.
    """

    id: str
    """The id that the model gave the call."""
    name: str
    """The tool's name."""
    input: dict[str, Any]
    """Your own copy of the arguments: the model's, or those that an approver put in their place."""
    status: ToolStatus = "pending"
    """How far the call has come. A "pending" call has not been started, and a "running" one may have run."""
    approved: bool = False
    """Whether `Session.approve` has let the call go ahead."""
    decided_by: str | None = None
    """Who approved or denied the call, if that was given as `by=`."""

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields as plain JSON."""
        fields: dict[str, Any] = thaw(self)
        return fields
