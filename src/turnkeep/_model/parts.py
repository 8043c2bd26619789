"""The parts of a message, in OpenCode's shape. What Turnkeep adds sits under a `turnkeep` key."""

from typing import Any, ClassVar, Literal, TypeAlias, cast

from msgspec import Struct, field

from turnkeep._model.values import EMPTY, FrozenDict, thaw

ToolStatus: TypeAlias = Literal["pending", "awaiting_approval", "running", "completed", "error"]
ANSWERED = ("completed", "error")


class Value(Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """Frozen values cannot form cycles, so the garbage collector need not walk them."""

    extra: FrozenDict | None = field(default=None, name="$extra")
    """Stored keys that this version does not know, carried through."""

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
    """None if it was not recorded."""
    end: int | float | None = None
    """None until it has ended."""
    compacted: int | float | None = None
    """Of a tool call: when `prune` cleared its output from the model's view."""


class CacheTokens(Struct, frozen=True, gc=False):
    """Prompt tokens that were read from a cache, and written to one."""

    read: int = 0
    write: int = 0


class Tokens(Struct, frozen=True, gc=False, omit_defaults=True):
    """Disjoint counts: input leaves out the cache, and output leaves out reasoning."""

    input: int
    output: int
    reasoning: int
    cache: CacheTokens
    total: int | None = None


NO_TOKENS = Tokens(0, 0, 0, CacheTokens())


class BasePart(Value, frozen=True, kw_only=True, tag_field="type"):
    id: str = ""
    """Unique in its session. It is "" until a store has held the part."""
    session_id: str = field(default="", name="sessionID")
    """The session that holds it, or ""."""
    message_id: str = field(default="", name="messageID")
    """The stored message that holds it, or ""."""


class TextPart(BasePart, frozen=True, tag="text"):
    """Text that someone wrote."""

    type: ClassVar[Literal["text"]] = "text"
    text: str
    """The text, exactly as it was given."""
    wire: Wire | None = field(default=None, name="turnkeep")
    """Turnkeep's own note of how a provider spelled it."""
    synthetic: bool | None = None
    """True if a program wrote it in the user's place."""
    ignored: bool | None = None
    """True if it is for people only, and is never sent to a model."""
    time: Span | None = None
    """When it was written, if another program recorded that."""
    metadata: FrozenDict | None = None
    """What another program noted on it."""


class ReasoningPart(BasePart, frozen=True, tag="reasoning"):
    """A model's reasoning. It goes back only to a model that can take it."""

    type: ClassVar[Literal["reasoning"]] = "reasoning"
    text: str
    """What can be read of it, which may be nothing."""
    wire: Wire | None = field(default=None, name="turnkeep")
    """Turnkeep's own note of how a provider spelled it."""
    time: Span | None = None
    """When it was written, if another program recorded that."""
    metadata: FrozenDict | None = None
    """Claude's signature, under the name of the format that it came in."""


class FilePart(BasePart, frozen=True, tag="file"):
    """An image, a document, audio or video."""

    type: ClassVar[Literal["file"]] = "file"
    mime: str
    """Its media type, such as "image/png"."""
    url: str
    """A data URL with its content, its address, or "" for a file that a provider holds by id."""
    filename: str | None = None
    """Its name, if it was given one."""
    wire: Wire | None = field(default=None, name="turnkeep")
    """Turnkeep's own note of how a provider spelled it."""


class ProviderPart(BasePart, frozen=True, tag="provider"):
    """A block that only its provider understands, such as a web search. It is kept whole."""

    type: ClassVar[Literal["provider"]] = "provider"
    kind: str
    """The provider's name for such a block."""
    wire: Wire = field(name="turnkeep")
    """The block itself, and its format."""
    text: str = ""
    """What people and other providers can read of it."""


Content: TypeAlias = TextPart | FilePart | ProviderPart


class Result(Value, frozen=True):
    """What a tool returned."""

    content: str | tuple[Content, ...]
    """A string, or parts if it had blocks or media."""
    is_error: bool = False
    """Whether the tool failed."""
    wire: Wire | None = None
    """Turnkeep's own note of how a provider spelled it."""

    @property
    def text(self) -> str:
        """Its text without its media, one block to a line."""
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part.text for part in self.content if not isinstance(part, FilePart) and part.text)


