"""The parts of a message, in OpenCode's shape. What Turnkeep adds sits under a `turnkeep` key."""

from typing import Any, Literal, TypeAlias

from msgspec import Struct, field

from turnkeep._model.values import EMPTY, FrozenDict, thaw

Status: TypeAlias = Literal["pending", "awaiting_approval", "running", "completed", "error"]
ANSWERED = ("completed", "error")


class Value(Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """Frozen values cannot form cycles, so the garbage collector need not walk them."""

    # Keys that this version does not know. The codec moves them in and out.
    extra: FrozenDict | None = field(default=None, name="$extra")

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
    def keys(self) -> FrozenDict:
        own = {key: value for key in _ITEM_KEYS if (value := getattr(self, key)) is not None}
        return FrozenDict(own | (self.others or EMPTY))


_ITEM_KEYS = ("type", "id", "status", "phase")
_USUAL_ITEM = (("status", "completed"), ("type", "message"))


class Wire(Value, frozen=True):
    """How a provider spelled a value, so that it can go back the same way."""

    format: str
    form: str = ""
    keys: FrozenDict = EMPTY
    item: Item | None = None


class Span(Value, frozen=True):
    start: int | float | None = None
    end: int | float | None = None
    compacted: int | float | None = None


class CacheTokens(Struct, frozen=True, gc=False):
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
    session_id: str = field(default="", name="sessionID")
    message_id: str = field(default="", name="messageID")

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class TextPart(BasePart, frozen=True, tag="text"):
    """Text. It is `synthetic` when a program wrote it in the user's place."""

    text: str
    wire: Wire | None = field(default=None, name="turnkeep")
    synthetic: bool | None = None
    ignored: bool | None = None
    time: Span | None = None
    metadata: FrozenDict | None = None


class ReasoningPart(BasePart, frozen=True, tag="reasoning"):
    """A model's reasoning. Claude's signature is in `metadata`, under the name of its issuer."""

    text: str
    wire: Wire | None = field(default=None, name="turnkeep")
    time: Span | None = None
    metadata: FrozenDict | None = None


class FilePart(BasePart, frozen=True, tag="file"):
    """An image, a document, audio or video. `url` is a data URL, an address, or empty for a file id."""

    mime: str
    url: str
    filename: str | None = None
    wire: Wire | None = field(default=None, name="turnkeep")


class ProviderPart(BasePart, frozen=True, tag="provider"):
    """A block that only its provider understands, kept whole. `text` is what others can read of it."""

    kind: str
    wire: Wire = field(name="turnkeep")
    text: str = ""


Content: TypeAlias = TextPart | FilePart | ProviderPart


class Result(Value, frozen=True):
    """What a tool returned: a string, or blocks."""

    content: str | tuple[Content, ...]
    is_error: bool = False
    wire: Wire | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part.text for part in self.content if not isinstance(part, FilePart) and part.text)


class ResultPart(BasePart, frozen=True, tag="result"):
    """A result that stands apart: its call is missing or answered, or it `follows` an interim one."""

    call_id: str = field(name="callID")
    result: Result
    tool: str = ""
    follows: bool = False


class ResultNotes(Value, frozen=True):
    """What a result has beyond its text and attachments."""

    wire: Wire | None = None
    # The blocks in order. None stands for the next attachment, and a sole text is left to `output`.
    layout: tuple[TextPart | ProviderPart | None, ...] | None = None
    # Its place among the results of its reply, in order of arrival.
    order: int = 0


class ToolState(Value, frozen=True):
    status: Status
    input: FrozenDict
    output: str | None = None
    error: str | None = None
    time: Span | None = None
    attachments: tuple[FilePart, ...] | None = None
    notes: ResultNotes | None = field(default=None, name="turnkeep")
    title: str | None = None
    metadata: FrozenDict | None = None


class CallNotes(Value, frozen=True):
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


NO_NOTES = CallNotes()


class ToolPart(BasePart, frozen=True, tag="tool"):
    """A tool call together with its result, so that nothing can separate the two."""

    call_id: str = field(name="callID")
    tool: str
    state: ToolState
    notes: CallNotes = field(default=NO_NOTES, name="turnkeep")
    metadata: FrozenDict | None = None

    @property
    def answered(self) -> bool:
        return self.state.status in ANSWERED

    @property
    def call(self) -> "ToolCall":
        state = self.state
        return ToolCall(self.call_id, self.tool, thaw(state.input), state.status, self.notes.approved)


class StepFinishPart(BasePart, frozen=True, tag="step-finish"):
    """The end of one model call. It repeats its message's token counts."""

    reason: str
    tokens: FrozenDict = EMPTY
    cost: float | None = None


class CompactionNotes(Value, frozen=True):
    # The user's words that the kept tail is still answering.
    request: str


class CompactionPart(BasePart, frozen=True, tag="compaction"):
    """Marks a compaction. The next message is the summary, and the kept tail starts at `tail_start_id`."""

    auto: bool
    tail_start_id: str | None = None
    notes: CompactionNotes | None = field(default=None, name="turnkeep")


class UnknownPart(BasePart, frozen=True, tag="$unknown"):
    """A stored part of a type that Turnkeep has no use for, carried through. Its keys are in `extra`."""

    kind: str

    @property
    def type(self) -> str:
        return self.kind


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
    """A call as an agent loop needs it. `input` is the caller's own copy."""

    id: str
    name: str
    input: dict[str, Any]
    status: Status = "pending"
    approved: bool = False