class ResultPart(BasePart, frozen=True, tag="result"):
    """A result that stands apart from its call, as that is missing, answered or out of the model's view."""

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
    """As `ToolCall.status`."""
    input: FrozenDict
    """The model's arguments, even if an approver changed them. They are empty if they were no JSON object."""
    output: str | None = None
    """The text of the result, once the status is "completed"."""
    error: str | None = None
    """The text of the failure, once the status is "error"."""
    time: Span | None = None
    """When the tool was started, and when its result came."""
    attachments: tuple[FilePart, ...] | None = None
    """The media in the result."""
    notes: ResultNotes | None = field(default=None, name="turnkeep")
    """Turnkeep's own notes on the result."""
    title: str | None = None
    """Another program's caption for the call."""
    metadata: FrozenDict | None = None
    """What another program noted on the result."""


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
    """Its status, arguments and result."""
    notes: CallNotes = field(default=NO_NOTES, name="turnkeep")
    """Turnkeep's own notes on the call."""
    metadata: FrozenDict | None = None
    """What another program noted on the call."""

    @property
    def answered(self) -> bool:
        """Whether it has its result, be that an error."""
        return self.state.status in ANSWERED

    @property
    def call(self) -> "ToolCall":
        """The call, with a copy of its arguments that you may change."""
        state, notes = self.state, self.notes
        arguments = thaw(state.input if notes.input is None else notes.input)
        return ToolCall(self.call_id, self.tool, arguments, state.status, notes.approved, notes.decided_by)


class StepFinishPart(BasePart, frozen=True, tag="step-finish"):
    """The end of one model call, as `MessageStore` and OpenCode mark it."""

    type: ClassVar[Literal["step-finish"]] = "step-finish"
    reason: str
    """Why the call ended, such as "stop" or "tool-calls"."""
    tokens: FrozenDict = EMPTY
    """Its token counts. They repeat those of its message."""
    cost: float | None = None
    """US dollars, if they were recorded."""


class CompactionNotes(Value, frozen=True):
    """What a compaction has beyond its summary."""

    # The user's words that the kept tail is still answering.
    request: str


class CompactionPart(BasePart, frozen=True, tag="compaction"):
    """Marks a compaction. The next message is its summary."""

    type: ClassVar[Literal["compaction"]] = "compaction"
    auto: bool
    """Whether OpenCode compacted of its own accord."""
    tail_start_id: str | None = None
    """The first of the earlier messages that the model still sees, if there are any."""
    notes: CompactionNotes | None = field(default=None, name="turnkeep")
    """Turnkeep's own notes on the compaction."""


# With `str` here, a checker could not rule out an UnknownPart after `part.type == "text"`.
_OtherType: TypeAlias = Literal["step-start", "snapshot", "patch", "agent", "retry", "subtask"]


class UnknownPart(BasePart, frozen=True, tag="$unknown"):
    """A stored part of a type that Turnkeep has no use for, carried through. Its keys are in `extra`."""

    kind: str
    """The type that it was stored with."""

    @property
    def type(self) -> _OtherType:
        """The same as `kind`. The annotation lists OpenCode's types, so compare `kind` with any other."""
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


class ToolCall(Struct, frozen=True):
    """A call as an agent loop needs it: run `tools[call.name](**call.input)`, and add the result."""

    id: str
    """What `start_tool`, `add_tool_result`, `approve` and `deny` know it by."""
    name: str
    """The tool's name."""
    input: dict[str, Any]
    """The arguments, as your own copy: the model's, or those that its approver put in their place."""
    status: ToolStatus = "pending"
    """A call that is "pending" has certainly not been started. One that is "running" may have run."""
    approved: bool = False
    """Whether `approve` has let it go ahead."""
    decided_by: str | None = None
    """Who approved or denied it, if `by=` said."""

    def to_dict(self) -> dict[str, Any]:
        """Its fields, as plain JSON."""
        fields: dict[str, Any] = thaw(self)
        return fields
